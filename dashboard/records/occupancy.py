"""A kernel's occupancy over block size and registers, and the next cliff."""

from typing import NamedTuple

from msgspec.structs import replace

from collectors.rules.standing import Standing

_BLOCK_STEP, _REGISTER_STEP = 64, 8


class Cliff(NamedTuple):
    block: int
    now: float
    registers: int | None  # the first count at which it falls; None if none does
    then: float  # 0: it is refused there


def next_cliff(standing: Standing) -> Cliff:
    threads, dynamic = max(standing.shapes())
    now = _occupancy(standing, standing.kernel.registers, threads, dynamic)
    for registers in range(standing.kernel.registers + 1, _most_registers(standing) + 1):
        if (then := _occupancy(standing, registers, threads, dynamic)) < now:
            return Cliff(threads, now, registers, then)
    return Cliff(threads, now, None, now)


def occupancy_chart(standing: Standing) -> dict[str, object]:
    """The kernel's own bound is left aside: the chart is for choosing one."""
    threads, dynamic = max(standing.shapes())
    most = min(_most_registers(standing), max(128, 2 * standing.kernel.registers))
    registers = [min(it, most) for it in range(_REGISTER_STEP, most + _REGISTER_STEP, _REGISTER_STEP)]
    blocks = list(range(_BLOCK_STEP, standing.device.limits.max_threads + 1, _BLOCK_STEP))
    return {
        "registers": registers,
        "blocks": blocks,
        "percent": [
            [round(100 * _occupancy(standing, it, block, dynamic)) or None for it in registers]
            for block in blocks
        ],
        "now": [standing.kernel.registers, threads],
        "cliff": next_cliff(standing).registers,
    }


def _most_registers(standing: Standing) -> int:
    return standing.device.limits.max_registers(standing.kernel, 1)


def _occupancy(standing: Standing, registers: int, threads: int, dynamic: int) -> float:
    kernel, limits = replace(standing.kernel, registers=registers), standing.device.limits
    return limits.occupancy(kernel, threads, dynamic) if 0 < threads <= limits.max_block(kernel) else 0
