"""One kernel on one device at one commit, as charts and change lists need it."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

import msgspec

from collectors.hardware.nvidia import MAX_REGISTERS
from collectors.hardware.words import words_for
from collectors.rules.assess import Assessment
from collectors.rules.standing import BAND_REGISTERS, REFUSALS, Result, Standing, room
from collectors.rules.unjudged import Judgement, Reason, judgement_of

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
_REASONS_BY_RESULT: dict[Result, Reason] = {"no known launch": "no-launch", "partly known": "block"}
_read_figures = attrgetter(*(it[0] for it in _FIGURES))
_MORE_IS_WORSE = tuple(it[3] for it in _FIGURES)


class KernelOnDevice(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """Stored as an array, so a new field goes last and has a default."""

    arch: str
    registers: int
    shared_bytes: int
    stack_bytes: int | None
    spill_bytes: int | None
    launch_bound: int | None
    block: int | None
    max_block: int
    register_limit: int  # for `limit_block` threads
    limit_block: int  # its known block; or else the largest that its bound or the device allows
    occupancy_percent: int | None
    result: Result
    probed_block: int | None
    driver_error: str | None
    is_estimate: bool
    register_cap: int | None = None  # only where no bound gives it
    input: str | None = None  # the one with the lowest limit
    largest_input: int | None = None
    reason: Reason | None = None

    @property
    def why_unjudged(self) -> Reason | None:
        """A point that an earlier release stored has only its result to go by."""
        return self.reason or _REASONS_BY_RESULT.get(self.result)

    @property
    def judgement(self) -> Judgement | None:
        """None for a stub."""
        return None if self.result == "stub" else judgement_of(self.why_unjudged, self.block is not None)

    @property
    def figures(self) -> tuple[object, ...]:
        """What the binary says."""
        return (
            self.arch,
            self.registers,
            self.shared_bytes,
            self.stack_bytes,
            self.spill_bytes,
            self.launch_bound,
        )

    @property
    def is_refused(self) -> bool:
        return self.result in REFUSALS

    @property
    def headroom(self) -> int | None:
        """Registers to spare before its largest known block is refused."""
        return None if self.block is None else self.register_limit - self.registers

    @property
    def used_percent(self) -> int:
        """Of the registers that its block allows."""
        return min(100, round(100 * self.registers / max(self.register_limit, 1)))

    @property
    def is_near_limit(self) -> bool:
        """A kernel that a bound or a cap holds within the limit spills instead."""
        if self.block is None or self.launch_bound:
            return False
        is_free = (self.register_cap or MAX_REGISTERS) > self.register_limit
        return is_free and 0 <= self.register_limit - self.registers < BAND_REGISTERS

    @property
    def urgency(self) -> int:
        """A sort key: refused first, then by `room`, then the most registers."""
        # One number sorts several times as fast as a tuple.
        rank = room(self.headroom, self.why_unjudged, self.max_block)
        return (rank - 4000 * (self.result in REFUSALS)) * 4096 - self.registers


Table = dict[str, dict[str, KernelOnDevice]]  # by key, then by device


class Difference(NamedTuple):
    figure: str
    before: str
    after: str
    is_worse: bool | None  # None where neither way is better


def point_of(standing: Standing) -> KernelOnDevice:
    kernel, limits = standing.kernel, standing.device.limits
    limit_block = min(standing.block or kernel.launch_bound or limits.max_threads, limits.max_threads)
    lowest = next((limit for limit, _ in standing.input_limits), None)
    return KernelOnDevice(
        arch=kernel.arch,
        registers=kernel.registers,
        shared_bytes=kernel.shared_bytes,
        stack_bytes=kernel.stack_bytes,
        spill_bytes=kernel.spill_bytes,
        launch_bound=kernel.launch_bound,
        block=standing.block,
        max_block=standing.max_block,
        register_limit=limits.max_registers(kernel, limit_block),
        limit_block=limit_block,
        occupancy_percent=round(100 * standing.occupancy) if standing.block else None,
        result=standing.result,
        probed_block=standing.probed_block,
        driver_error=standing.driver_error,
        is_estimate=kernel.from_ptx is not None,
        register_cap=None if kernel.launch_bound else kernel.register_cap,
        input=lowest.input if lowest else None,
        largest_input=lowest.largest if lowest else None,
        reason=standing.reason,
    )


def points_by_key(assessment: Assessment, like: tuple[Assessment, Table] | None = None) -> Table:
    """A kernel that no listed device can load is still there, with no points. `like` only saves time."""
    points: Table = {kernel.key: {} for kernel in assessment.report.kernels}
    standings, table = (like[0].standings, like[1]) if like else ({}, {})
    for where, standing in assessment.standings.items():
        key, device = where
        earlier = table[key].get(device) if standings.get(where) is standing else None
        # An earlier release may have stored the table, by its own rules.
        is_current = earlier and (earlier.result, earlier.reason) == (standing.result, standing.reason)
        points[key][device] = earlier if earlier and is_current else point_of(standing)
    return points


def differences(before: KernelOnDevice, after: KernelOnDevice) -> Iterator[Difference]:
    words = words_for(after.arch)
    for field, figure, absent, more_is_worse in _FIGURES:
        old, new = getattr(before, field), getattr(after, field)
        if old != new:
            is_worse = None if None in (old, new, more_is_worse) else (new > old) == more_is_worse
            old_text, new_text = (absent if value is None else f"{value:,}" for value in (old, new))
            yield Difference(figure.format(words), old_text, new_text, is_worse)
    if before.arch != after.arch:
        yield Difference("image", before.arch, after.arch, None)
    if before.is_refused != after.is_refused:
        yield Difference("launch", before.result, after.result, after.is_refused)


def tally(before: KernelOnDevice, after: KernelOnDevice) -> tuple[int, bool, bool]:
    """Of the `differences`, without their words: how many are worse, whether any is better, and whether any is."""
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
