"""A kernel that takes longer than on the base, by more than its runs differ among themselves."""

import math
import statistics
from collections.abc import Iterator

from collectors.facts.launch import Launch
from collectors.facts.observed import Observed
from collectors.report import Report
from collectors.rules.findings import Violation
from collectors.rules.standing import Standing

_LEAST_RISE = 0.10
_LEAST_RISE_BETWEEN_CARDS = (
    0.30  # two cards of one model differ in clocks and cooling, which no run of ours shows
)
_LEAST_NANOSECONDS = 2000  # the placing of a launch alone moves a short kernel by a microsecond
_TIMES_THE_NOISE = 3


def timings(report: Report) -> dict[str, list[Observed]]:
    """By kernel key."""
    found: dict[str, list[Observed]] = {}
    for seen in report.trace.launches if report.trace else ():
        if seen.kernels and seen.nanoseconds and not seen.stands_for_more:
            found.setdefault(report.kernels[seen.kernels[0]].key, []).append(seen)
    return found


def least_rise(base: Report, head: Report) -> float | None:
    """None if their times cannot be compared."""
    if (
        not base.gpu
        or not head.gpu
        or (base.gpu.name, base.gpu.sm_count) != (head.gpu.name, head.gpu.sm_count)
    ):
        return None
    return _LEAST_RISE if base.gpu == head.gpu else _LEAST_RISE_BETWEEN_CARDS


def slower(
    earlier: list[Observed],
    later: list[Observed],
    floor: float,
    before: Standing | None,
    after: Standing | None,
) -> Violation | None:
    rises = []
    for old, new in _pairs(earlier, later):
        if min(len(old.nanoseconds), len(new.nanoseconds)) < 2:
            continue  # one run says nothing of the noise
        noise = max(_spread(old), _spread(new))
        fastest, slowest_before = min(new.nanoseconds), max(old.nanoseconds)
        margin = max(floor * slowest_before, _TIMES_THE_NOISE * noise * slowest_before, _LEAST_NANOSECONDS)
        if fastest - slowest_before > margin:
            was, now = statistics.median(old.nanoseconds), statistics.median(new.nanoseconds)
            rises.append((now / max(was, 1), was, now, noise, new.launch))
    if not rises:
        return None
    ratio, was, now, noise, launch = max(rises, key=lambda rise: rise[0])
    return Violation(
        f"With {launch} it takes {duration(now)}, up from {duration(was)}: {ratio:.2f} times as long, "
        f"where runs differ by {noise:.1%}. {_cause(before, after)}".strip(),
        round(100 * (ratio - 1)),
    )


def duration(nanoseconds: float) -> str:
    unit, scale = ("s", 1e9) if nanoseconds >= 1e9 else ("ms", 1e6) if nanoseconds >= 1e6 else ("µs", 1e3)
    return (
        f"{nanoseconds / scale:.3g} {unit}"
        if nanoseconds < 999 * scale
        else f"{nanoseconds / scale:,.0f} {unit}"
    )


def _pairs(earlier: list[Observed], later: list[Observed]) -> Iterator[tuple[Observed, Observed]]:
    """The same shape; or the same number of threads, where the commit has regrouped them."""
    for new in later:
        same = [it for it in earlier if it.launch == new.launch]
        if len(alike := same or [it for it in earlier if _threads(it.launch) == _threads(new.launch)]) == 1:
            yield alike[0], new


def _threads(launch: Launch) -> int:
    return math.prod(launch.grid or ()) * (launch.threads or 0)


def _spread(seen: Observed) -> float:
    return (max(seen.nanoseconds) - min(seen.nanoseconds)) / max(statistics.median(seen.nanoseconds), 1)


def _cause(before: Standing | None, after: Standing | None) -> str:
    if not before or not after:
        return ""
    old, new = before.kernel, after.kernel
    changes = []
    if (old.spill_bytes or 0) != (new.spill_bytes or 0):
        changes.append(f"its spills went from {old.spill_bytes or 0:,} to {new.spill_bytes or 0:,} bytes")
    if before.block and after.block and round(before.occupancy, 2) != round(after.occupancy, 2):
        changes.append(f"its occupancy went from {before.occupancy:.0%} to {after.occupancy:.0%}")
    if changes:
        return f"With it, {' and '.join(changes)}."
    if old.fingerprint == new.fingerprint:
        return "Its machine code is the same, so look at what it is given."
    return "Its spills and occupancy are the same."
