"""A template's parameters in the source, and its arguments in a demangled name."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from collectors.identity.names import ANONYMOUS
from collectors.source.tokens import Token, after_group, spelled, split_list, tokenize

_INTEGER = re.compile(r"(?:\((?:unsigned |signed )?(?:char|short)\))?(-?\d+)[ul]*")


class Parameter(NamedTuple):
    name: str | None
    kind: Literal["type", "value", "template", "pack"]


class KernelName(NamedTuple):
    scope: tuple[str, ...]
    base: str
    arguments: tuple[str, ...]


def template_parameters(tokens: Sequence[Token]) -> tuple[Parameter, ...]:
    return tuple(_parameter([it.text for it in item]) for item in split_list(tokens) if item)


def _parameter(words: list[str]) -> Parameter:
    words = words[: words.index("=")] if "=" in words else words
    name = words[-1] if len(words) > 1 and words[-1].isidentifier() and words[-2] != "::" else None
    if "..." in words:
        return Parameter(name, "pack")
    if words[:1] == ["template"]:
        return Parameter(name, "template")
    return Parameter(name, "type" if words[:1] in (["class"], ["typename"]) and len(words) <= 2 else "value")


def split_name(name: str) -> KernelName:
    tokens = tokenize(name.replace(ANONYMOUS, ""))
    words: list[str] = []
    arguments: tuple[str, ...] = ()
    position = 0
    while position < len(tokens):
        end = after_group(tokens, position)
        if tokens[position].is_name:
            words, arguments = [*words, tokens[position].text], ()
        elif tokens[position].text == "<":
            arguments = tuple(map(spelled, split_list(tokens[position + 1 : end - 1])))
        position = end
    return KernelName(tuple(words[:-1]), words[-1] if words else name, arguments)


def bindings(parameters: Sequence[Parameter] | None, name: str) -> dict[Parameter, str]:
    """The argument of each parameter that an expression can name, with integers as plain numbers."""
    found = {}
    for parameter, argument in zip(parameters or (), split_name(name).arguments, strict=False):
        if parameter.kind == "pack":
            break
        if parameter.name and parameter.kind != "template":
            integer = _INTEGER.fullmatch(argument)
            found[parameter] = integer[1] if integer else argument
    return found
