"""One way in which a kernel is launched."""

import math

import msgspec

from collectors.kernels import Dim


class Launch(msgspec.Struct, frozen=True, omit_defaults=True):
    """Each part is known or not on its own: `None` is unknown, or for `cluster`, none asked for."""

    block: Dim | None = None
    grid: Dim | None = None
    cluster: Dim | None = None
    dynamic_shared: int | None = 0
    opt_in: bool | None = None
    cooperative: bool = False
    non_portable_cluster: bool | None = None
    opt_in_bytes: int | None = None  # the limit on dynamic shared memory that the program asks for

    def __str__(self) -> str:
        parts = [
            f"a block of {shape_text(self.block)}" if self.block else "an unknown block",
            f"a grid of {shape_text(self.grid)}" if self.grid else "",
            f"clusters of {shape_text(self.cluster)}" if self.cluster else "",
            f"{self.dynamic_shared:,} bytes of dynamic shared memory" if self.dynamic_shared else "",
        ]
        *first, last = filter(None, parts)
        return f"{', '.join(first)} and {last}" if first else last

    @property
    def brief(self) -> str:
        """Such as `<<<16x16, 256, 1024>>>`."""
        parts = [shape_text(it) if it else "?" for it in (self.grid, self.block)]
        return f"<<<{', '.join(parts + [str(self.dynamic_shared)] * bool(self.dynamic_shared))}>>>"

    @property
    def dynamic_bytes(self) -> int:
        """The least dynamic shared memory that it has."""
        return self.dynamic_shared or 0

    @property
    def threads(self) -> int | None:
        return math.prod(self.block) if self.block else None


# Judged when nothing is known, since some kernels are refused however they are launched.
UNKNOWN = Launch()


def shape_text(shape: Dim) -> str:
    """`1024`, `32x8` or `1x1x64`."""
    shown = 3 if shape[2] != 1 else 2 if shape[1] != 1 else 1
    return "x".join(map(str, shape[:shown]))
