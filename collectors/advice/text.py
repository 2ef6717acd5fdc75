"""Advice for a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from collectors.advice.model import Advice, Figures
from collectors.grouping import group_by
from collectors.output.columns import figure, table
from collectors.wording import printable

_HEADER = ("Option", "Device", "Registers", "Spills B", "Stack B", "Occupancy", "Max block", "Verdict")
_INDENT = "  "


def advice_text(advice: Sequence[Advice], width: int | None) -> Iterator[str]:
    """Findings that share their options are shown together, and each explanation once."""
    explained = set()
    for alike in group_by(advice, lambda it: (it.kernel, it.source, it.line, it.options)).values():
        first = alike[0]
        place = f"{first.source}:{first.line}" if first.source else ""
        for it in alike:
            title = " on ".join(filter(None, (it.key or it.kernel, it.device)))
            yield printable(f"{it.severity.upper()} {it.rule}  {title}  {place}".rstrip())
            yield from paragraph(it.message, width)
        yield ""
        yield from (_INDENT + it for it in table(_HEADER, list(_rows(first)), width and width - len(_INDENT)))
        yield ""
        for option in first.options:
            yield from paragraph(f"Not {option.text}. {option.fault}", width) if option.fault else ()
        yield from paragraph(first.summary, width)
        yield from paragraph(first.explanation, width) if first.explanation not in explained else ()
        explained.add(first.explanation)
        proven = "A rebuild has proven the change, and --patch prints it."
        yield from paragraph(proven if first.patch else f"No patch: {first.why_no_patch}", width)
        yield ""


def paragraph(text: str, width: int | None, indent: str = _INDENT) -> list[str]:
    if not width:
        return [indent + printable(text)]
    return textwrap.wrap(
        printable(text), width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False
    )


def _rows(advice: Advice) -> Iterator[list[str]]:
    entries = [("  as it is", advice.current)]
    entries += [(f"{'*' if it is advice.best else ' '} {it.text}", it.figures) for it in advice.options]
    has_builds = len({it.build for _, figures in entries for it in figures}) > 1
    for text, figures in entries:
        cells = [_cells(it, has_builds) for it in figures] or [[""] * (len(_HEADER) - 2) + ["does not build"]]
        yield from ([text if n == 0 else "", *it] for n, it in enumerate(cells))


def _cells(it: Figures, has_builds: bool) -> list[str]:
    return [
        f"{it.device} ({it.build})" if has_builds else it.device,
        str(it.registers),
        figure(it.spill_bytes),
        figure(it.stack_bytes),
        f"{it.occupancy:.0%}",
        str(it.max_block),
        it.verdict,
    ]
