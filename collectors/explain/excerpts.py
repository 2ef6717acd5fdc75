"""The source that a kernel is compiled from: its functions, and the constants, macros and types that they name.

Two commits' excerpts are enough to tell what changed for the kernel, with no git at hand.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path

from collectors.explain.model import MAX_COLUMNS, MAX_EXCERPT_LINES, MAX_NAMES, Excerpt, Line, Place
from collectors.grouping import group_by
from collectors.identity.names import bare_name
from collectors.paths import files_under
from collectors.source.checkout import SUFFIXES, Sources
from collectors.source.file import SourceFile
from collectors.source.items import Item, items_in

_INCLUDE = re.compile(r"""^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">]""", re.MULTILINE)
_UNITS = (".cu", ".hip", ".cpp", ".cc", ".cxx", ".c")
_MAX_FILES = 200
_MAX_DEPTH = 4  # of a constant that is defined by a constant


_Part = tuple[SourceFile, Item]


class Excerpts:
    def __init__(self, top: Path, is_project: bool) -> None:
        """A folder that is no project may be someone's whole home, so it is not searched for headers."""
        self._top, self._is_project, self._sources = top, is_project, Sources(top)
        self._items: dict[str, list[Item]] = {}

    def file(self, path: str) -> SourceFile | None:
        """A line table can name any file. Only those inside the checkout are read, and none of git's own."""
        try:
            file = self._sources.file(path)
        except (OSError, ValueError):
            return None
        return file if file and ".git" not in file.path.split("/") else None

    def of(self, kernel: str, lines: Sequence[Line], peak: Sequence[Place]) -> tuple[list[Excerpt], bool]:
        """Return the excerpts, the most telling first, and whether those of the device code are whole."""
        lines = sorted(
            lines, key=lambda line: (bool(line.function), line.place not in peak, -line.live_registers)
        )
        centres: dict[_Part, int] = {}  # the line to keep, if not all of a part fits
        for line in lines:
            if file := self.file(line.source):
                items = (
                    item for item in self._items_in(file) if item.first_line <= line.line <= item.last_line
                )
                centres.setdefault(
                    (file, next(items, Item(line.line, line.line, (), frozenset()))), line.line
                )
        files = self._visible_from(list(dict.fromkeys(file for file, _ in centres)))
        device = dict.fromkeys([*centres, *self._definitions(list(centres), files)])
        callers = self._instantiations(kernel, files)
        excerpts: list[Excerpt] = []
        is_whole, shown = bool(lines and self.file(lines[0].source)), set[Place]()
        for part in dict.fromkeys([*device, *callers, *self._definitions(callers, files)]):
            excerpt, is_cut = _excerpt(
                part, centres.get(part, 0), MAX_EXCERPT_LINES - len(shown), part not in device
            )
            is_whole &= not (is_cut and part in device)
            if (places := {place for place, _ in excerpt.numbered()}) and shown.isdisjoint(places):
                excerpts.append(excerpt)
                shown |= places
        return excerpts, is_whole

    def _items_in(self, file: SourceFile) -> list[Item]:
        if file.path not in self._items:
            self._items[file.path] = items_in(file)
        return self._items[file.path]

    def _definitions(self, used: list[_Part], files: list[SourceFile]) -> Iterator[_Part]:
        known = {name for _, item in used for name in item.names}
        for _ in range(_MAX_DEPTH):
            words = {word for _, item in used for word in item.words} - known
            known |= words
            used = [
                (file, item)
                for file in (files if words else ())
                for item in self._items_in(file)
                if words.intersection(item.names) and "__global__" not in item.words
            ]
            yield from used

    def _instantiations(self, kernel: str, files: list[SourceFile]) -> list[_Part]:
        name = bare_name(kernel)
        parts = (
            (file, item)
            for file in files
            if "<" in kernel and name in file.text
            for item in self._items_in(file)
        )
        return [(file, item) for file, item in parts if name in item.words][: 2 * MAX_NAMES]

    def _visible_from(self, files: list[SourceFile]) -> list[SourceFile]:
        """Return these files and their headers, and files that include them and may define their macros."""
        headers = {posixpath.basename(file.path) for file in files if not file.path.endswith(_UNITS)}
        includers: list[SourceFile] = []
        for _ in range(2):
            others = (
                file for file in (self._project_files if headers else ()) if file not in files + includers
            )
            found = [file for file in others if file.included_names & headers][:MAX_NAMES]
            headers = {posixpath.basename(file.path) for file in found if not file.path.endswith(_UNITS)}
            includers += found
        for file in files:
            for name in _INCLUDE.findall(file.text) if len(files) < _MAX_FILES else ():
                files += [header for header in self._headers(name, file) if header not in files]
        return list(dict.fromkeys(files + includers))

    def _headers(self, name: str, includer: SourceFile) -> list[SourceFile]:
        """The build's include folders are not known, so any file whose path ends in the name may be meant."""
        if beside := self.file(posixpath.join(posixpath.dirname(includer.path), name)):
            return [beside]
        paths = (
            path
            for path in self._by_name.get(posixpath.basename(name), ())
            if f"/{path}".endswith(f"/{name}")
        )
        return list(dict.fromkeys(filter(None, map(self.file, paths))))

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        paths = files_under(self._top) if self._is_project else iter(())
        return group_by((path for path in paths if path.endswith(SUFFIXES)), posixpath.basename)

    @cached_property
    def _project_files(self) -> list[SourceFile]:
        return list(dict.fromkeys(filter(None, map(self.file, chain.from_iterable(self._by_name.values())))))


def _excerpt(part: _Part, centre: int, room: int, sets_arguments: bool) -> tuple[Excerpt, bool]:
    """Return as much around `centre` as there is room for, and whether that cut anything."""
    file, item = part
    first = max(item.first_line, min(centre - room // 2, item.last_line - room + 1))
    numbers = range(first, min(item.last_line + 1, first + room))
    text = _text(file, numbers)
    is_cut = len(numbers) <= item.last_line - item.first_line or any(len(line) > MAX_COLUMNS for line in text)
    names = tuple(name[:80] for name in item.names[: 4 * MAX_NAMES])
    return Excerpt(
        file.path, first, tuple(line[:MAX_COLUMNS] for line in text), names, sets_arguments
    ), is_cut


def _text(file: SourceFile, numbers: range) -> list[str]:
    lines = file.text.split("\n", numbers.stop)[numbers.start - 1 : numbers.stop - 1]
    readable = (line.encode(errors="surrogateescape").decode(errors="replace") for line in lines)
    return [line.replace("\0", "\ufffd").lstrip("\ufeff").expandtabs(4).rstrip() for line in readable]
