"""Add to a report the kernels that its program compiled as it ran, and then launched."""

import math
from pathlib import Path

from msgspec.structs import replace

from collectors.binaries.scan import scan
from collectors.grouping import group_by
from collectors.hardware.devices import bare_device
from collectors.hardware.loading import chosen_image
from collectors.identity.keys import assign_keys
from collectors.identity.names import kernel_name
from collectors.kernels import Kernel, Module
from collectors.launches.trace.table import Figures
from collectors.paths import portable_path
from collectors.report import Gpu, Report

ARTIFACT = "run-time code"

Launched = tuple[str, Figures]


def add_compiled_kernels(
    report: Report, gpu: Gpu, launched: set[Launched], images: list[Path], top: Path
) -> dict[Launched, tuple[int, ...]]:
    """The index of each one that is in an image that the program loaded. The others are libraries'."""
    contents = {path.read_bytes(): path for path in images if path.is_file()} if launched else {}
    device = bare_device(gpu.arch)
    readable = scan(contents.values(), detailed=True).kernels()
    by_symbol = group_by(
        (it for it in readable if not device or chosen_image([it.arch], device)), lambda it: it.symbol
    )
    indexes: dict[Launched, tuple[int, ...]] = {}
    module = max((it.index for it in report.modules), default=-1)
    for symbol, figures in sorted(launched):
        kernel = _variant(by_symbol.get(symbol, []), figures)
        if not kernel and figures.registers and any(f".entry {symbol}".encode() in it for it in contents):
            kernel = _from_driver(symbol, figures, gpu)
        if kernel:
            module += 1
            indexes[symbol, figures] = (len(report.kernels),)
            report.modules.append(Module(module, ARTIFACT, 0, ARTIFACT, "loose", [kernel.arch]))
            report.kernels.append(as_run_time_code(kernel, module, top))
    if indexes:
        assign_keys(report.kernels)
    return indexes


def as_run_time_code(kernel: Kernel, module: int, top: Path) -> Kernel:
    source = kernel.source and portable_path(kernel.source, top)
    kernel = replace(kernel, source=source, artifact=ARTIFACT, module=module, at_run_time=True)
    # A compiler's temporary file has another name each time.
    if not source or not (top / source).is_file() or Path(source).is_absolute():
        kernel.source, kernel.line = None, None
    return kernel


def _variant(namesakes: list[Kernel], figures: Figures) -> Kernel | None:
    """A tuner compiles one name many times."""

    def likeness(kernel: Kernel) -> tuple[bool, bool, bool]:
        threads = math.prod(kernel.required_block) if kernel.required_block else kernel.launch_bound
        return (
            threads == figures.max_threads,
            kernel.stack_bytes == figures.local_bytes,
            kernel.shared_bytes == figures.shared_bytes,
        )

    return max((it for it in namesakes if figures.registers in (0, it.registers)), key=likeness, default=None)


def _from_driver(symbol: str, figures: Figures, gpu: Gpu) -> Kernel:
    """For PTX, which the driver compiled itself."""
    spills = None if figures.local_bytes else 0
    registers, shared_bytes, local_bytes, max_threads = figures
    kernel = Kernel(
        kernel_name(symbol), symbol, gpu.arch, registers, shared_bytes, local_bytes, None, spills, spills
    )
    device = bare_device(gpu.arch)
    kernel.launch_bound = max_threads if device and max_threads < device.max_block(kernel) else None
    return kernel
