"""Split a source file into what it defines at namespace level: functions, types, constants and macros."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from collectors.source.file import SourceFile
from collectors.source.tokens import Token, after_group

_TYPES = ("struct", "class", "union", "enum")
_ATTRIBUTES = (
    *("__launch_bounds__", "__maxnreg__", "__cluster_dims__", "__block_size__", "__attribute__"),
    *("__align__", "__declspec", "alignas", "decltype", "noexcept", "requires"),
)


class Item(NamedTuple):
    first_line: int
    last_line: int
    names: tuple[str, ...]  # what it defines
    words: frozenset[str]  # the identifiers in it


def items_in(file: SourceFile) -> list[Item]:
    starts = [0, *accumulate(len(line) + 1 for line in file.text.split("\n"))]
    return [
        Item(
            bisect_right(starts, tokens[0].start),
            bisect_right(starts, tokens[-1].end - 1),
            _names(tokens),
            frozenset(word.text for token in tokens for word in token.directive or (token,) if word.is_name),
        )
        for tokens in _split(file.tokens)
    ]


def _split(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    item: list[Token] = []
    depth, at_conditions = 0, list[int]()
    for index, token in enumerate(tokens):
        if token.keyword.startswith("if"):
            at_conditions.append(depth)
        elif token.keyword.startswith("el") and at_conditions:
            depth = at_conditions[-1]  # each branch may open the same brace
        elif token.keyword == "endif":
            del at_conditions[-1:]
        if token.directive is not None and not depth:
            if token.keyword == "define":
                yield [token]
            continue
        if not depth and (token.text == "}" or (token.text == "{" and _opens_a_scope(item))):
            item = []
            continue
        item.append(token)
        depth += (token.text == "{") - (token.text == "}")
        following = tokens[index + 1].text if index + 1 < len(tokens) else ""
        ends_a_body = (
            token.text == "}" and following not in (";", ",", ")", "{") and item[0].text != "typedef"
        )
        if not depth and (token.text == ";" or ends_a_body):
            yield item
            item = []
    if item:
        yield item


def _opens_a_scope(head: Sequence[Token]) -> bool:
    words = [token.text for token in head]
    return "namespace" in words or words[-2:] == ["extern", '"C"']


def _names(tokens: Sequence[Token]) -> tuple[str, ...]:
    if directive := tokens[0].directive:
        return tuple(token.text for token in directive[1:2])
    outer, position = [], 0
    while position < len(tokens):
        outer.append(position)
        position = after_group(tokens, position)
    words = [tokens[position] for position in outer if tokens[position].text != "<"]
    pairs = [(word.text, after.text) for word, after in pairwise(words) if word.is_name]
    texts = [word.text for word in words]
    if "enum" in texts:
        return tuple(
            token.text for token in tokens if token.is_name and token.text not in (*_TYPES, "int", "typedef")
        )
    if "operator" in texts:
        return ("operator" + "".join(texts[texts.index("operator") + 1 :]).partition("(")[0],)
    head = pairs[: next((n + 1 for n, (_, after) in enumerate(pairs) if after in ("=", ":")), len(pairs))]
    called = [word for word, after in head if after == "(" and word not in _ATTRIBUTES]
    if called and not set(texts) & set(_TYPES):
        return (next((word for word in called if not word.isupper()), called[-1]),)
    ends = ("=", "[", "{", ":") if "=" in texts else ("[", "{", ":", ";", ",")
    named = head if set(texts) & set(_TYPES) and ":" in texts else pairs  # not its base classes
    return tuple(dict.fromkeys(word for word, after in named if after in ends and word not in _TYPES))
