"""What a build's host files say of the units in them, and of code of which we have no dump."""

import mmap
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.binaries import archive
from collectors.binaries import elf as elves
from collectors.binaries.containers import READ_FAULTS
from collectors.binaries.elf import SYMBOL, Elf, Section, string_at
from collectors.launches.host_code import bitcode
from collectors.launches.host_code.ir import Initial
from collectors.launches.host_code.terms import unknown
from collectors.launches.host_code.values import ZEROS, Record

_FILE, _OBJECT, _FUNCTION = 4, 1, 2
_LOCAL, _GLOBAL = 0, 1
_WRITABLE = 1
_MAX_TABLE_BYTES = 32 << 20
_SHT_NOBITS = 8

Data = dict[str, Initial | None]  # each variable, with its first value where that can be read


class HostFile(NamedTuple):
    is_object: bool
    units: list[tuple[str, Data]]  # each source's name and statics, in the order of the link
    modules: list[bytes]  # clang's bitcode, likewise
    defined: set[str]  # functions, other than inline ones
    used: set[str]
    in_tables: set[str]
    globals: Data
    functions: set[str]  # all of them


def read_host_files(path: Path) -> Iterator[HostFile]:
    """One for an object, library or program, and one for each member of an archive."""
    try:
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        is_archive = data[:8] == archive.AR_MAGIC
        for image in (member for _, member in archive.ar_members(data)) if is_archive else [data]:
            if image[:4] == elves.MAGIC and (elf := Elf(image)).machine not in (
                elves.EM_CUDA,
                elves.EM_AMDGPU,
            ):
                yield _read(elf)
    except (*READ_FAULTS, ValueError):
        return  # the scan reports a file that is damaged


def _read(elf: Elf) -> HostFile:
    named = list(elf.named_sections())
    sections = dict(named)
    embedded = bytes(elf.body(sections[bitcode.SECTION])) if bitcode.SECTION in sections else b""
    found = HostFile(
        elf.type == elves.ET_REL, [], list(bitcode.split_modules(embedded)), set(), set(), set(), {}, set()
    )
    for table in (elf.of_type(elves.SHT_SYMTAB) or elf.of_type(elves.SHT_DYNSYM))[:1]:
        strings = bytes(elf.body(elf.section(table.link)))
        tables = _Tables(elf, named, elf.body(table))
        for name, info, _, section, address, size in SYMBOL.iter_unpack(elf.body(table)):
            kind, binding, symbol = info & 0xF, info >> 4, string_at(strings, name)
            if kind == _FILE:
                found.units.append((symbol.rpartition("/")[2].removesuffix(".cudafe1.cpp"), {}))
            elif binding != _LOCAL and not section:
                found.used.add(symbol.partition("@")[0])
            elif kind == _FUNCTION:
                found.functions.add(symbol)
                found.defined.update([symbol] * (binding == _GLOBAL))
                found.in_tables.update([symbol] * tables.hold(section, address))
            elif kind == _OBJECT and section < 0xFF00 and (binding != _LOCAL or found.units):
                content = _content(elf, section, address, size)
                is_steady = content and (content.is_read_only or not tables.hold(section, address))
                (found.units[-1][1] if binding == _LOCAL else found.globals)[symbol] = (
                    content if is_steady else None
                )
    return found


class _Tables:
    """The addresses that a file keeps as data, such as in a table of options or of virtual methods."""

    def __init__(self, elf: Elf, sections: list[tuple[str, Section]], symbols: memoryview) -> None:
        self._is_linked = elf.type != elves.ET_REL
        self._places: set[tuple[int, int]] = set()
        self._words: set[int] = set()
        for name, section in sections:
            body = elf.body(section)
            if self._is_linked and name in (".data", ".data.rel.ro", ".rela.dyn"):
                self._words.update(body[: min(len(body) // 8 * 8, _MAX_TABLE_BYTES)].cast("Q"))
            elif not self._is_linked and name.startswith((".rela.data", ".rela.rodata")):
                for _, _, symbol, addend in struct.iter_unpack("<QIIq", body):
                    _, _, _, index, value, _ = SYMBOL.unpack_from(symbols, symbol * SYMBOL.size)
                    self._places.add((index, value + addend))

    def hold(self, section: int, address: int) -> bool:
        return address in self._words if self._is_linked else (section, address) in self._places


def _content(elf: Elf, index: int, address: int, size: int) -> Initial | None:
    """gcc's dump has no initial values, and an object file has no types. Twelve bytes may be a dim3."""
    section = elf.section(index)
    if section.type == _SHT_NOBITS:
        return Initial(0 if size in (1, 4, 8) else ZEROS, False)
    body, is_read_only = elf.body(section)[address - section.address :][:size], not section.flags & _WRITABLE
    if len(body) != size or size not in (1, 4, 8, 12):
        return None
    if size == 12:
        return Initial(
            Record(dict(zip("xyz", struct.unpack("<3I", body), strict=True)), unknown()), is_read_only
        )
    number = int.from_bytes(body, "little")
    # Eight bytes may be a pointer, which the linker has filled in or has yet to.
    is_pointer = (
        size == 8
        and not is_read_only
        and (not number or elf.type != elves.ET_REL)
        and _is_address(elf, number)
    )
    return None if is_pointer else Initial(number, is_read_only)


def _is_address(elf: Elf, number: int) -> bool:
    return not number or any(
        it.address <= number < it.address + it.size for _, it in elf.named_sections() if it.address
    )
