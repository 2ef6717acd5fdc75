"""Short names for a list of kernels. No two are alike: instantiations show the arguments in which they differ."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.output.columns import short_name

_ELIDED = "…"
_NAMESPACES = re.compile(r"(?:\(anonymous namespace\)::|(?<![\w>:])\w+::)(?:\w+::)*")
_MARK = re.compile(r"[<>(){},]")
_SHORT_ARGUMENT = 3  # characters; hiding such a one would save nothing
_SHORT_TYPE = 28  # one that differs is shown whole up to this, as in `Complex<float>`
_DEEPEST = 16


class _Name(NamedTuple):
    """`k<`, `("float", "4")` and `::type` from `k<float, 4>::type`."""

    head: str  # with its opening bracket, which is "(" for a function's parameters
    arguments: tuple[str, ...]
    tail: str


def labels_of(names: Iterable[str], width: int) -> dict[str, str]:
    """Return a label for each name. One is longer than `width` only where its differences take more."""
    labels: dict[str, str] = {}
    for template, own in group_by(dict.fromkeys(names), template_of).items():
        if len(own) == 1 or max(map(len, own)) <= width:
            labels |= {name: short_name(name, width) for name in own}
            continue
        lead = template if len(template) <= width // 3 else _without_scope(template)
        rests = [name[len(template) :] for name in own]
        shown = _differences(rests, _DEEPEST, is_terse=False)
        if max(map(len, shown.values())) > 2 * width:
            shown = _differences(rests, _DEEPEST, is_terse=True)
        labels |= {name: lead + shown[rest] for name, rest in zip(own, rests, strict=True)}
    return _kept_apart(labels)


def _differences(texts: Sequence[str], depth: int, is_terse: bool) -> dict[str, str]:
    """Return each text with what differs from the others. If terse, only with as much as tells it from them."""
    distinct = list(dict.fromkeys(texts))
    if len(distinct) == 1:
        return {distinct[0]: distinct[0] if len(distinct[0]) <= _SHORT_ARGUMENT else _ELIDED}
    labels: dict[str, str] = {}
    parsed = {text: _parse(text) for text in distinct}
    for own in group_by(distinct, lambda text: (parsed[text].head, len(parsed[text].arguments))).values():
        names, plain = [parsed[text] for text in own], {text: _NAMESPACES.sub("", text) for text in own}
        is_short = depth < _DEEPEST and max(map(len, plain.values())) <= _SHORT_TYPE
        if not names[0].arguments or not depth or (is_short and len(own) == 1):
            labels |= plain
            continue
        *columns, tails = zip(*((*name.arguments, name.tail) for name in names), strict=True)
        if is_terse:
            *columns, tails = _without_repeats([*columns, tails])
        shown = [_differences(column, depth - 1, is_terse) for column in (*columns, tails)]
        for row, (text, name) in enumerate(zip(own, names, strict=True)):
            *arguments, tail = (
                known[column[row]] for known, column in zip(shown, (*columns, tails), strict=True)
            )
            end = (">" if name.head.endswith("<") else ")") + (tail if len(shown[-1]) > 1 else "")
            labels[text] = _NAMESPACES.sub("", name.head) + _joined(arguments) + end
    return _kept_apart(labels)


def _without_repeats(columns: list[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Blank each column that tells no more rows apart than the shorter ones do."""
    rows = len(columns[0])
    kept, seen = set(), [tuple[str, ...]()] * rows
    for position in sorted(range(len(columns)), key=lambda position: max(map(len, columns[position]))):
        longer = [(*before, value) for before, value in zip(seen, columns[position], strict=True)]
        if len(set(longer)) > len(set(seen)):
            kept.add(position)
            seen = longer
    return [column if position in kept else (_ELIDED,) * rows for position, column in enumerate(columns)]


def _parse(text: str) -> _Name:
    """Split it at its first brackets. A leading "(" is a cast's or an anonymous namespace's."""
    depth, start, head, arguments = 0, 0, "", []
    for mark in _MARK.finditer(text):
        if not (depth or head) and (
            mark[0] == "<" or (mark[0] == "(" and text[: mark.start()][-1:].isalnum())
        ):
            head, start = text[: mark.end()], mark.end()
        depth += (mark[0] in "<({") - (mark[0] in ">)}")
        if head and (not depth or (depth == 1 and mark[0] == ",")):
            arguments.append(text[start : mark.start()].strip())
            start = mark.end()
            if not depth:
                return _Name(head, tuple(arguments), text[start:])
    return _Name(text, (), "")


def _joined(arguments: list[str]) -> str:
    """Neighbours that are both left out share one mark."""
    pairs = zip(["", *arguments], arguments, strict=False)
    return ", ".join(argument for before, argument in pairs if not before == argument == _ELIDED)


def _without_scope(template: str) -> str:
    own = template.rpartition("::")[2]
    return template if own == template else f"{_ELIDED}::{own}"


def _kept_apart(labels: dict[str, str]) -> dict[str, str]:
    """Where shortening has made two alike, as by dropping their namespaces, they stay whole."""
    counts = Counter(labels.values())
    return {text: label if counts[label] == 1 else text for text, label in labels.items()}
