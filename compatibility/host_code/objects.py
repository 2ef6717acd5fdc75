"""What a build's host files say of the units in them, and of code of which we have no dump."""

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.binaries import archive
from collectors.binaries import elf as elves
from collectors.binaries.containers import READ_FAULTS
from collectors.binaries.elf import SYMBOL, Elf, Section, string_at
from collectors.launches.host_code import bitcode
from compatibility.host_code.values import Record, Value

_FILE, _OBJECT, _FUNCTION = 4, 1, 2
_LOCAL, _GLOBAL = 0, 1
_WRITABLE = 1
_MAX_TABLE_BYTES = 32 << 20
_TAG = re.compile(r"(?:.*/)?(.+)\.cudafe1\.cpp")

Data = dict[str, tuple[Value, bool]]  # each small static's content, and whether it is read-only


class HostFile(NamedTuple):
    is_object: bool
    units: dict[str, Data]  # by nvcc's tag, in the order of the link
    modules: list[bytes]  # clang's bitcode, likewise
    defined: set[str]  # functions, other than inline ones
    used: set[str]
    in_tables: set[str]
    constants: dict[str, Value]  # such as a class's static constexpr members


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
        elf.type == elves.ET_REL, {}, list(bitcode.split_modules(embedded)), set(), set(), set(), {}
    )
    for table in (elf.of_type(elves.SHT_SYMTAB) or elf.of_type(elves.SHT_DYNSYM))[:1]:
        strings, data = bytes(elf.body(elf.section(table.link))), None
        tables = _Tables(elf, named, elf.body(table))
        for name, info, _, section, address, size in SYMBOL.iter_unpack(elf.body(table)):
            kind, binding = info & 0xF, info >> 4
            if kind == _FUNCTION and section and tables.hold(section, address):
                found.in_tables.add(string_at(strings, name))
            if kind == _FILE:
                tag = _TAG.match(string_at(strings, name))
                data = found.units.setdefault(tag[1], {}) if tag else None
            elif binding != _LOCAL and not section:
                found.used.add(string_at(strings, name).partition("@")[0])
            elif binding == _GLOBAL and kind == _FUNCTION:
                found.defined.add(string_at(strings, name))
            elif data is not None and (kind, binding) == (_OBJECT, _LOCAL) and section < 0xFF00:
                content = _content(elf, string_at(strings, name), section, address, size)
                data |= {
                    it: own for it, own in content.items() if own[1] or not tables.hold(section, address)
                }
            elif kind == _OBJECT and section < 0xFF00 and size <= 12 and strings.startswith(b"_Z", name):
                content = _content(elf, string_at(strings, name), section, address, size)
                found.constants.update(
                    {it: value for it, (value, is_read_only) in content.items() if is_read_only}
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


def _content(elf: Elf, symbol: str, index: int, address: int, size: int) -> Data:
    """gcc's dump has no initial values. One of 12 bytes may be a dim3."""
    section = elf.section(index)
    body, is_read_only = elf.body(section)[address - section.address :][:size], not section.flags & _WRITABLE
    # Eight writable bytes may be a pointer that the linker has yet to fill in.
    if len(body) != size or size not in ((1, 4, 8, 12) if is_read_only else (1, 4, 12)):
        return {}
    if size == 12:
        return {
            symbol: (
                Record(dict(zip([("x",), ("y",), ("z",)], struct.unpack("<3I", body), strict=True))),
                is_read_only,
            )
        }
    return {symbol: (int.from_bytes(body, "little"), is_read_only)}
