"""The arithmetic of NVIDIA's launch limits and occupancy."""

from typing import Annotated, ClassVar

import msgspec

from collectors.hardware.rounding import round_up, units
from collectors.kernels import Dim, Kernel

WARP = 32
MAX_REGISTERS = 255
DEFAULT_SHARED_BYTES = 48 * 1024
MAX_STACK_BYTES = 512 * 1024
PORTABLE_CLUSTER = 8

_REGISTER_UNIT = 256
# A block's warps are counted in fours even on 6.0, which has two partitions, so that what
# launches there also launches on 6.1.
_WARP_UNIT = 4

_Positive = Annotated[int, msgspec.Meta(gt=0)]


class NvidiaLimits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    registers_per_block: _Positive
    threads_per_sm: _Positive
    max_blocks_per_sm: _Positive
    shared_per_sm: _Positive
    shared_per_block: _Positive  # with the opt-in
    reserved_shared: Annotated[int, msgspec.Meta(ge=0)]
    shared_unit: _Positive
    registers_per_sm: _Positive = 65536
    partitions: _Positive = 4
    max_cluster: int = 0
    tegra: bool = False
    is_cluster_assumed: bool = False  # nothing confirms `max_cluster`

    max_threads: ClassVar[int] = 1024
    max_block_dims: ClassVar[Dim] = (1024, 1024, 64)
    max_grid_dims: ClassVar[Dim] = (2**31 - 1, 65535, 65535)

    def max_block(self, kernel: Kernel) -> int:
        """The largest block that the kernel's registers allow, leaving its bound aside."""
        if kernel.registers > MAX_REGISTERS:
            return 0
        warps = self.registers_per_block // _per_warp(kernel) // _WARP_UNIT * _WARP_UNIT
        return min(warps * WARP, self.max_threads)

    def max_registers(self, kernel: Kernel, threads: int) -> int:
        """The most registers with which a block of this size launches."""
        warps = round_up(units(threads, WARP), _WARP_UNIT)
        per_warp = self.registers_per_block // warps // _REGISTER_UNIT * _REGISTER_UNIT
        return min(per_warp // WARP, MAX_REGISTERS)

    def blocks_per_sm(self, kernel: Kernel, threads: int, dynamic_shared: int) -> int:
        """How many blocks are resident at once, for a launch that is not refused."""
        warps = units(threads, WARP)
        by_registers = self.registers_per_sm // self.partitions // _per_warp(kernel) * self.partitions
        blocks = min(self.max_blocks_per_sm, self.threads_per_sm // WARP // warps, by_registers // warps)
        shared = round_up(kernel.shared_bytes + self.reserved_shared + dynamic_shared, self.shared_unit)
        return min(blocks, self.shared_per_sm // shared) if shared else blocks

    def occupancy(self, kernel: Kernel, threads: int, dynamic_shared: int) -> float:
        """Resident warps, as a share of the most that an SM holds."""
        resident = self.blocks_per_sm(kernel, threads, dynamic_shared) * round_up(threads, WARP)
        return resident / self.threads_per_sm

    def resident_blocks(self, kernel: Kernel, threads: int, dynamic_shared: int, sm_count: int) -> int:
        return self.blocks_per_sm(kernel, threads, dynamic_shared) * sm_count


def _per_warp(kernel: Kernel) -> int:
    return round_up(max(kernel.registers, 1) * WARP, _REGISTER_UNIT)
