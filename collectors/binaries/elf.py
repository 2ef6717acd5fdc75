"""The little of 64-bit ELF that hosts, cubins and AMD code objects share."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from collectors.binaries.limits import MAX_SYMBOL_BYTES, window
from collectors.errors import BinaryError

MAGIC = b"\x7fELF"
ET_REL = 1
EM_CUDA, EM_AMDGPU = 190, 224
SHT_SYMTAB, SHT_RELA, SHT_NOTE, SHT_NOBITS, SHT_DYNSYM, SHT_SYMTAB_SHNDX = 2, 4, 7, 8, 11, 18
SHF_COMPRESSED = 0x800
SHN_XINDEX = 0xFFFF

_HEADER = struct.Struct("<4sBBBBB7xHHIQQQIHHHHHH")
_SEGMENT = struct.Struct("<II8xQ16xQ8x")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")  # name, info, other, section, value, size


class Section(NamedTuple):
    name_offset: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Symbol(NamedTuple):
    name: str
    is_function: bool
    value: int
    size: int
    number: int


class Segment(NamedTuple):
    type: int
    flags: int
    address: int
    size: int


def is_supported(data: memoryview) -> bool:
    """Whether it is 64-bit and little-endian, as all CUDA and HIP code is."""
    return data[4:6] == b"\x02\x01"


class Elf:
    abi_version: int
    type: int
    machine: int
    version: int
    flags: int

    def __init__(self, data: memoryview) -> None:
        header = _HEADER.unpack(window(data, 0, _HEADER.size, "the ELF header"))
        if header[0] != MAGIC or not is_supported(data):
            raise BinaryError("not a 64-bit little-endian ELF image")
        self.data = data
        self.abi_version, self.type, self.machine, self.version = header[5:9]
        table_offset, self.flags = header[11:13]
        entry_size, count, names_index = header[16:19]
        if not table_offset or entry_size != SECTION.size:
            raise BinaryError("the ELF section table is missing or corrupt")
        first = Section(*SECTION.unpack(window(data, table_offset, SECTION.size, "the ELF section table")))
        # Counts that do not fit the header's 16 bits are kept in the first section.
        self.count: int = count or first.size
        self._names_index = first.link if names_index == SHN_XINDEX else names_index
        self.table = window(data, table_offset, self.count * SECTION.size, "the ELF section table")
        self._tables_end: int = max(table_offset + len(self.table), header[10] + header[14] * header[15])
        self._type_low_bytes = bytes(self.table)[4 :: SECTION.size]

    def length(self) -> int:
        """Where the image ends, for one that is followed by other data."""
        bodies = (Section(*fields) for fields in SECTION.iter_unpack(self.table))
        ends = [body.offset + body.size for body in bodies if body.type != SHT_NOBITS]
        return max(self._tables_end, *ends, 0)

    def section(self, index: int) -> Section:
        if index >= self.count:
            raise BinaryError(f"corrupt ELF: section {index} of {self.count} is asked for")
        return Section(*SECTION.unpack_from(self.table, index * SECTION.size))

    def body(self, section: Section) -> memoryview:
        if section.type == SHT_NOBITS:
            return self.data[:0]
        return window(self.data, section.offset, section.size, "an ELF section")

    def indexes_of(self, kind: int) -> list[int]:
        """A large library has 300,000 sections, so they are first sifted, in C, by one byte of their type."""
        types = self.table.cast("I")[1::16]
        indexes, index = [], -1
        while (index := self._type_low_bytes.find(kind & 0xFF, index + 1)) >= 0:
            if types[index] == kind:
                indexes.append(index)
        return indexes

    def of_type(self, kind: int) -> list[Section]:
        return [self.section(index) for index in self.indexes_of(kind)]

    def section_names(self) -> memoryview:
        return self.body(self.section(self._names_index))

    def named_sections(self) -> Iterator[tuple[str, Section]]:
        names = bytes(self.section_names())
        for fields in SECTION.iter_unpack(self.table):
            yield string_at(names, fields[0]), Section(*fields)

    def symbols(self, table: Section) -> Iterator[Symbol]:
        """Those of a symbol table that this file defines."""
        names = bytes(self.body(self.section(table.link)))
        for number, (name, info, _, section, value, size) in enumerate(SYMBOL.iter_unpack(self.body(table))):
            if section:
                yield Symbol(string_at(names, name), info & 0xF == 2, value, size, number)

    def segments(self) -> list[Segment]:
        header = _HEADER.unpack(self.data[: _HEADER.size])
        table = window(self.data, header[10], header[15] * _SEGMENT.size, "the ELF program headers")
        return [Segment(*fields) for fields in _SEGMENT.iter_unpack(table)]

    def notes(self) -> Iterator[tuple[bytes, int, memoryview]]:
        """The owner, type and content of each note."""
        for section in self.of_type(SHT_NOTE):
            body, position = self.body(section), 0
            while position + 12 <= len(body):
                owner_size, size, kind = struct.unpack_from("<III", body, position)
                owner = bytes(window(body, position + 12, owner_size, "an ELF note")).rstrip(b"\0")
                position += 12 + (owner_size + 3) // 4 * 4
                yield owner, kind, window(body, position, size, "an ELF note")
                position += (size + 3) // 4 * 4


def string_at(table: bytes, offset: int) -> str:
    end = table.find(0, offset, offset + MAX_SYMBOL_BYTES)
    if end < 0:
        raise BinaryError("corrupt ELF: a name has no end")
    return table[offset:end].decode(errors="replace")
