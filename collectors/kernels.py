"""What the binaries say: modules, and the figures of each compiled copy of a kernel."""

from typing import Literal

import msgspec

Dim = tuple[int, int, int]

# What kind of file holds a module, from the most finished to the least.
Role = Literal["program", "archive", "object", "loose"]


class Kernel(msgspec.Struct, omit_defaults=True, gc=False):
    """One kernel, compiled for one architecture. `None` means unknown or not set, never zero."""

    name: str
    symbol: str
    arch: str
    registers: int  # on AMD, the code object's .vgpr_count
    shared_bytes: int  # static shared memory or LDS, without the driver's reserved part
    stack_bytes: int | None  # stack or scratch for each thread; None if the kernel recurses
    launch_bound: int | None
    spill_store_bytes: int | None
    spill_load_bytes: int | None
    artifact: str = ""
    module: int = -1
    parameter_bytes: int = 0
    register_cap: int | None = None
    required_block: Dim | None = None
    cluster: Dim | None = None
    max_cluster: int | None = None
    needs_cluster: bool = False  # it is refused unless it, or its launch, gives a cluster shape
    grid_counts_clusters: bool = False  # as with __block_size__
    linked: bool = True  # before the device link, figures leave out the functions that it calls
    from_ptx: str | None = None  # an estimate: the PTX for this architecture was put through ptxas
    source: str | None = None
    line: int | None = None
    wavefront: int | None = None
    scalar_registers: int | None = None
    accumulation_registers: int | None = None
    spilled_registers: int | None = None
    spilled_scalar_registers: int | None = None
    cu_mode: bool = False
    fingerprint: int | None = None  # a checksum of the machine code
    is_stub: bool = False  # this copy only traps or returns
    at_run_time: bool = False  # the traced program compiled or loaded it
    key: str = ""  # its identity within a build; see identity/keys.py
    compiled_for: str | None = None  # the simulated device for which the program compiled or loaded it
    dynamic_shared_bytes: int | None = None  # what its compiler's launcher asks for, as Triton's does

    @property
    def is_amd(self) -> bool:
        return self.arch.startswith("gfx")

    @property
    def spill_bytes(self) -> int | None:
        """Bytes that each thread spills, as one figure for both vendors."""
        if self.spilled_registers is not None:
            return 4 * self.spilled_registers
        return self.spill_store_bytes


class Module(msgspec.Struct, omit_defaults=True):
    """The images, one for each architecture, among which the driver picks one to load."""

    index: int
    file: str
    position: int  # among the modules of its file
    artifact: str  # the file, or a library inside a wheel
    role: Role
    images: list[str]  # such as sm_90a, compute_90 (PTX), gfx90a:xnack- or lto_90
    relocatable: bool = False  # input to a device link


class Problem(msgspec.Struct, frozen=True):
    """A file that could not be read, or not all of it."""

    file: str
    cause: str

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}"
