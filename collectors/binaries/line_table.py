"""Find the file and line of kernels and instructions in a DWARF line table, versions 2 to 5.

A place is a convenience, so a table that cannot be read gives none, and no error.
"""

import posixpath
import re
import struct
from bisect import bisect_right
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from collectors.binaries import elf as elves
from collectors.binaries.elf import SYMBOL, Elf, Section, string_at
from collectors.errors import BinaryError

Place = tuple[str, int]
# Address, file number and line. Then, for code that ptxas has inlined, the number of the row that calls it,
# counted from 1 in its sequence, and where its function's name lies in .debug_str.
_Row = tuple[int, int, int, int, int]

_UNREADABLE = (BinaryError, struct.error, LookupError, ValueError, ZeroDivisionError)
_FIXED_FORMS = {0x0B: 1, 0x05: 2, 0x06: 4, 0x07: 8, 0x1E: 16}
_FORM_STRING, _FORM_UDATA, _FORM_LINE_STRP = 0x08, 0x0F, 0x1F
_CONTENT_PATH, _CONTENT_DIRECTORY = 1, 2
_INLINED_CALL = 0x90  # NVIDIA's own extended opcode
_ESCAPE = re.compile(rb'\\(?:([0-3][0-7]{2})|([\\"]))')


class Frame(NamedTuple):
    source: str
    line: int
    function: str  # the symbol of an inlined function; empty for the function that holds the code


def relocated_places(elf: Elf) -> dict[int, Place]:
    """By symbol index. In a cubin, a relocation ties the start of each sequence to its function."""
    places = {}
    try:
        for symbol, _, unit, start in _sequences(elf, dict(elf.named_sections())):
            if row := _opening_row(unit.rows(start, one_sequence=True)):
                places[symbol] = (_unescaped(unit.files[row[1]]), row[2])
    except _UNREADABLE:
        return {}
    return places


def _opening_row(rows: Iterator[_Row]) -> _Row | None:
    """The function's head, or else the first of its own lines."""
    first, second = next(rows, None), next(rows, None)
    if not first or first != second:
        return first
    # Where it begins with an inlined call, ptxas gives the callee's line twice, and the head's not at all.
    own = [row for row in rows if row[2] and not row[3]]
    if not own or own[-1][1] == first[1]:
        return first
    return min((row for row in own if row[1] == own[-1][1]), key=lambda row: row[2])


def inlined_frames(elf: Elf, symbols: Collection[int]) -> dict[int, dict[int, tuple[Frame, ...]]]:
    """Return, by symbol index and then by offset in a cubin's code section, the frames that begin there.

    The innermost frame comes first. This is what `nvdisasm -gi` prints, which would take a second run of it.
    """
    sections = dict(elf.named_sections())
    found: dict[int, dict[int, tuple[Frame, ...]]] = {}
    try:
        names = bytes(elf.body(sections[".debug_str"])) if ".debug_str" in sections else b""
        table = elf.body(elf.of_type(elves.SHT_SYMTAB)[0])
        first_names = _first_names(_units(elf, sections), names)
        for symbol, addend, unit, start in _sequences(elf, sections):
            if symbol not in symbols:
                continue
            first = SYMBOL.unpack_from(table, symbol * SYMBOL.size)[4] + addend
            stacks: list[tuple[Frame, ...]] = [()]
            for address, file, line, caller, name in unit.rows(start, one_sequence=True):
                function = _name_at(names, first_names[unit.start] + name) if caller else ""
                stacks.append((Frame(_unescaped(unit.files[file]), line, function), *stacks[caller]))
                found.setdefault(symbol, {})[first + address] = stacks[-1]
    except _UNREADABLE:
        return {}
    return found


def _first_names(units: list["_Unit"], names: bytes) -> dict[int, int]:
    """Return where each unit's names begin. nvlink lays them end to end, and leaves the units' offsets as they were."""
    firsts = {unit.start: 0 for unit in units[:1]}
    for unit, following in pairwise(units):
        last = max((row[4] for row in unit.rows(unit.program) if row[3]), default=None)
        first = firsts[unit.start]
        firsts[following.start] = first if last is None else names.find(0, first + last) + 1
    return firsts


def _name_at(names: bytes, offset: int) -> str:
    is_start = offset < len(names) and (not offset or not names[offset - 1])
    return string_at(names, offset) if is_start else "an inlined function"


def _sequences(elf: Elf, sections: dict[str, Section]) -> Iterator[tuple[int, int, "_Unit", int]]:
    """Yield the symbol index, addend, unit and first opcode of each sequence of a cubin."""
    units = _units(elf, sections)
    starts = [unit.start for unit in units]
    for name in (".rel.debug_line", ".rela.debug_line"):
        if name not in sections:
            continue
        layout = "<QIIq" if sections[name].type == elves.SHT_RELA else "<QII"
        for offset, _, symbol, *addend in struct.iter_unpack(layout, elf.body(sections[name])):
            yield symbol, sum(addend), units[bisect_right(starts, offset) - 1], offset + 8


def addressed_places(elf: Elf, functions: dict[str, tuple[int, int]]) -> dict[str, Place]:
    """By symbol, for a linked code object, given each function's address and size."""
    places = {}
    try:
        units = _units(elf, dict(elf.named_sections()))
        rows = [(row[0], unit.files[row[1]], row[2]) for unit in units for row in unit.rows(unit.program)]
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
        address, file, line, caller, name = 0, 1, 1, 0, 0
        while cursor.position < self.end:
            opcode = cursor.fixed(1)
            if opcode >= self._opcode_base:
                steps, lines = divmod(opcode - self._opcode_base, self._line_range)
                address, line = address + steps * self._step, line + self._line_base + lines
                yield address, file, line, caller, name
            elif opcode == 0:
                end = cursor.leb128() + cursor.position
                extended = cursor.fixed(1)
                if extended == 1 and one_sequence:
                    return
                if extended == 1:  # end of sequence
                    address, file, line = 0, 1, 1
                elif extended == 2:
                    address = cursor.fixed(8)
                elif extended == _INLINED_CALL:
                    caller, name = cursor.leb128(), cursor.leb128()
                cursor.position = max(end, cursor.position)
            elif opcode == 1:
                yield address, file, line, caller, name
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
