"""A kernel's launches on one device, and what became of them. `on_device` gives the figures that follow."""

import msgspec

from collectors.facts.launch import Launch
from collectors.facts.launch_site import InputLimit, Place
from collectors.hardware.devices import Device
from collectors.hardware.loading import chosen_image
from collectors.kernels import Kernel
from collectors.rules.kernel_on_device import REFUSALS, KernelOnDevice, Result, room
from collectors.rules.known_launches import KnownLaunch
from collectors.rules.unjudged import Judgement, Reason, judgement_of

_TYPICAL_BLOCK = 256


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
    def on_device(self) -> KernelOnDevice:
        kernel, limits, block = self.kernel, self.device.limits, self.block
        limit_block = min(block or kernel.launch_bound or limits.max_threads, limits.max_threads)
        lowest = next((limit for limit, _ in self.input_limits), None)
        return KernelOnDevice(
            arch=kernel.arch,
            registers=kernel.registers,
            shared_bytes=kernel.shared_bytes,
            stack_bytes=kernel.stack_bytes,
            spill_bytes=kernel.spill_bytes,
            launch_bound=kernel.launch_bound,
            block=block,
            max_block=self.max_block,
            register_limit=limits.max_registers(kernel, limit_block),
            limit_block=limit_block,
            occupancy_percent=round(100 * self.occupancy) if block else None,
            result=self.result,
            probed_block=self.probed_block,
            driver_error=self.driver_error,
            is_estimate=kernel.from_ptx is not None,
            register_cap=None if kernel.launch_bound else kernel.register_cap,
            input=lowest.input if lowest else None,
            largest_input=lowest.largest if lowest else None,
            reason=self.reason,
        )

    @property
    def judgement(self) -> Judgement | None:
        """None for a stub."""
        has_block = (
            self.reason is not None and self.block is not None
        )  # only a reason needs it, and it is slow
        return None if self.kernel.is_stub else judgement_of(self.reason, has_block)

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
        return self.on_device.known_register_limit

    @property
    def is_refused(self) -> bool:
        return self.result in REFUSALS

    @property
    def headroom(self) -> int | None:
        return self.on_device.headroom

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
