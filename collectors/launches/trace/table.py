"""Read the file that native/table.h keeps for each traced process."""

import statistics
import struct
from pathlib import Path
from typing import NamedTuple

from collectors.facts.launch import Launch
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES

_HEADER = struct.Struct("<IIQ496s")
_SLOT = struct.Struct("<22IQ32f")
_SLOTS, _SAMPLES = 1 << 15, 31
COOPERATIVE, NON_PORTABLE, _MERGED, _TIMED, _SUSPECT = 1, 2, 4, 8, 16
_RUNTIME_ERRORS = {
    1: "InvalidValue", 2: "MemoryAllocation", 4: "CudartUnloading", 9: "InvalidConfiguration", 46: "DevicesUnavailable",
    98: "InvalidDeviceFunction", 209: "NoKernelImageForDevice", 214: "ECCUncorrectable", 222: "UnsupportedPtxVersion",
    400: "InvalidResourceHandle", 700: "IllegalAddress", 701: "LaunchOutOfResources", 702: "LaunchTimeout",
    709: "ContextIsDestroyed", 710: "Assert", 714: "HardwareStackError", 715: "IllegalInstruction",
    716: "MisalignedAddress", 717: "InvalidAddressSpace", 718: "InvalidPc", 719: "LaunchFailure",
    720: "CooperativeLaunchTooLarge", 912: "InvalidClusterSize", 999: "Unknown",
}  # fmt: skip


class Figures(NamedTuple):
    """As the driver gave them. All are 0 where it was not asked."""

    registers: int
    shared_bytes: int
    local_bytes: int
    max_threads: int


class Row(NamedTuple):
    program: str
    symbol: str
    figures: Figures
    launch: Launch
    error: str | None
    count: int  # type: ignore[assignment]
    nanoseconds: int | None
    is_merged: bool
    is_suspect: bool  # its graph was refused, perhaps for another of its kernels


def read_table(path: Path) -> tuple[list[Row], int]:
    """Its rows, and how many launches found no room. The traced program could have written anything here."""
    with path.open("rb") as file:
        used, text_bytes, dropped, program = _HEADER.unpack(file.read(_HEADER.size))
        slots = list(_SLOT.iter_unpack(file.read(min(used, _SLOTS) * _SLOT.size)))
        file.seek(_HEADER.size + _SLOTS * _SLOT.size)
        text = file.read(min(text_bytes, 16 << 20))

    def string(offset: int) -> str:
        return text[offset : text.index(0, offset)].decode(errors="replace")

    times = {
        _shape_key(it): round(statistics.median(it[23 : 23 + min(it[22], _SAMPLES)]))
        for it in slots
        if it[17] & _TIMED and it[22]
    }
    name = program.partition(b"\0")[0].decode(errors="replace")
    rows = [
        Row(
            name,
            string(it[0]),
            Figures(*it[1:5]),
            _launch(it),
            _error(string(it[16])) if it[16] else None,
            it[22],
            None if it[16] else times.get(_shape_key(it)),
            bool(it[17] & _MERGED),
            bool(it[17] & _SUSPECT),
        )
        for it in slots
        if not it[17] & _TIMED and it[22]
    ]
    return rows, dropped


def _shape_key(slot: tuple[int, ...]) -> tuple[int, ...]:
    """The name, block, grid and dynamic shared memory."""
    return slot[0], *slot[5:11], slot[14]


def _launch(slot: tuple[int, ...]) -> Launch:
    static, limit, flags, dynamic = slot[2], slot[15] - 1, slot[17], slot[21]
    is_above_limit, has_figures = limit >= 0, slot[4] > 0
    is_default = static + limit == DEFAULT_SHARED_BYTES
    return Launch(
        block=(slot[5], slot[6], slot[7]),
        grid=(slot[18], slot[19], slot[20]),
        cluster=(slot[11], slot[12], slot[13]) if slot[11] else None,
        dynamic_shared=dynamic,
        opt_in=(not is_default if is_above_limit else static + dynamic > DEFAULT_SHARED_BYTES)
        if has_figures
        else None,
        opt_in_bytes=limit if is_above_limit and not is_default else None,
        cooperative=bool(flags & COOPERATIVE),
        non_portable_cluster=bool(flags & NON_PORTABLE) if has_figures else None,
    )


def _error(text: str) -> str:
    """The runtime's own refusals come as numbers."""
    if not text.startswith("#"):
        return text
    return f"cudaError{_RUNTIME_ERRORS.get(int(text[1:]), f' {text[1:]}')}"
