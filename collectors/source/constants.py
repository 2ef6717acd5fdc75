"""The value of an integer expression, where its names have one plain definition each."""

import ast
import operator
import re
from collections.abc import Callable, Mapping

from collectors.source.checkout import Sources
from collectors.source.declarations import Declaration
from collectors.source.templates import bindings
from collectors.source.tokens import spelled, tokenize

_MAX_DEPTH = 8
_OPERATORS: dict[type[ast.operator], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.Mod: operator.mod,
    ast.LShift: lambda left, right: left << min(right, 64),
    ast.RShift: operator.rshift,
}


def value_in(declaration: Declaration, kernel_name: str, text: str, sources: Sources) -> int | None:
    """A name that `#if` defines in several ways has no value."""
    known = {it.name or "": value for it, value in bindings(declaration.template, kernel_name).items()}
    return _value(text, declaration.path, sources, known, 0)


def _value(text: str, path: str, sources: Sources, known: Mapping[str, str], depth: int) -> int | None:
    def evaluate(node: ast.expr) -> int:
        if isinstance(node, ast.Constant) and isinstance(node.value, int):
            return node.value
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](evaluate(node.left), evaluate(node.right))
        if not isinstance(node, ast.Name) or depth == _MAX_DEPTH:
            raise ValueError(text)
        (definition,) = {known[node.id]} if node.id in known else _definitions(node.id, path, sources)
        if (value := _value(definition, path, sources, known, depth + 1)) is None:
            raise ValueError(text)
        return value

    try:
        return evaluate(ast.parse(re.sub(r"\b(\d+)[uUlL]+\b", r"\1", text.strip()), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None


def _definitions(name: str, path: str, sources: Sources) -> set[str]:
    """The file's own come before those of other files."""
    constant = re.compile(rf"\bconst(?:expr)?\b[^;(){{}}]*?\b{name}\s*=\s*([^;,]+)")
    found = [(it.path, spelled(it.body)) for it in sources.macros(name) if it.parameters is None]
    found += [
        (file.path, spelled(tokenize(match[1])))
        for file in sources.mentioning(name)
        for match in constant.finditer(file.text)
    ]
    return {text for where, text in found if where == path} or {text for _, text in found}
