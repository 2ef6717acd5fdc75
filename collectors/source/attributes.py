"""The bounds and register caps that are written on a declaration."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from collectors.source.macros import Macro, Macros, expands_to
from collectors.source.tokens import Token, after_group, spelled, split_list

Name = Literal["__launch_bounds__", "__maxnreg__"]
BOUND: Name = "__launch_bounds__"
CAP: Name = "__maxnreg__"

_NAMES: dict[str, Name] = {BOUND: BOUND, "launch_bounds": BOUND, CAP: CAP, "maxnreg": CAP}
_AMD_BOUND = "amdgpu_flat_work_group_size"
_WORDS = (*_NAMES, _AMD_BOUND, "amdgpu_waves_per_eu", "amdgpu_num_vgpr")
# Such as PyTorch's C10_LAUNCH_BOUNDS_1, which is defined outside the checkout.
_FOREIGN_MACRO = re.compile(r"(?i)launch_?bounds")


class Written(NamedTuple):
    start: int
    end: int
    spelling: str  # its first word: the attribute, or a macro
    name: Name | None  # None: it does more than set one bound, so it cannot be replaced
    arguments: tuple[str, ...] = ()  # none if they are not in sight
    spans: tuple[tuple[int, int], ...] = ()  # of the arguments, where each can be changed in place


def written_in(tokens: Sequence[Token], macros: Macros) -> Iterator[Written]:
    position = 0
    while position < len(tokens):
        is_call = tokens[position].is_name and [it.text for it in tokens[position + 1 : position + 2]] == [
            "("
        ]
        end = after_group(tokens, position + is_call)
        if written := _read(tokens[position:end], macros):
            yield written
        position = end


def _read(tokens: Sequence[Token], macros: Macros) -> Written | None:
    word, items = tokens[0].text, split_list(tokens[2:-1])
    written = Written(tokens[0].start, tokens[-1].end, word, None)
    if word in _NAMES:
        spans = tuple((it[0].start, it[-1].end) for it in items if it)
        return written._replace(name=_NAMES[word], arguments=tuple(map(spelled, items)), spans=spans)
    if word in ("__attribute__", "["):
        if not any(it.text in _WORDS for it in tokens):
            return None
        inner = tokens[3:-2] if word == "__attribute__" else ()
        if len(split_list(inner)) != 1 or inner[0].text not in (*_NAMES, _AMD_BOUND):
            return written
        arguments = tuple(map(spelled, split_list(inner[2:-1])))
        if inner[0].text == _AMD_BOUND:
            return written._replace(name=BOUND, arguments=arguments[1:])
        return written._replace(name=_NAMES[inner[0].text], arguments=arguments)
    if not tokens[0].is_name:
        return None
    if not macros(word):
        return written._replace(name=BOUND) if _FOREIGN_MACRO.search(word) else None
    return _through_macro(written, items, macros(word)) if expands_to(word, _WORDS, macros) else None


def _through_macro(written: Written, items: list[list[Token]], definitions: Sequence[Macro]) -> Written:
    """A macro that only ever gives one attribute, or nothing, stands for that attribute."""
    bodies = [it for it in definitions if it.body]
    if not all(
        it.body[0].text in (BOUND, CAP) and len(it.body) > 1 and after_group(it.body, 1) == len(it.body)
        for it in bodies
    ):
        return written
    forms = {
        (it.body[0].text, it.parameters, tuple(map(spelled, split_list(it.body[2:-1])))) for it in bodies
    }
    if len(forms) != 1:
        return written
    name, parameters, arguments = forms.pop()
    written = written._replace(name=_NAMES[name])
    if parameters is None:
        return written._replace(arguments=arguments)
    if tuple(it.strip("()") for it in arguments) == parameters or arguments == ("__VA_ARGS__",):
        spans = tuple((it[0].start, it[-1].end) for it in items if it)
        return written._replace(arguments=tuple(map(spelled, items)), spans=spans)
    return written
