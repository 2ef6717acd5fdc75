"""Write attributes into a kernel's declarations."""

from collections.abc import Iterator, Mapping

from collectors.advice.attribute import Attribute
from collectors.advice.conditions import expression
from collectors.advice.subjects import Subject, Target
from collectors.source.attributes import BOUND, Name, Written
from collectors.source.checkout import Sources
from collectors.source.declarations import Declaration
from collectors.source.edits import Edit, NoEdit, line_above
from collectors.source.file import SourceFile

_COMMENT = "Launch bound:"


def attribute_edits(
    subject: Subject, wanted: Mapping[str, Attribute], reason: str, sources: Sources
) -> list[Edit]:
    """`wanted` is by kernel name. The declaration's other kernels keep what they have."""
    edits: list[Edit] = []
    for carrier in subject.carriers:
        file, old = sources[carrier.path], [it for it in carrier.attributes if it.name]
        name, arguments = _arguments(carrier, subject, wanted, old[0] if old else None)
        if old:
            edits += [edit for it in old for edit in _replaced(file, it, name, arguments)]
        elif arguments:
            edits.append(_inserted(file, carrier.name_start, f"{name}({', '.join(arguments)})"))
    return [*edits, comment(subject.carriers[0], reason, sources)] if edits else []


def removals(declaration: Declaration, sources: Sources) -> list[Edit]:
    """For a build of our own. Every line keeps its number."""
    text = sources[declaration.path].text
    return [
        Edit(declaration.path, it.start, it.end, " " + "\n" * text.count("\n", it.start, it.end))
        for it in declaration.attributes
        if it.name and not declaration.macro
    ]


def comment(declaration: Declaration, reason: str, sources: Sources) -> Edit:
    file, start = sources[declaration.path], (declaration.macro or declaration).start
    line = file.span_of(file.line_of(start))
    first = next((it.start for it in file.tokens if it.start in line), start)
    above = line_above(file, first, f"// {_COMMENT} {reason}", replaces=f"// {_COMMENT}")
    return above or Edit(file.path, start, start, f"/* {_COMMENT} {reason} */ ")


def obstacle(subject: Subject, sources: Sources) -> str | None:
    """Why an edit that builds would still be no safe patch."""
    for carrier in subject.carriers:
        place = f"{carrier.path}:{sources[carrier.path].line_of(carrier.start)}"
        if mixed := next((it for it in carrier.attributes if not it.name), None):
            return (
                f"Its bound comes from {mixed.spelling} at {place}, which does more than set this one bound."
            )
        if len(carrier.attributes) > 1:
            how = "#if chooses among its bounds" if carrier.is_conditional else "It has several bounds"
            return f"{how} at {place}, and a rebuild proves only the one in force."
    is_bounded = any(it.kernel.launch_bound and not it.kernel.is_amd for it in subject.members)
    if is_bounded and subject.declaration and subject.declaration.template != () and not subject.written:
        return "It has a bound that its declaration does not show, perhaps from a macro outside the checkout."
    return None


def _arguments(
    carrier: Declaration, subject: Subject, wanted: Mapping[str, Attribute], old: Written | None
) -> tuple[Name, tuple[str, ...]]:
    others = [it for it in subject.members if it.name not in wanted]
    names = {it.name for it in wanted.values() if it.arguments} | ({old.name} if old and others else set())
    if len(names) > 1 or (others and old and not old.arguments):
        raise NoEdit("Its declaration gives other kernels too, which would lose what they have.")
    rows = {name: it.texts(old) for name, it in wanted.items()} | {
        it.name: _as_it_is(it, old) for it in others
    }
    # An argument of 0 counts as one left out.
    columns = (
        {name: row[n] if n < len(row) else "0" for name, row in rows.items()}
        for n in range(max(map(len, rows.values())))
    )
    return next(iter(names), None) or BOUND, tuple(expression(it, carrier.template) for it in columns)


def _as_it_is(target: Target, old: Written | None) -> tuple[str, ...]:
    if old:
        return old.arguments
    # On AMD a bound cannot be 0, and every kernel has the compiler's default.
    return (str(target.kernel.launch_bound),) if target.kernel.launch_bound else ()


def _inserted(file: SourceFile, offset: int, text: str) -> Edit:
    return Edit(file.path, offset, offset, f"{'' if file.text[offset - 1].isspace() else ' '}{text} ")


def _replaced(file: SourceFile, old: Written, name: Name, arguments: tuple[str, ...]) -> Iterator[Edit]:
    if old.name == name and arguments and len(old.spans) == len(arguments):
        # Its line breaks and comments stay.
        changes = zip(old.spans, old.arguments, arguments, strict=True)
        yield from (Edit(file.path, *span, now) for span, was, now in changes if was != now)
    elif arguments:
        yield Edit(file.path, old.start, old.end, f"{name}({', '.join(arguments)})")
    else:
        yield _deleted(file, old)


def _deleted(file: SourceFile, old: Written) -> Edit:
    before, rest = file.text[: old.start].rstrip(" \t"), file.text[old.end :]
    after = rest.lstrip(" \t")
    if not after.startswith(("\n", "\r\n")):
        return Edit(file.path, old.start, len(file.text) - len(after), "")
    whole_line = after.index("\n") + 1 if before.endswith("\n") else 0
    return Edit(file.path, len(before), len(file.text) - len(after) + whole_line, "")
