"""What `scan` prints."""

from collections.abc import Iterator
from functools import cache

import msgspec

from collectors.binaries.scan import Scan
from collectors.kernels import Kernel
from collectors.output.columns import figure, table
from collectors.wording import printable

JSON_FORMAT = 1


def scan_json(found: Scan, errors: list[str]) -> Iterator[bytes | memoryview]:
    """In pieces, since a large library gives tens of megabytes."""
    status = "error" if errors else "pass"
    head = msgspec.json.encode({"format": JSON_FORMAT, "status": status, "errors": errors, "findings": []})
    yield head[:-1] + b',"kernels":['
    for number, array in enumerate(found.arrays):
        yield b"," if number else b""
        yield array[1:-1]
    yield b"]}\n"


def scan_text(found: Scan, width: int | None) -> Iterator[str]:
    from collectors.hardware.devices import bare_device

    device_of = cache(bare_device)
    groups: dict[tuple[str, bool], list[Kernel]] = {}
    for kernel in found.kernels():
        groups.setdefault((kernel.artifact, kernel.is_amd), []).append(kernel)
    for (artifact, is_amd), kernels in groups.items():
        kernels.sort(key=lambda kernel: (kernel.name, len(kernel.arch), kernel.arch))
        header, cells = (_AMD_HEADER, _amd_cells) if is_amd else (_NVIDIA_HEADER, _nvidia_cells)
        rows = [
            [
                it.name,
                _arch(it),
                *cells(it),
                str(device.max_block(it)) if (device := device_of(it.arch)) else "?",
            ]
            for it in kernels
        ]
        yield printable(artifact)
        yield from table(header, rows, width, spare=(8, 4, 3, 6, 9) if is_amd else (4, 6, 3))
        yield ""


_NVIDIA_HEADER = ("Kernel", "Arch", "Registers", "Shared B", "Stack B", "Spills B", "Bound", "Max block")
_AMD_HEADER = (
    *("Kernel", "Target", "VGPRs", "AGPRs", "SGPRs", "LDS B", "Scratch B"),
    *("Spilled VGPRs", "Wave", "Bound", "Max workgroup"),
)


def _arch(kernel: Kernel) -> str:
    return kernel.arch + (" (estimate)" if kernel.from_ptx else "") + ("" if kernel.linked else " (unlinked)")


def _nvidia_cells(kernel: Kernel) -> list[str]:
    figures = (kernel.registers, kernel.shared_bytes, kernel.stack_bytes, kernel.spill_store_bytes)
    return [*map(figure, figures), figure(kernel.launch_bound, "-")]


def _amd_cells(kernel: Kernel) -> list[str]:
    registers = (kernel.registers, kernel.accumulation_registers, kernel.scalar_registers)
    rest = (
        kernel.shared_bytes,
        kernel.stack_bytes,
        kernel.spilled_registers,
        kernel.wavefront,
        kernel.launch_bound,
    )
    return [figure(value, "-") for value in (*registers, *rest)]
