"""Read a function's declaration outwards from its name."""

from collections.abc import Sequence
from typing import NamedTuple

from collectors.source.attributes import Written, written_in
from collectors.source.macros import Macro, Macros, expands_to
from collectors.source.templates import Parameter, template_parameters
from collectors.source.tokens import Token, after_group, closing, split_list

_SPACES = ("__global__", "__device__")
_FIRST_WORDS = (
    "static",
    "extern",
    "inline",
    "void",
    "__attribute__",
    "__forceinline__",
    "__noinline__",
    "__host__",
)
_STATEMENT_WORDS = ("return", "else", "if", "for", "while", "do", "case", "new", "=", ".", "->", "?", ",")
_TYPE_WORDS = ("int", "long", "short", "char", "float", "double", "bool", "unsigned", "signed", "void")
_QUALIFIERS = ("const", "__restrict__", "__restrict", "__grid_constant__")


class Declaration(NamedTuple):
    path: str
    name: str
    scope: tuple[str, ...]
    start: int
    end: int
    name_start: int  # of its qualified name: a kernel's attribute goes here
    space_end: int | None  # after __global__ or __device__: a callee's attribute goes here
    template: tuple[Parameter, ...] | None  # empty for an explicit specialisation
    parameters: tuple[str, ...]  # their types
    attributes: tuple[Written, ...]
    body: frozenset[str] | None  # its tokens; None for a prototype
    is_conditional: bool  # a preprocessor line runs through its head
    macro: Macro | None = None  # the one that it is written in


def read_declaration(
    path: str, tokens: Sequence[Token], index: int, scope: tuple[str, ...], macros: Macros
) -> Declaration | None:
    """None if the name at `index` is only used there."""
    opening = index + 1
    if _text(tokens, opening) == "<" and _text(tokens, opening + 1) != "<":
        opening = (closing(tokens, opening) or opening) + 1
    if _text(tokens, opening) != "(" or (closed := closing(tokens, opening)) is None:
        return None
    last = closed + 1
    while _text(tokens, last) not in ("{", ";", ")", "}", ",", ""):
        last = after_group(tokens, last)
    first = index
    while first >= 2 and tokens[first - 1].text in ("::", "##") and tokens[first - 2].is_name:
        if tokens[first - 2].text == "void":
            break
        first -= 2
    head = _head(tokens, first, macros)
    if head is None or _text(tokens, last) not in ("{", ";"):
        return None
    template, specifiers = _without_template(head)
    words = [specifiers[it].text for it in _outer(specifiers)]
    if not words or any(word in _STATEMENT_WORDS or word == "template" for word in words):
        return None
    end = (closing(tokens, last) or len(tokens) - 1) if tokens[last].text == "{" else last
    spaces = (it.end for it in specifiers if it.is_name and expands_to(it.text, _SPACES, macros))
    qualifiers = tuple(it.text for it in tokens[first:index:2]) if _text(tokens, index - 1) == "::" else ()
    return Declaration(
        path=path,
        name=tokens[index].text,
        scope=scope + qualifiers,
        start=head[0].start,
        end=tokens[end].end,
        name_start=tokens[first].start,
        space_end=next(spaces, None),
        template=template,
        parameters=_types(tokens[opening + 1 : closed]),
        attributes=(*written_in(specifiers, macros), *written_in(tokens[closed + 1 : last], macros)),
        body=frozenset(it.text for it in tokens[last:end]) if end != last else None,
        is_conditional=any(it.directive is not None for it in head),
    )


def _text(tokens: Sequence[Token], index: int) -> str:
    return tokens[index].text if 0 <= index < len(tokens) else ""


def _outer(tokens: Sequence[Token]) -> list[int]:
    """The indexes that no bracket holds."""
    indexes, position = [], 0
    while position < len(tokens):
        indexes.append(position)
        position = after_group(tokens, position)
    return indexes


def _head(tokens: Sequence[Token], name: int, macros: Macros) -> Sequence[Token] | None:
    """What stands before the name, without any macros that end with no semicolon above it."""
    first, depth = name, 0
    while first and (depth or tokens[first - 1].text not in (";", "{", "}")):
        first -= 1
        depth += (tokens[first].text == ")") - (tokens[first].text == "(")
        if depth < 0:
            return None
    head = tokens[first:name]
    outer = _outer(head)
    if templates := [it for it in outer if head[it].text == "template"]:
        return head[templates[-1] :]
    if any(head[it].text in _STATEMENT_WORDS for it in outer):
        return None
    starts = {it.start for it in written_in(head, macros) if it.name}
    for index in outer:
        token = head[index]
        is_qualifier = (
            token.is_name and _text(head, index + 1) != "(" and expands_to(token.text, _SPACES, macros)
        )
        if token.text in (*_FIRST_WORDS, "[") or token.start in starts or is_qualifier:
            return head[index:]
    return head[max((n + 1 for n, it in enumerate(head) if it.directive is not None), default=0) :] or None


def _without_template(head: Sequence[Token]) -> tuple[tuple[Parameter, ...] | None, Sequence[Token]]:
    if head[0].text == "template" and _text(head, 1) == "<" and (end := closing(head, 1)):
        return template_parameters(head[2:end]), head[end + 1 :]
    return None, head


def _types(tokens: Sequence[Token]) -> tuple[str, ...]:
    """Without names, defaults and qualifiers, in which a prototype may differ from its definition."""
    types = []
    for parameter in split_list(tokens):
        words = [it.text for it in parameter if it.text not in _QUALIFIERS]
        words = words[: words.index("=")] if "=" in words else words
        is_named = len(words) > 1 and words[-1].isidentifier() and words[-1] not in _TYPE_WORDS
        types.append(" ".join(words[:-1] if is_named and words[-2] != "::" else words))
    return () if types == ["void"] else tuple(types)
