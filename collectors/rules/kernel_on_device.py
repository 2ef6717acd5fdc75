"""One kernel on one device, as plain values. Rules, advice, pages, exports and stored tables all read this."""

from typing import Literal

import msgspec

from collectors.hardware.nvidia import MAX_REGISTERS
from collectors.rules.unjudged import NEVER_LAUNCHED, Judgement, Reason, judgement_of

# "launched" and "refused" are a GPU's answers. The others never are.
Result = Literal[
    "launched",
    "refused",
    "simulated to launch",
    "simulated to be refused",
    "predicted to launch",
    "predicted to be refused",
    "partly known",
    "no known launch",
    "stub",
]

REFUSALS = frozenset(("refused", "simulated to be refused", "predicted to be refused"))
BAND_REGISTERS = 8  # so near its limit, a kernel gets a warning
_LARGEST_BLOCK = 1024
_REASONS_BY_RESULT: dict[Result, Reason] = {"no known launch": "no-launch", "partly known": "block"}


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
    def known_register_limit(self) -> int | None:
        """None if its block is not known, or is too large for the device whatever its registers."""
        return self.register_limit if self.block == self.limit_block else None

    @property
    def headroom(self) -> int | None:
        """Registers to spare before its largest known block is refused."""
        return self.register_limit - self.registers if self.block == self.limit_block else None

    @property
    def used_percent(self) -> int:
        """Of the registers that its block allows."""
        return min(100, round(100 * self.registers / max(self.register_limit, 1)))

    @property
    def is_near_limit(self) -> bool:
        """A kernel that a bound or a cap holds within the limit spills instead."""
        if (headroom := self.headroom) is None or self.launch_bound:
            return False
        return (self.register_cap or MAX_REGISTERS) > self.register_limit and 0 <= headroom < BAND_REGISTERS

    @property
    def urgency(self) -> int:
        """A sort key: refused first, then by `room`, then the most registers."""
        # One number sorts several times as fast as a tuple.
        rank = room(self.headroom, self.why_unjudged, self.max_block)
        return (rank - 4000 * (self.result in REFUSALS)) * 4096 - self.registers


def is_at_risk(reason: Reason | None, max_block: int) -> bool:
    """Whether a launch that we do not know could ask for a legal block that the kernel does not take."""
    return reason is not None and reason not in NEVER_LAUNCHED and max_block < _LARGEST_BLOCK


def room(headroom: int | None, reason: Reason | None, max_block: int) -> int:
    """A rank. Only kernels near their limit come before those that are not judged and at risk."""
    rank = 999 if headroom is None else headroom + (headroom >= BAND_REGISTERS)
    return min(rank, BAND_REGISTERS) if is_at_risk(reason, max_block) else rank
