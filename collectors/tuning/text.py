"""A tuning for a terminal."""

from collections.abc import Iterator

from collectors.advice.text import paragraph
from collectors.output.columns import figure, table
from collectors.rules.slower import duration
from collectors.tuning.model import Candidate, Tuning
from collectors.wording import printable

_HEADER = ("Candidate", "Registers", "Spills B", "Occupancy", "Time", "Spread", "Relative", "")
_BAR_WIDTH = 20


def tuning_text(tuning: Tuning, width: int | None) -> Iterator[str]:
    timed = [it for it in tuning.candidates if it.nanoseconds]
    runs = f": its time in one run, as the median of {len(timed[0].nanoseconds)}" if timed else ""
    yield printable(f"{tuning.key} on {tuning.gpu.name}{runs}.")
    yield ""
    longest = max((it.median_nanoseconds or 0 for it in timed), default=0)
    yield from table(_HEADER, [_row(it, tuning, longest) for it in timed], width) if timed else ()
    yield ""
    lines = [f"Dropped {it.text}. {it.dropped}" for it in tuning.candidates if it.dropped]
    lines += [*(f"Note: {it}" for it in tuning.notes), tuning.summary]
    for line in lines:
        yield from paragraph(line, width, "")
    if tuning.patch:
        yield from ("", *map(printable, tuning.patch.replace("\r\n", "\n").rstrip("\n").split("\n")))
    elif tuning.best:
        yield from paragraph(f"No patch: {tuning.why_no_patch}", width, "")


def _row(candidate: Candidate, tuning: Tuning, longest: int) -> list[str]:
    figures = next(it for it in candidate.figures if it.device == tuning.device)
    median = candidate.median_nanoseconds or 0
    return [
        f"{'*' if candidate is tuning.best else ' '} {candidate.text}",
        str(figures.registers),
        figure(figures.spill_bytes),
        f"{figures.occupancy:.0%}",
        duration(median),
        "1 run" if candidate.spread is None else f"{candidate.spread:.1%}",
        "" if candidate.gain is None else f"{1 - candidate.gain:.3f}×",
        "█" * max(round(_BAR_WIDTH * median / longest), 1),
    ]
