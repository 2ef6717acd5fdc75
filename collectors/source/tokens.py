"""Split C++ into tokens that keep their offsets, and match their brackets."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_COMMENT = r"//(?:\\\r?\n|[^\n])*|/\*.*?\*/"
_RAW_STRING = r'R"(?P<mark>[^\s()\\]{0,16})\(.*?\)(?P=mark)"'
_STRING = rf"""(?:u8|[uUL])?(?:{_RAW_STRING}|"(?:\\\r?\n|\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+')"""
# `<` and `>` stay single, since `>>` may close two templates.
_TOKEN = re.compile(
    rf"(?P<skip>{_COMMENT}|\\\r?\n|[^\S\n]+|\ufeff)|\n|{_STRING}|\.?\d(?:[eEpP][+-]|'?\w|\.)*|[\w$]+"
    r"|::|\#\#|->|&&|\|\||\+\+|--|[<>=!]=|\.\.\.|.",
    re.DOTALL,
)
_STRING_OR_COMMENT = re.compile(rf"(?P<string>{_STRING})|{_COMMENT}", re.DOTALL)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Token(NamedTuple):
    text: str
    start: int
    end: int
    directive: tuple["Token", ...] | None = None  # a whole preprocessor line is one token: `#`, with these

    @property
    def is_name(self) -> bool:
        return self.text.isidentifier()

    @property
    def keyword(self) -> str:
        """Of a directive, such as `define`."""
        return self.directive[0].text if self.directive else ""


def tokenize(text: str) -> list[Token]:
    tokens: list[Token] = []
    line: list[Token] = []
    for match in _TOKEN.finditer(text + "\n"):
        if match["skip"]:
            continue
        if match[0] != "\n":
            line.append(Token(match[0], match.start(), match.end()))
            continue
        if line and line[0].text == "#":
            line = [Token("#", line[0].start, line[-1].end, tuple(line[1:]))]
        tokens += line
        line = []
    return tokens


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda it: it["string"] or " ", text)


def code_lines(lines: Sequence[str]) -> list[str]:
    """Return each line without its comments, which may span lines."""
    text = _STRING_OR_COMMENT.sub(
        lambda match: match["string"] or " " + "\n" * match[0].count("\n"), "\n".join(lines)
    )
    return [line.rstrip() for line in text.split("\n")]


def closing(tokens: Sequence[Token], index: int) -> int | None:
    """The index of what closes the bracket at `index`. For `<`, None means that it is an operator."""
    if tokens[index].text == "<":
        return _closing_angle(tokens, index)
    opener, depth = tokens[index].text, 0
    for position in range(index, len(tokens)):
        depth += (tokens[position].text == opener) - (tokens[position].text == _CLOSERS[opener])
        if not depth:
            return position
    return None


def _closing_angle(tokens: Sequence[Token], index: int) -> int | None:
    position = index + 1
    while position < len(tokens) and (text := tokens[position].text) not in (";", ")", "]", "}"):
        if text == ">":
            return position
        position = after_group(tokens, position)
    return None


def after_group(tokens: Sequence[Token], index: int) -> int:
    """The index after this token, or after all that it opens."""
    token, before = tokens[index], tokens[index - 1] if index else None
    is_template = token.text == "<" and before is not None and before.is_name
    end = closing(tokens, index) if is_template or token.text in _CLOSERS else None
    if end is not None and is_template and before and before.end != token.start and before.text != "template":
        # In `N < 4 ? a : b, M > 2`, the spaces tell a comparison from a template.
        end = end if [it.text for it in tokens[end + 1 : end + 2]] == ["::"] else None
    return (index if end is None else end) + 1


def split_list(tokens: Sequence[Token]) -> list[list[Token]]:
    """At the commas that no bracket holds."""
    items: list[list[Token]] = [[]] if tokens else []
    position = 0
    while position < len(tokens):
        end = after_group(tokens, position)
        if tokens[position].text == ",":
            items.append([])
        else:
            items[-1] += tokens[position:end]
        position = end
    return items


def spelled(tokens: Sequence[Token]) -> str:
    """On one line, without comments, and with a space wherever the source has any."""
    return "".join(
        (" " if index and tokens[index - 1].end != token.start else "") + token.text
        for index, token in enumerate(tokens)
    )
