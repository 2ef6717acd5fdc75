"""CUDA's blocks per SM, and HIP's waves per SIMD."""

from typing import NamedTuple

from collectors.errors import ConfigError
from collectors.hardware.amd import AmdLimits
from collectors.hardware.devices import Device
from collectors.hardware.rounding import units


class AmdTarget(NamedTuple):
    name: str
    wavefront: int
    simds: int  # those among which a workgroup's waves are spread
    max_waves: int

    @classmethod
    def of(cls, device: Device, wavefront: int | None = None, cu_mode: bool = False) -> "AmdTarget":
        """Only RDNA has a choice of wavefront and mode."""
        limits = device.limits
        if not isinstance(limits, AmdLimits):
            raise ConfigError(f'"{device.name}" is no AMD device. Only HIP\'s bounds depend on the device.')
        if not limits.is_rdna:
            return cls(device.name, limits.wavefront, 4, limits.max_waves)
        return cls(device.name, wavefront or limits.wavefront, 2 if cu_mode else 4, limits.max_waves)

    def waves(self, threads: int, blocks: int) -> int:
        return units(blocks * units(threads, self.wavefront), self.simds)

    def blocks(self, threads: int, waves: int) -> int:
        """Whole blocks that these waves make room for. One is resident whatever is asked."""
        return max(waves * self.simds // units(threads, self.wavefront), 1)
