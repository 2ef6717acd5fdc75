"""Read the kernels of an AMD code object, versions 3 to 6, from its msgpack notes."""

import re
import zlib
from typing import Annotated

import msgspec

from collectors.binaries import elf as elves
from collectors.binaries.elf import SYMBOL, Elf, string_at
from collectors.binaries.limits import MAX_METADATA_BYTES, check_size
from collectors.binaries.stubs import is_amd_stub
from collectors.errors import BinaryError
from collectors.identity.names import kernel_name
from collectors.kernels import Kernel

_METADATA_NOTE = (b"AMDGPU", 32)
_ABI_OF_VERSION_3, _ABI_OF_VERSION_6 = 1, 4

# Version 3 names its target only by this number in e_flags.
_VERSION_3_TARGETS = {
    0x28: "gfx801", 0x29: "gfx802", 0x2A: "gfx803", 0x2B: "gfx810", 0x2C: "gfx900", 0x2D: "gfx902",
    0x2E: "gfx904", 0x2F: "gfx906", 0x30: "gfx908", 0x31: "gfx909", 0x32: "gfx90c", 0x33: "gfx1010",
    0x34: "gfx1011", 0x35: "gfx1012", 0x36: "gfx1030", 0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033",
    0x3D: "gfx1035", 0x3E: "gfx1034", 0x3F: "gfx90a", 0x40: "gfx940", 0x41: "gfx1100", 0x42: "gfx1013",
    0x44: "gfx1103", 0x45: "gfx1036", 0x46: "gfx1101", 0x47: "gfx1102",
}  # fmt: skip

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 32)]


class _Kernel(msgspec.Struct, rename=lambda name: f".{name}"):
    name: str
    vgpr_count: _Count
    sgpr_count: _Count
    group_segment_fixed_size: _Count
    private_segment_fixed_size: _Count
    max_flat_workgroup_size: _Count
    wavefront_size: Annotated[int, msgspec.Meta(ge=32, le=64, multiple_of=32)]
    kernarg_segment_size: _Count = 0
    agpr_count: _Count | None = None
    vgpr_spill_count: _Count = 0
    sgpr_spill_count: _Count = 0
    workgroup_processor_mode: int | bool | None = None
    reqd_workgroup_size: tuple[_Count, _Count, _Count] | None = None
    uses_dynamic_stack: bool = False  # the fixed size then leaves out recursion and indirect calls


class _Metadata(msgspec.Struct, rename=lambda name: f"amdhsa.{name}"):
    kernels: list[_Kernel]
    target: str | None = None


class CodeObject:
    def __init__(self, data: memoryview) -> None:
        self.elf = elf = Elf(data)
        if elf.machine != elves.EM_AMDGPU:
            raise BinaryError("a bundle entry is not an AMD code object")
        if not _ABI_OF_VERSION_3 <= elf.abi_version <= _ABI_OF_VERSION_6:
            raise BinaryError(f"AMD code object version {elf.abi_version + 2} is not read; 3 to 6 are")
        self._notes = [_decode(note) for owner, kind, note in elf.notes() if (owner, kind) == _METADATA_NOTE]
        if not self._notes:
            raise BinaryError("corrupt AMD code object: it has no metadata note")

    @property
    def arch(self) -> str:
        """The target with its features, such as gfx90a:xnack-."""
        if target := self._notes[0].target:
            return target_of(target)
        number = self.elf.flags & 0xFF
        if number not in _VERSION_3_TARGETS:
            raise BinaryError(f"unknown AMD target number {number:#x}")
        return _VERSION_3_TARGETS[number]

    @property
    def producer(self) -> str | None:
        """The compiler that made it, which need not be the one on PATH."""
        comment = dict(self.elf.named_sections()).get(".comment")
        match = comment and re.search(rb"clang version ([\w.]+)", self.elf.body(comment))
        return f"clang {match[1].decode()}" if match else None

    def kernels(self, arch: str, detailed: bool = False) -> list[Kernel]:
        """`detailed` adds fingerprints and places. Places take a walk of the whole line table, which is slow."""
        kernels = [_kernel(entry, arch) for note in self._notes for entry in note.kernels]
        # In a relocatable object, addresses are not final and say nothing.
        if not detailed or self.elf.type == elves.ET_REL:
            return kernels
        from collectors.binaries.line_table import addressed_places

        functions, text = self._functions(), dict(self.elf.named_sections()).get(".text")
        places = addressed_places(self.elf, functions)
        for kernel in kernels:
            kernel.source, kernel.line = places.get(kernel.symbol, (None, None))
            if text and kernel.symbol in functions:
                address, size = functions[kernel.symbol]
                code = self.elf.body(text)[address - text.address :][:size]
                kernel.fingerprint, kernel.is_stub = zlib.crc32(code), is_amd_stub(code, arch)
        return kernels

    def _functions(self) -> dict[str, tuple[int, int]]:
        functions = {}
        for table in self.elf.of_type(elves.SHT_DYNSYM):
            strings = bytes(self.elf.body(self.elf.section(table.link)))
            for name, info, _, _, address, size in SYMBOL.iter_unpack(self.elf.body(table)):
                if info & 0xF == 2:
                    functions[string_at(strings, name)] = (address, size)
        return functions


def target_of(triple: str) -> str:
    """`gfx90a:xnack-` from `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`."""
    start = triple.find("-gfx")
    return triple[start + 1 :] if start >= 0 else triple.rpartition("-")[2]


def _decode(note: memoryview) -> _Metadata:
    check_size("an AMDGPU note", len(note), len(note), MAX_METADATA_BYTES)
    try:
        return msgspec.msgpack.decode(note, type=_Metadata)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise BinaryError(f"corrupt AMDGPU metadata ({error})") from None


def _kernel(entry: _Kernel, arch: str) -> Kernel:
    return Kernel(
        name=kernel_name(entry.name),
        symbol=entry.name,
        arch=arch,
        registers=entry.vgpr_count,
        shared_bytes=entry.group_segment_fixed_size,
        stack_bytes=None if entry.uses_dynamic_stack else entry.private_segment_fixed_size,
        launch_bound=entry.max_flat_workgroup_size,
        spill_store_bytes=None,
        spill_load_bytes=None,
        parameter_bytes=entry.kernarg_segment_size,
        required_block=entry.reqd_workgroup_size if any(entry.reqd_workgroup_size or ()) else None,
        wavefront=entry.wavefront_size,
        scalar_registers=entry.sgpr_count,
        accumulation_registers=entry.agpr_count,
        spilled_registers=entry.vgpr_spill_count,
        spilled_scalar_registers=entry.sgpr_spill_count,
        cu_mode=entry.workgroup_processor_mode == 0,
    )
