"""How one kernel's figures on a device differ between two commits."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from collectors.hardware.words import words_for
from collectors.rules.kernel_on_device import REFUSALS, KernelOnDevice

# Each figure's field, its name, how to show its absence, and whether more of it is worse.
_FIGURES = (
    ("registers", "{0.registers}", "", True),
    ("launch_bound", "launch bound", "none", None),
    ("block", "{0.block}", "unknown", None),
    ("max_block", "largest {0.block}", "", False),
    ("spill_bytes", "spill bytes", "unknown", True),
    ("shared_bytes", "{0.shared} bytes", "", True),
    ("stack_bytes", "{0.stack} bytes", "unknown", True),
    ("occupancy_percent", "occupancy %", "unknown", False),
    ("largest_input", "largest input", "no limit known", False),
)
_read_figures = attrgetter(*(it[0] for it in _FIGURES))
_MORE_IS_WORSE = tuple(it[3] for it in _FIGURES)


class FigureChange(NamedTuple):
    figure: str
    before: int | str  # words where there is no number, such as "unknown"
    after: int | str
    is_worse: bool | None  # None where neither way is better


def figure_changes(before: KernelOnDevice, after: KernelOnDevice) -> Iterator[FigureChange]:
    words = words_for(after.arch)
    for field, figure, absent, more_is_worse in _FIGURES:
        old, new = getattr(before, field), getattr(after, field)
        if old != new:
            is_worse = None if None in (old, new, more_is_worse) else (new > old) == more_is_worse
            yield FigureChange(
                figure.format(words), absent if old is None else old, absent if new is None else new, is_worse
            )
    if before.arch != after.arch:
        yield FigureChange("image", before.arch, after.arch, None)
    if before.is_refused != after.is_refused:
        yield FigureChange("launch", before.result, after.result, after.is_refused)


def tally(before: KernelOnDevice, after: KernelOnDevice) -> tuple[int, bool, bool]:
    """Count the `figure_changes` without making them: how many are worse, whether any is better, and whether any is."""
    was_refused, is_refused = before.result in REFUSALS, after.result in REFUSALS
    worse, is_better = int(is_refused > was_refused), is_refused < was_refused
    differs = is_refused != was_refused or before.arch != after.arch
    for old, new, more_is_worse in zip(
        _read_figures(before), _read_figures(after), _MORE_IS_WORSE, strict=True
    ):
        if old != new:
            differs = True
            if more_is_worse is None or old is None or new is None:
                continue
            if (new > old) == more_is_worse:
                worse += 1
            else:
                is_better = True
    return worse, is_better, differs
