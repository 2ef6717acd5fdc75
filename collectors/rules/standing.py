"""How one kernel stands on one device: its figures, its limits there, and what became of its launch."""

from typing import Literal

import msgspec

from collectors.facts.launch import Launch
from collectors.facts.launch_site import InputLimit, Place
from collectors.hardware.devices import Device
from collectors.hardware.loading import chosen_image
from collectors.kernels import Kernel
from collectors.rules.known_launches import KnownLaunch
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
_TYPICAL_BLOCK = 256
_LARGEST_BLOCK = 1024


class Standing(msgspec.Struct, gc=False):
    kernel: Kernel
    device: Device
    launches: list[Launch]
    result: Result
    driver_error: str | None = None
    probed_block: int | None = None  # with no known launch: the block that the GPU was asked to take
    known: list[KnownLaunch] = []  # `launches` leaves out those that would fail but may never be made
    reason: Reason | None = None  # why it is not judged

    @property
    def judgement(self) -> Judgement | None:
        """None for a stub."""
        return None if self.kernel.is_stub else judgement_of(self.reason, self.block is not None)

    @property
    def has_unknown_block(self) -> bool:
        """Whether the host code launches it with a block that nothing has shown us."""
        is_told = any(it.launch.block and it.source != "host code" for it in self.known)
        return not is_told and any(it.launch.block is None for it in self.known)

    @property
    def input_limits(self) -> list[tuple[InputLimit, tuple[Place, ...]]]:
        """Each input's lowest, with the places of its launch. The lowest of all comes first."""
        lowest: dict[str, tuple[InputLimit, tuple[Place, ...]]] = {}
        limits = [(limit, known.places) for known in self.known for limit in known.limits]
        for limit, places in sorted(limits, key=lambda it: (it[0].largest, it[0].input, it[1])):
            lowest.setdefault(limit.input, (limit, places))
        return [] if self.kernel.is_stub else list(lowest.values())

    @property
    def has_own_figures(self) -> bool:
        """A stub's say nothing, and nor do those of a kernel that was compiled at run time for another GPU."""
        is_lent = self.kernel.at_run_time and not chosen_image([self.kernel.arch], self.device)
        return not self.kernel.is_stub and not is_lent

    @property
    def max_block(self) -> int:
        return self.device.max_block(self.kernel)

    @property
    def block(self) -> int | None:
        """The largest known block. One that may never be launched counts only where there is no other."""
        return max((launch.threads for launch in self._with_blocks if launch.threads), default=None)

    @property
    def _with_blocks(self) -> list[Launch]:
        certain = [launch for launch in self.launches if launch.block]
        return certain or [it.launch for it in self.known if it.launch.block and not self.kernel.is_stub]

    @property
    def register_limit(self) -> int | None:
        """The most registers with which its largest known block launches."""
        if self.block is None or self.block > self.device.limits.max_threads:
            return None
        return self.device.limits.max_registers(self.kernel, self.block)

    @property
    def is_refused(self) -> bool:
        return self.result in REFUSALS

    @property
    def headroom(self) -> int | None:
        """Registers to spare before its largest known block is refused."""
        return None if self.register_limit is None else self.register_limit - self.kernel.registers

    @property
    def urgency(self) -> tuple[bool, int, int, str]:
        """A sort key: refused first, then by `room`, then the most registers."""
        rank = room(self.headroom, self.reason, self.max_block)
        return not self.is_refused, rank, -self.kernel.registers, self.kernel.key

    def shapes(self) -> list[tuple[int, int]]:
        """The block sizes and dynamic shared bytes at which occupancy is worked out."""
        assumed = self.max_block if self.kernel.launch_bound and not self.device.is_amd else _TYPICAL_BLOCK
        assumed = max(min(assumed, self.max_block), 1)
        launches = self._with_blocks or self.launches or [Launch()]
        return list(dict.fromkeys((it.threads or assumed, it.dynamic_bytes) for it in launches))

    @property
    def occupancy(self) -> float:
        """The lowest over its launches."""
        if self.is_refused:
            return 0
        return min(self.device.limits.occupancy(self.kernel, *shape) for shape in self.shapes())


def is_at_risk(reason: Reason | None, max_block: int) -> bool:
    """Whether a launch that we do not know could ask for a legal block that the kernel does not take."""
    return reason is not None and reason not in NEVER_LAUNCHED and max_block < _LARGEST_BLOCK


def room(headroom: int | None, reason: Reason | None, max_block: int) -> int:
    """A rank. Only kernels near their limit come before those that are not judged and at risk."""
    rank = 999 if headroom is None else headroom + (headroom >= BAND_REGISTERS)
    return min(rank, BAND_REGISTERS) if is_at_risk(reason, max_block) else rank
