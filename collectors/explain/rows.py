"""Lay the source of a base's kernel beside the head's, line by line."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Literal

import msgspec

from collectors.explain.model import Excerpt, Explanation, Line, Place
from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.source.tokens import code_lines

# `entered` and `left` are for a whole function or definition that only one side's kernel uses.
# The commit need not have touched it.
Change = Literal["same", "changed", "added", "removed", "entered", "left"]


class Side(msgspec.Struct):
    place: Place
    text: str | None  # None: the file is outside the checkout, or a limit left it out
    figures: Line | None  # None: it has no machine code
    code: str = ""  # the text without comments


class Row(msgspec.Struct):
    base: Side | None
    head: Side | None
    change: Change = "same"

    @property
    def side(self) -> Side:
        """The head's, or for a line that only the base has, the base's."""
        side = self.head or self.base
        assert side
        return side

    @property
    def changes_code(self) -> bool:
        """Whether more than comments and spaces changed."""
        base, head = (_squeezed(side.code) if side else "" for side in (self.base, self.head))
        return self.change != "same" and base != head


class Section(msgspec.Struct):
    """One function or definition; or, with no text, the lines of a file that has no excerpt."""

    names: tuple[str, ...]
    rows: list[Row]
    sets_arguments: bool = False


def sections_of(head: Explanation, base: Explanation | None = None) -> list[Section]:
    """Return the kernel's source with its figures, the kernel's own function first."""
    if base is None:
        own = (excerpt for excerpt in head.excerpts if not excerpt.sets_arguments)
        sections = [Section(new.names, [Row(None, side) for side in _sides(new, head)]) for new in own]
    else:
        # Host code bears on a kernel only through its template arguments.
        with_host = arguments_of(base) != arguments_of(head)
        old, new = (
            [part for part in side.excerpts if with_host or not part.sets_arguments] for side in (base, head)
        )
        sections = [_section(*pair, base, head) for pair in _pairs(old, new)]
    before, after = _without_text(base) if base else {}, _without_text(head)
    for places in group_by(sorted({*before, *after}), lambda place: place.source).values():
        sections.append(Section((), [Row(before.get(place), after.get(place)) for place in places]))
    return sections


def arguments_of(explanation: Explanation) -> str:
    """Return the kernel's template arguments, without the numbers of lambdas, which an insertion changes."""
    return re.sub(r"(?<='lambda)\d+", "", explanation.kernel.removeprefix(template_of(explanation.kernel)))


def _without_text(explanation: Explanation) -> dict[Place, Side]:
    shown = {place for excerpt in explanation.excerpts for place, _ in excerpt.numbered()}
    return {line.place: Side(line.place, None, line) for line in explanation.lines if line.place not in shown}


def _sides(excerpt: Excerpt | None, explanation: Explanation) -> list[Side]:
    if not excerpt:
        return []
    figures = {line.place: line for line in explanation.lines if line.source == excerpt.source}
    pairs = zip(excerpt.numbered(), code_lines(excerpt.text), strict=False)
    return [Side(place, text, figures.get(place), code) for (place, text), code in pairs]


def _pairs(base: list[Excerpt], head: list[Excerpt]) -> list[tuple[Excerpt | None, Excerpt | None]]:
    """Pair by name and not by file, so that a function that has moved is unchanged."""
    partners: dict[int, int] = {}
    by_name = group_by(range(len(base)), lambda index: base[index].names[:1])
    candidates = [
        (-_likeness(base[old], head[new]), base[old].source != head[new].source, new, old)
        for new in range(len(head))
        for old in by_name.get(head[new].names[:1], ())[:50]
    ]
    taken: set[int] = set()
    for _, _, new, old in sorted(candidates):
        if new not in partners and old not in taken:
            partners[new] = old
            taken.add(old)
    if base and head and 0 not in partners and 0 not in taken:  # the kernel itself has been renamed
        partners[0] = 0
        taken.add(0)
    paired = [(base[partners[new]] if new in partners else None, excerpt) for new, excerpt in enumerate(head)]
    return [*paired, *((excerpt, None) for old, excerpt in enumerate(base) if old not in taken)]


def _likeness(old: Excerpt, new: Excerpt) -> float:
    return len({*old.text} & {*new.text}) / max(len({*old.text, *new.text}), 1)


def _section(old: Excerpt | None, new: Excerpt | None, base: Explanation, head: Explanation) -> Section:
    before, after = _sides(old, base), _sides(new, head)
    if old and new:
        return Section(new.names, list(_aligned(before, after)), new.sets_arguments)
    rows = [Row(side, None, "left") for side in before] + [Row(None, side, "entered") for side in after]
    only = next(excerpt for excerpt in (old, new) if excerpt)
    return Section(only.names, rows, only.sets_arguments)


def _aligned(before: list[Side], after: list[Side]) -> Iterator[Row]:
    old, new = ([_squeezed(side.code or side.text or "") for side in sides] for sides in (before, after))
    matcher = SequenceMatcher(None, old, new, autojunk=len(new) > 500)
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for base, head in _matched(before[old_start:old_end], after[new_start:new_end]):
            if base and head:
                yield Row(base, head, "same" if base.text == head.text else "changed")
            else:
                yield Row(base, head, "added" if head else "removed")


def _matched(before: list[Side], after: list[Side]) -> Iterator[tuple[Side | None, Side | None]]:
    """In a hunk, put the two lines that are most alike side by side, and do the same above and below them."""
    if len(before) == len(after) or not 0 < len(before) * len(after) <= 400:
        yield from zip_longest(before, after)
        return
    likeness, old, new = max(
        (SequenceMatcher(None, base.code.strip(), head.code.strip()).quick_ratio(), old, new)
        for old, base in enumerate(before)
        for new, head in enumerate(after)
    )
    if likeness < 0.6:
        yield from (*((side, None) for side in before), *((None, side) for side in after))
        return
    yield from _matched(before[:old], after[:new])
    yield before[old], after[new]
    yield from _matched(before[old + 1 :], after[new + 1 :])


def _squeezed(code: str) -> str:
    return "".join(code.split())
