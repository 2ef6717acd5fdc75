"""The arithmetic of AMD's launch limits, and of occupancy as LLVM estimates it."""

from typing import Annotated, ClassVar

import msgspec

from collectors.hardware.rounding import round_up, units
from collectors.kernels import Dim, Kernel

MAX_WORK_ITEMS_PER_AXIS = 2**32 - 1

# Before RDNA, waves share a file of scalar registers: (most SGPRs, waves per SIMD).
_WAVES_BY_SGPRS = ((80, 10), (88, 9), (100, 8))
_WAVES_WITH_MOST_SGPRS = 7
_BARRIERS_PER_CU = 16

_Positive = Annotated[int, msgspec.Meta(gt=0)]


class AmdLimits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    wavefront: _Positive
    max_waves: _Positive  # per SIMD
    vgprs: _Positive
    vgpr_unit: Annotated[int, msgspec.Meta(ge=2)]
    lds_per_cu: _Positive
    shared_per_block: _Positive = 65536
    generic: str | None = None
    whole_cus: bool = False  # waves of 32 on CUs of four SIMDs, where one wave may have all the registers

    max_threads: ClassVar[int] = 1024
    max_block_dims: ClassVar[Dim] = (1024, 1024, 1024)
    max_grid_dims: ClassVar[Dim] = (MAX_WORK_ITEMS_PER_AXIS,) * 3
    max_cluster: ClassVar[int] = 0

    @property
    def is_rdna(self) -> bool:
        return self.wavefront == 32 and not self.whole_cus

    def max_block(self, kernel: Kernel) -> int:
        """The largest workgroup whose waves all fit at once, leaving the kernel's bound aside."""
        if kernel.registers > self._addressable_vgprs():
            return 0
        return min(self._waves_by_registers(kernel) * self._simds(kernel) * self._wave(kernel), 1024)

    def max_registers(self, kernel: Kernel, threads: int) -> int:
        total, unit = self._vgpr_file(kernel)
        waves = units(units(threads, self._wave(kernel)), self._simds(kernel))
        return min(total // waves // unit * unit, self._addressable_vgprs())

    def waves_per_simd(self, kernel: Kernel, threads: int, dynamic_shared: int = 0) -> int:
        """The compiler's figure. It does not round the registers' share down to whole workgroups."""
        waves = self._groups(kernel, threads, dynamic_shared) * units(threads, self._wave(kernel))
        return min(self._waves_by_registers(kernel), units(waves, self._simds(kernel)))

    def blocks_per_sm(self, kernel: Kernel, threads: int, dynamic_shared: int) -> int:
        """Resident workgroups in a CU, or on RDNA in a work-group processor."""
        waves = self._waves_by_registers(kernel) * self._simds(kernel)
        return min(self._groups(kernel, threads, dynamic_shared), waves // units(threads, self._wave(kernel)))

    def occupancy(self, kernel: Kernel, threads: int, dynamic_shared: int) -> float:
        return self.waves_per_simd(kernel, threads, dynamic_shared) / self.max_waves

    def resident_blocks(self, kernel: Kernel, threads: int, dynamic_shared: int, sm_count: int) -> int:
        homes = sm_count // 2 if self._spans_two_cus(kernel) else sm_count
        return self.blocks_per_sm(kernel, threads, dynamic_shared) * homes

    def _wave(self, kernel: Kernel) -> int:
        return kernel.wavefront or self.wavefront

    def _spans_two_cus(self, kernel: Kernel) -> bool:
        return self.is_rdna and not kernel.cu_mode

    def _simds(self, kernel: Kernel) -> int:
        return 2 if self.is_rdna and kernel.cu_mode else 4

    def _addressable_vgprs(self) -> int:
        return 256 if self.is_rdna else self.vgprs

    def _vgpr_file(self, kernel: Kernel) -> tuple[int, int]:
        # A wave of 64 on RDNA takes two of each register.
        lanes = max(self._wave(kernel) // self.wavefront, 1)
        return self.vgprs // lanes, self.vgpr_unit // lanes

    def _waves_by_registers(self, kernel: Kernel) -> int:
        total, unit = self._vgpr_file(kernel)
        waves = min(self.max_waves, total // round_up(max(kernel.registers, 1), unit))
        if self.wavefront == 32:
            return waves
        sgprs = kernel.scalar_registers or 0
        return min(waves, next((n for most, n in _WAVES_BY_SGPRS if sgprs <= most), _WAVES_WITH_MOST_SGPRS))

    def _groups(self, kernel: Kernel, threads: int, dynamic_shared: int) -> int:
        """Resident workgroups, as wave slots, barriers and LDS allow."""
        waves = units(threads, self._wave(kernel))
        groups = self.max_waves * self._simds(kernel) // waves
        if waves > 1:  # a single wave needs no barrier
            groups = min(groups, _BARRIERS_PER_CU * (2 if self._spans_two_cus(kernel) else 1))
        lds = self.lds_per_cu // 2 if self.is_rdna and kernel.cu_mode else self.lds_per_cu
        return min(groups, lds // max(kernel.shared_bytes + dynamic_shared, 1))
