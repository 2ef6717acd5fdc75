"""Find each kernel's file and line in a DWARF line table, versions 2 to 5.

A place is a convenience, so a table that cannot be read gives none, and no error.
"""

import posixpath
import re
import struct
from bisect import bisect_right
from collections.abc import Iterator

from collectors.binaries import elf as elves
from collectors.binaries.elf import Elf, Section, string_at
from collectors.errors import BinaryError

Place = tuple[str, int]
_Row = tuple[int, int, int]  # address, file number, line

_UNREADABLE = (BinaryError, struct.error, LookupError, ValueError, ZeroDivisionError)
_FIXED_FORMS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}
_FORM_STRING, _FORM_UDATA, _FORM_LINE_STRP = 0x08, 0x0F, 0x1F
_CONTENT_PATH, _CONTENT_DIRECTORY = 1, 2
_ESCAPE = re.compile(rb'\\(?:([0-3][0-7]{2})|([\\"]))')


def relocated_places(elf: Elf) -> dict[int, Place]:
    """By symbol index. In a cubin, a relocation ties the start of each sequence to its function."""
    sections = dict(elf.named_sections())
    places = {}
    try:
        units = _units(elf, sections)
        starts = [unit.start for unit in units]
        for name in (".rel.debug_line", ".rela.debug_line"):
            if name not in sections:
                continue
            layout = "<QII8x" if sections[name].type == elves.SHT_RELA else "<QII"
            for offset, _, symbol in struct.iter_unpack(layout, elf.body(sections[name])):
                unit = units[bisect_right(starts, offset) - 1]
                if row := next(unit.rows(offset + 8, one_sequence=True), None):
                    places[symbol] = (_unescaped(unit.files[row[1]]), row[2])
    except _UNREADABLE:
        return {}
    return places


def addressed_places(elf: Elf, functions: dict[str, tuple[int, int]]) -> dict[str, Place]:
    """By symbol, for a linked code object, given each function's address and size."""
    places = {}
    try:
        units = _units(elf, dict(elf.named_sections()))
        rows = [(at, unit.files[file], line) for unit in units for at, file, line in unit.rows(unit.program)]
    except _UNREADABLE:
        return {}
    rows.sort(key=lambda row: row[0])
    addresses = [row[0] for row in rows]
    for symbol, (start, size) in functions.items():
        own = rows[bisect_right(addresses, start - 1) : bisect_right(addresses, start + size - 1)]
        if own := [row for row in own if row[2]]:
            # A kernel often begins with code inlined from a header, but it ends in its own file.
            places[symbol] = next((file, line) for _, file, line in own if file == own[-1][1])
    return places


def _unescaped(path: str) -> str:
    """ptxas copies a path as PTX spells it, with each byte outside ASCII in octal."""
    if "\\" not in path:
        return path
    return _ESCAPE.sub(lambda it: it[2] or bytes([int(it[1], 8)]), path.encode()).decode(errors="replace")


def _units(elf: Elf, sections: dict[str, Section]) -> list["_Unit"]:
    section = sections.get(".debug_line")
    if section is None or section.flags & elves.SHF_COMPRESSED:
        return []
    data = bytes(elf.body(section))
    strings = bytes(elf.body(sections[".debug_line_str"])) if ".debug_line_str" in sections else b""
    units: list[_Unit] = []
    position = 0
    while position + 4 < len(data):
        units.append(_Unit(data, position, strings))
        position = units[-1].end
    return units


class _Cursor:
    def __init__(self, data: bytes, position: int) -> None:
        self.data, self.position = data, position

    def fixed(self, size: int) -> int:
        self.position += size
        if self.position > len(self.data):
            raise ValueError("past the end")
        return int.from_bytes(self.data[self.position - size : self.position], "little")

    def leb128(self, signed: bool = False) -> int:
        value = 0
        for shift in range(0, 70, 7):
            byte = self.fixed(1)
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value - (1 << shift + 7) if signed and byte & 0x40 else value
        raise ValueError("number too long")

    def string(self) -> str:
        start, self.position = self.position, self.data.index(0, self.position) + 1
        return self.data[start : self.position - 1].decode(errors="replace")


class _Unit:
    """The line table of one translation unit."""

    def __init__(self, data: bytes, start: int, strings: bytes) -> None:
        cursor = _Cursor(data, start)
        self._data, self._strings, self.start = data, strings, start
        self.end = start + 4 + cursor.fixed(4)
        version = cursor.fixed(2)
        if not 2 <= version <= 5 or self.end > len(data):
            raise ValueError("unknown line table")
        cursor.position += 2 if version == 5 else 0
        self.program = cursor.fixed(4) + cursor.position
        self._step = cursor.fixed(1)
        cursor.position += 2 if version >= 4 else 1
        self._line_base = (cursor.fixed(1) ^ 0x80) - 0x80
        self._line_range, self._opcode_base = cursor.fixed(1), cursor.fixed(1)
        self._operands = [cursor.fixed(1) for _ in range(self._opcode_base - 1)]
        if version == 5:
            folders = [path for path, _ in self._entries(cursor)]
            folders = [posixpath.join(folders[0], folder) for folder in folders]
            files = list(self._entries(cursor))
        else:
            folders, files = ["", *iter(cursor.string, "")], [("", 0)]
            for path in iter(cursor.string, ""):
                folder, _time, _size = cursor.leb128(), cursor.leb128(), cursor.leb128()
                files.append((path, folder))
        self.files = [posixpath.normpath(posixpath.join(folders[folder], path)) for path, folder in files]

    def _entries(self, cursor: _Cursor) -> Iterator[tuple[str, int]]:
        layout = [(cursor.leb128(), cursor.leb128()) for _ in range(cursor.fixed(1))]
        for _ in range(cursor.leb128() if layout else 0):
            values = {content: self._value(cursor, form) for content, form in layout}
            yield str(values[_CONTENT_PATH]), int(values.get(_CONTENT_DIRECTORY, 0))

    def _value(self, cursor: _Cursor, form: int) -> int | str:
        if form == _FORM_STRING:
            return cursor.string()
        if form == _FORM_LINE_STRP:
            return string_at(self._strings, cursor.fixed(4))
        return cursor.leb128() if form == _FORM_UDATA else cursor.fixed(_FIXED_FORMS[form])

    def rows(self, position: int, one_sequence: bool = False) -> Iterator[_Row]:
        cursor = _Cursor(self._data, position)
        address, file, line = 0, 1, 1
        while cursor.position < self.end:
            opcode = cursor.fixed(1)
            if opcode >= self._opcode_base:
                steps, lines = divmod(opcode - self._opcode_base, self._line_range)
                address, line = address + steps * self._step, line + self._line_base + lines
                yield address, file, line
            elif opcode == 0:
                end = cursor.leb128() + cursor.position
                extended = cursor.fixed(1)
                if extended == 1 and one_sequence:
                    return
                if extended == 1:  # end of sequence
                    address, file, line = 0, 1, 1
                elif extended == 2:
                    address = cursor.fixed(8)
                cursor.position = max(end, cursor.position)
            elif opcode == 1:
                yield address, file, line
            elif opcode == 2:
                address += cursor.leb128() * self._step
            elif opcode == 3:
                line += cursor.leb128(signed=True)
            elif opcode == 4:
                file = cursor.leb128()
            elif opcode == 8:
                address += (255 - self._opcode_base) // self._line_range * self._step
            elif opcode == 9:
                address += cursor.fixed(2)
            else:
                for _ in range(self._operands[opcode - 1]):
                    cursor.leb128()
