"""Which attributes are worth a rebuild. The limits only narrow the choice: the compiler has the last word."""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from collectors.advice.attribute import NO_BOUND, Attribute, bound, cap
from collectors.advice.subjects import BLOCKING_RULES, Target
from collectors.hardware.amd import AmdLimits
from collectors.hardware.nvidia import MAX_REGISTERS, NvidiaLimits
from collectors.hardware.rounding import units
from collectors.rules.standing import Standing
from collectors.source.attributes import BOUND, CAP, Written

_FEWEST_REGISTERS = 24  # ptxas raises a lower cap to this
_STEPS = 4
_TO_RELAX = {"spills", "bound-ignored", "budget", *BLOCKING_RULES}
_TO_TIGHTEN = {"occupancy", "budget"}
_TO_CAP = {"registers", "near-limit", "max-block-fell", "budget"}


class Level(NamedTuple):
    resident: int  # a second argument: blocks per SM, or on AMD waves per SIMD
    registers: int  # the most that it allows


def levels(standing: Standing, threads: int, others: tuple[Standing, ...] = ()) -> list[Level]:
    """One for each distinct register limit, loosest first, that none of the devices would ignore."""
    limits, found = standing.device.limits, dict[int, int]()
    resident = limits.waves_per_simd if isinstance(limits, AmdLimits) else limits.blocks_per_sm
    dynamic = min((it.dynamic_bytes for it in standing.launches), default=0)
    for registers in range(limits.max_registers(standing.kernel, threads), _FEWEST_REGISTERS - 1, -1):
        found.setdefault(resident(replace(standing.kernel, registers=registers), threads, dynamic), registers)
    most = min(_most_resident(it, threads) for it in (standing, *others))
    return [Level(*it) for it in found.items() if 0 < it[0] <= most]


def _most_resident(standing: Standing, threads: int) -> int:
    limits = standing.device.limits
    if isinstance(limits, NvidiaLimits):
        return min(limits.threads_per_sm // threads, limits.max_blocks_per_sm)
    return limits.max_waves


def first_argument(target: Target, written: Written | None, threads: int) -> int | None:
    """None where what is written already says that."""
    is_same = all(it.kernel.launch_bound == threads for it in target.standings)
    return None if written and written.name == BOUND and written.arguments and is_same else threads


def candidates(target: Target, written: Written | None, threads: int, budget: int | None) -> list[Attribute]:
    """The plainest first, since it wins a tie. `budget` is the most registers that the config allows."""
    most = target.standings[0].device.limits.max_threads
    is_beyond_any_bound = any(it.rule == "launch-bound" and (it.value or 0) > most for it in target.findings)
    if target.kernel.required_block or is_beyond_any_bound:
        return []
    if target.goals == {"spills"} and all(_has_all_registers(it) for it in target.standings):
        return []
    return list(dict.fromkeys(_candidates(target, written, threads, budget)))


def _has_all_registers(standing: Standing) -> bool:
    return not standing.device.is_amd and standing.kernel.registers >= MAX_REGISTERS


def _candidates(
    target: Target, written: Written | None, threads: int, budget: int | None
) -> Iterator[Attribute]:
    goals, kernel, vendors = target.goals, target.kernel, {it.device.is_amd for it in target.standings}
    first = first_argument(target, written, threads)
    old = written.arguments if written and written.name == BOUND else ()
    # The second argument means another thing to each vendor.
    steps = levels(target.standings[0], threads, target.standings) if len(vendors) == 1 else []
    roomier = [it for it in reversed(steps) if it.registers >= kernel.registers + (not target.is_blocked)]
    # How many registers would end its spills is not known, so the steps span the whole range.
    looser = roomier[:: max(units(len(roomier), _STEPS), 1)]
    tighter = [it for it in steps if it.registers <= (budget or kernel.registers - 1)][:_STEPS]
    chosen = (looser if goals & _TO_RELAX else []) + (tighter if goals & _TO_TIGHTEN else [])
    if target.is_blocked and old:
        yield from (bound(None, it.resident) for it in chosen)
        yield bound(None)
    if first and len(old) > 1:
        yield bound(first, None)
    if len(old) > 1:
        yield from (bound(first, it.resident) for it in chosen)
    yield bound(first)
    yield from (bound(first, it.resident) for it in chosen)
    if True in vendors:
        # Half the workgroup may have twice the registers.
        yield from [bound(threads // 2)] if goals == {"spills"} and threads >= 512 else []
        return
    yield bound(first, 1)
    if written and written.name == CAP:
        yield from (cap(it.registers) for it in chosen)
    if goals & _TO_CAP:
        most = min(it.device.limits.max_registers(it.kernel, threads) for it in target.standings)
        yield cap(min(most, budget or most))
    if written and goals & _TO_RELAX:
        yield NO_BOUND
