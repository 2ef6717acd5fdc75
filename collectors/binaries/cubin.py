"""Read the kernels of a cubin. The format is undocumented, so what is not recognised is refused."""

import re
import struct
import zlib

from collectors.binaries import elf as elves
from collectors.binaries import nv_info, sass
from collectors.binaries.elf import SECTION, SYMBOL, Elf, string_at
from collectors.binaries.stubs import is_nvidia_stub
from collectors.errors import BinaryError
from collectors.identity.names import kernel_name
from collectors.kernels import Kernel

_SHT_INFO, _SHT_RELOCATABLE_SHARED, _SHT_COMPAT = 0x70000000, 0x7000000A, 0x70000086
_HAS_KERNEL_FLAG = re.compile(b"[%s]" % re.escape(bytes(other for other in range(256) if other & 0x10)))
_SYMBOL_START = struct.Struct("<IBxH")  # name, info, section
_SECTION_PLACE = struct.Struct("<I20xQQ4xI")  # name, offset, size, and the code section that it is for
_NOTE_OF_VERSIONS = 1000
_RESERVED_SHARED_BYTES = 1024
_REGISTERS_OF_AN_ASSERT = 24
_FIRST_TOOLKIT_WITH_SPILL_MARKS = 126  # 12.4 has none


class Cubin:
    def __init__(self, data: memoryview) -> None:
        self.elf = elf = Elf(data)
        if elf.machine != elves.EM_CUDA:
            raise BinaryError("a fatbin entry is not a cubin")
        if elf.abi_version not in (7, 8):
            raise BinaryError(f"unknown cubin ABI version {elf.abi_version}")
        self.sm = elf.flags & 0xFF if elf.abi_version == 7 else elf.flags >> 8 & 0xFF
        self.linked = elf.type != elves.ET_REL
        tables = elf.of_type(elves.SHT_SYMTAB)
        if not tables:
            raise BinaryError("corrupt cubin: it has no symbol table")
        self._symbols = bytes(elf.body(tables[0]))
        self._strings = bytes(elf.body(elf.section(tables[0].link)))

    @property
    def arch(self) -> str:
        """A bare cubin records the suffix `a`. Only a fatbin records `f`."""
        if self.elf.abi_version == 7:
            specific = bool(self.elf.flags & 0x800)
        else:
            specific = any(
                nv_info.is_arch_specific(self.elf.body(it)) for it in self.elf.of_type(_SHT_COMPAT)
            )
        return f"sm_{self.sm}{'a' if specific else ''}"

    @property
    def producer(self) -> str | None:
        """The toolkit that made it, which need not be the one on PATH."""
        for section in self.elf.of_type(elves.SHT_NOTE):
            if match := re.search(rb"release [\d.]+, V([\d.]+)", self.elf.body(section)):
                return f"CUDA {match[1].decode()}"
        version = self.elf.version
        return f"CUDA {version // 10}.{version % 10}" if version >= 80 else None

    @property
    def virtual_sm(self) -> int:
        """The architecture of the PTX that it was compiled from, by which CUB chooses its tuning."""
        for _, kind, note in self.elf.notes():
            if kind == _NOTE_OF_VERSIONS and len(note) >= 4:
                return int(struct.unpack_from("<H", note, 2)[0])
        return self.elf.flags >> 16 & 0xFF if self.elf.abi_version == 7 else self.sm

    def kernels(self, arch: str, fingerprints: bool = False) -> list[Kernel]:
        functions, records, shared = self._resource_sections()
        registers, frames, stacks = nv_info.function_attributes(functions)
        marks_spills = self.elf.abi_version >= 8 or self.elf.version >= _FIRST_TOOLKIT_WITH_SPILL_MARKS
        places, has_asserts = self._places(), fingerprints and b"__assertfail" in self._strings
        kernels = []
        for index, symbol, text in self._kernel_symbols():
            if text not in records:
                raise BinaryError(f"corrupt cubin: {symbol[:80]} has no attributes")
            frame = frames.get(index, 0)
            stack = stacks.get(index, frame)
            spills = 0 if marks_spills or not frame else None
            kernel = Kernel(
                kernel_name(symbol),
                symbol,
                arch,
                registers.get(index) or self._registers_in_header(text),
                shared.get(text, 0),
                None if stack == nv_info.UNBOUNDED else stack,
                None,
                spills,
                spills,
            )
            kernel.linked = self.linked
            if marks := nv_info.apply_attributes(records[text], kernel):
                kernel.spill_store_bytes, kernel.spill_load_bytes = sass.spill_bytes(
                    marks, self._code(text), self.sm
                )
            if text in places:
                kernel.source, kernel.line = places[text]
            if fingerprints:
                kernel.fingerprint = zlib.crc32(self._code(text))
                may_assert = has_asserts and self.linked and kernel.registers <= _REGISTERS_OF_AN_ASSERT
                kernel.is_stub = is_nvidia_stub(self._code(text), self.sm, may_assert)
            kernels.append(kernel)
        return kernels

    def with_bodies_skipped(self) -> bytes:
        """A copy in which each kernel exits at once, but asks the GPU for the same resources."""
        copy = bytearray(self.elf.data)
        instruction = sass.exit_instruction(self.sm)
        for _, symbol, text in self._kernel_symbols():
            section = self.elf.section(text)
            if len(self.elf.body(section)) < len(instruction):
                raise BinaryError(f"corrupt cubin: {symbol[:80]} has no code")
            copy[section.offset : section.offset + len(instruction)] = instruction
        return bytes(copy)

    def _kernel_symbols(self) -> list[tuple[int, str, int]]:
        """The symbol index, symbol and code section of each kernel that is defined here."""
        symbols, found = self._symbols, []
        for flagged in _HAS_KERNEL_FLAG.finditer(symbols[5 :: SYMBOL.size]):
            index = flagged.start()
            name, info, section = _SYMBOL_START.unpack_from(symbols, index * SYMBOL.size)
            if info & 0xF == 2 and section:
                section = self._section_of(index) if section == elves.SHN_XINDEX else section
                found.append((index, string_at(self._strings, name), section))
        return found

    def _section_of(self, symbol_index: int) -> int:
        section: int = SYMBOL.unpack_from(self._symbols, symbol_index * SYMBOL.size)[3]
        if section == elves.SHN_XINDEX:
            for table in self.elf.of_type(elves.SHT_SYMTAB_SHNDX):
                return int(struct.unpack_from("<I", self.elf.body(table), 4 * symbol_index)[0])
        return section

    def _resource_sections(self) -> tuple[memoryview, dict[int, memoryview], dict[int, int]]:
        """The functions' attributes; and, by code section, each kernel's attributes and shared bytes."""
        elf = self.elf
        data, table, names = elf.data, elf.table, elf.section_names()
        attributes, shared = {}, {}
        for index in elf.indexes_of(_SHT_INFO):
            _, offset, size, text = _SECTION_PLACE.unpack_from(table, index * SECTION.size)
            attributes[text] = body = data[offset : offset + size]
            if len(body) < size:
                raise BinaryError("truncated: a cubin's attributes lie beyond its end")
        for index in elf.indexes_of(elves.SHT_NOBITS) + elf.indexes_of(_SHT_RELOCATABLE_SHARED):
            name, _, size, text = _SECTION_PLACE.unpack_from(table, index * SECTION.size)
            if text and names[name : name + 11] == b".nv.shared.":
                shared[text] = size
        # From sm_90 the section includes the 1 KiB that the driver reserves for each block.
        if shared and self.sm >= 90 and self.linked and b".nv.reservedSmem" in self._strings:
            shared = {text: max(size - _RESERVED_SHARED_BYTES, 0) for text, size in shared.items()}
        return attributes.pop(0, data[:0]), attributes, shared

    def _registers_in_header(self, text: int) -> int:
        """Old toolkits keep the count only in the top byte of the code section's info field."""
        if registers := self.elf.section(text).info >> 24:
            return registers
        raise BinaryError("corrupt cubin: a kernel has no register count")

    def _code(self, text: int) -> memoryview:
        return self.elf.body(self.elf.section(text))

    def _places(self) -> dict[int, tuple[str, int]]:
        """File and line by code section, for a cubin built with -lineinfo or -G."""
        # Debug sections come first, which spares a look at thousands of long names.
        names = self.elf.section_names()
        offsets = self.elf.table.cast("I")[::16][:32].tolist()
        if not any(names[offset : offset + 12] == b".debug_line\0" for offset in offsets):
            return {}
        from collectors.binaries.line_table import relocated_places

        return {
            self._section_of(symbol): place
            for symbol, place in relocated_places(self.elf).items()
            if SYMBOL.unpack_from(self._symbols, symbol * SYMBOL.size)[4] == 0  # not a callee within it
        }
