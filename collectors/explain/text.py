"""A kernel's source with a bar for each line, for a terminal."""

import textwrap
from collections.abc import Iterator

from collectors.explain.answer import Answer
from collectors.explain.compare import compare, describe
from collectors.explain.model import Explanation, Line
from collectors.explain.rows import Row, Section, Side, sections_of
from collectors.output.columns import figure
from collectors.wording import printable

_BAR_WIDTH = 12
_SHORT_SECTION = 40  # rows; a longer one is shown only around the lines that matter
_CONTEXT = 2
_MARKS = {"same": " ", "changed": "~", "added": "+", "removed": "-", "entered": ">", "left": "<"}
_LEGEND = "* the peak; held: the registers at the peak that the line wrote; spills: bytes stored/loaded"
_CHANGES = "~ changed, + added, - removed, > new to the kernel"


def answer_text(answer: Answer, width: int | None, everything: bool) -> Iterator[str]:
    head, base = answer.head, answer.base
    comparison = compare(base, head) if base else None
    yield printable(f"{head.kernel} on {head.arch}: {_figures(head, base)}")
    yield from _paragraph(comparison.sentence if comparison else describe(head), width)
    table = _Table(head, base)
    for section in comparison.sections if comparison else sections_of(head):
        if rows := table.shown(section, everything):
            yield ""
            yield printable(
                " ".join([section.rows[0].side.place.source, *(f"({name})" for name in section.names[:1])])
            )
            yield table.header()
            yield from (printable(table.row(row) if row else "       …")[:width].rstrip() for row in rows)
    if head.lines:
        yield ""
        yield from _paragraph(f"{_LEGEND}; {_CHANGES}." if base else f"{_LEGEND}.", width)
    for note in (*head.notes, *answer.notes):
        yield from _paragraph(f"Note: {note}", width)


def _paragraph(text: str, width: int | None) -> list[str]:
    text = printable(text)
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False) if width else [text]


def _figures(head: Explanation, base: Explanation | None) -> str:
    registers, spills = str(head.registers), figure(head.spill_bytes)
    if base:
        registers, spills = f"{base.registers} → {registers}", f"{figure(base.spill_bytes)} → {spills}"
    return f"{registers} registers, {spills} bytes spilled"


class _Table:
    def __init__(self, head: Explanation, base: Explanation | None) -> None:
        self._head, self._has_base = head, base is not None
        self._scale = max(head.peak_registers, base.peak_registers if base else 0, 1)
        self._spill_width = max((len(_spills(line)) for line in head.lines), default=0)
        self._spill_width = self._spill_width and max(self._spill_width, len("spills"))

    def shown(self, section: Section, everything: bool) -> list[Row | None]:
        """Return the rows to print, with None where some are left out."""
        rows = section.rows
        if everything:
            return list(rows)
        matter = [index for index, row in enumerate(rows) if self._matters(row)]
        if matter and len(rows) <= _SHORT_SECTION:
            return list(rows)
        near = {other for index in matter for other in range(index - _CONTEXT, index + _CONTEXT + 1)}
        shown: list[Row | None] = []
        for index, row in enumerate(rows if matter else ()):
            if index in near or not shown or shown[-1]:
                shown.append(row if index in near else None)
        return shown

    def header(self) -> str:
        return self._columns("  line", "base", "live", "", "held", "spills", "").rstrip()

    def row(self, row: Row) -> str:
        line = row.head.figures if row.head else None
        is_peak = row.head and row.head.place in self._head.peak
        number = f"{_MARKS[row.change]}{row.head.place.line if row.head else '':>5}"
        bar = "█" * -(-line.live_registers * _BAR_WIDTH // self._scale) if line else ""
        held = str(line.written_for_peak or "") if line else ""
        bar = f"{'*' if is_peak else ' '}{bar}"
        return self._columns(
            number, _live(row.base), _live(row.head), bar, held, _spills(line), row.side.text or ""
        )

    def _columns(self, number: str, base: str, live: str, bar: str, held: str, spills: str, text: str) -> str:
        before = f" {base:>4}" if self._has_base else ""
        spills = f"  {spills:<{self._spill_width}}" if self._spill_width else ""
        return f"{number}{before} {live:>4}{bar:<{_BAR_WIDTH + 1}} {held:>4}{spills}  {text}"

    def _matters(self, row: Row) -> bool:
        if row.changes_code and row.change not in ("entered", "left"):
            return True
        line = row.head.figures if row.head else None
        return bool(line and (line.place in self._head.peak or line.written_for_peak or _spills(line)))


def _live(side: Side | None) -> str:
    return str(side.figures.live_registers) if side and side.figures else ""


def _spills(line: Line | None) -> str:
    if not line:
        return ""
    loop = " in a loop" if line.spills_in_loop else ""
    if line.spill_bytes or line.spill_load_bytes:
        return f"{line.spill_bytes}/{line.spill_load_bytes}{loop}"
    if line.called_spill_bytes or line.called_spill_load_bytes:
        return f"({line.called_spill_bytes}/{line.called_spill_load_bytes}){loop}"
    return ""
