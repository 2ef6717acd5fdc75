"""Print the public names of a checkout, with the arguments of each function and struct. Run it in that checkout:

python PATH/TO/list_names.py > tests/data/releases/names-COMMIT.json
"""

import ast
import importlib
import inspect
import json
import os
import sys
from functools import reduce
from pathlib import Path


def defined(body, prefix=""):
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names = [node.name]
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            names = [part.id for target in targets for part in ast.walk(target) if isinstance(part, ast.Name)]
        else:
            continue
        for name in (name for name in names if not name.startswith("_")):
            yield prefix + name
            if isinstance(node, ast.ClassDef):
                yield from defined(node.body, f"{prefix}{name}.")


def arguments(value):
    """Each as "name", with "=" after it if it has a default, and "*" before it if it cannot go by position."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return None
    return [
        "*" * (one.kind >= one.VAR_POSITIONAL)
        + one.name
        + "=" * (one.default is not one.empty or one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD))
        for one in parameters
    ]


def names_of(path, module):
    for name in [*defined(ast.parse(path.read_text()).body), *getattr(module, "__all__", ())]:
        try:
            value = reduce(getattr, name.split("."), module)
        except AttributeError:  # a field with no default, which its class's arguments cover
            continue
        yield name, arguments(value) if inspect.isclass(value) or inspect.isroutine(value) else None


if __name__ == "__main__":
    import django

    sys.path.insert(0, ".")
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    lines = []
    for path in sorted(
        path for top in ("collectors", "workers", "dashboard") for path in Path(top).rglob("*.py")
    ):
        if "migrations" not in path.parts:
            name = ".".join(path.with_suffix("").parts).removesuffix(".__init__")
            lines.append(
                f"{json.dumps(name)}: {json.dumps(dict(names_of(path, importlib.import_module(name))))}"
            )
    print("{\n" + ",\n".join(lines) + "\n}")
