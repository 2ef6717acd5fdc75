"""One expression that gives each instantiation of a template its own value."""

from collections.abc import Mapping, Sequence

from collectors.grouping import group_by
from collectors.source.edits import NoEdit
from collectors.source.templates import Parameter, bindings

_Arguments = dict[Parameter, str]


def expression(values: Mapping[str, str], parameters: Sequence[Parameter] | None) -> str:
    """`values` are by kernel name. The last one is what any other instantiation gets."""
    default = list(values.values())[-1]
    names_by_value = group_by(values, values.__getitem__)
    if len(names_by_value) == 1:
        return default
    arguments = {name: bindings(parameters, name) for name in values}
    for parameter in parameters or ():
        if parameter.name and all(arguments[name].get(parameter) == it for name, it in values.items()):
            return parameter.name
    branches = []
    for value, names in names_by_value.items():
        if value != default:
            rivals = [arguments[name] for name in values if name not in names]
            tests = list(dict.fromkeys(_test(arguments[name], rivals) for name in names))
            tests = [f"({it})" if len(tests) > 1 and "&&" in it else it for it in tests]
            branches.append(f"{' || '.join(tests)} ? {value} : ")
    return "".join(branches) + default


def _test(own: _Arguments, rivals: list[_Arguments]) -> str:
    """Values come before types, which may be declared after the template or have no name."""
    terms = []
    for parameter, argument in sorted(own.items(), key=lambda it: it[0].kind == "type"):
        alike = [it for it in rivals if it.get(parameter) == argument]
        if len(alike) < len(rivals) and "{" not in argument:
            terms.append(_term(parameter, argument))
            rivals = alike
    if rivals:
        raise NoEdit("Its declaration gives several kernels, and no template argument tells them apart.")
    return " && ".join(terms)


def _term(parameter: Parameter, argument: str) -> str:
    if parameter.kind == "type":
        # The built-in needs no header, in nvcc and in clang.
        return f"__is_same({parameter.name}, {argument})"
    signs = {"true": "", "false": "!"}
    return f"{signs[argument]}{parameter.name}" if argument in signs else f"{parameter.name} == {argument}"
