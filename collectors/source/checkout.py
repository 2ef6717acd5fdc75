"""Find where a checkout declares a kernel or a device function."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from collectors.grouping import group_by
from collectors.paths import files_under
from collectors.source.declarations import Declaration, read_declaration
from collectors.source.file import SourceFile
from collectors.source.macros import Macro
from collectors.source.templates import split_name

SUFFIXES = (
    *(".cu", ".hip", ".c", ".cc", ".cpp", ".cxx"),
    *(".cuh", ".h", ".hh", ".hpp", ".hxx", ".inl", ".inc", ".tpp", ".ipp", ".tcc"),
)
_DEFINE = re.compile(r"^\ufeff?[ \t]*#[ \t]*define[ \t]+(\w+)", re.MULTILINE)


class Sources:
    """Paths are relative to `top`. A link out of it is not followed, since an edit would write there."""

    def __init__(self, top: Path, project: Path = Path()) -> None:
        self._top, self._project = top.resolve(), project
        self._files: dict[str, SourceFile] = {}
        self._declarations: dict[str, list[Declaration]] = {}

    def file(self, path: str) -> SourceFile | None:
        real = Path(os.path.realpath(self._top / path))
        if not real.is_relative_to(self._top) or not real.is_file():
            return None
        path = str(real.relative_to(self._top))
        if path not in self._files:
            self._files[path] = SourceFile(path, real.read_bytes())
        return self._files[path]

    def __getitem__(self, path: str) -> SourceFile:
        """A file in which something was found."""
        return self._files[path]

    def mentioning(self, word: str) -> list[SourceFile]:
        return [it for it in self._all if word in it.text]

    def macros(self, name: str) -> Sequence[Macro]:
        return [it for file in self._definers.get(name, ()) for it in file.macros if it.name == name]

    def definitions(self, name: str) -> list[Declaration]:
        """Of the device code that may be meant by a demangled name. The project's own folder comes first."""
        scope, base, arguments = split_name(name)
        found = [it for it in self._named(base) if it.body is not None and it.space_end is not None]
        found = [it for it in found if (it.template is not None) == bool(arguments)]
        found = [it for it in found if Path(it.path).is_relative_to(self._project)] or found
        # A macro may open a namespace out of our sight.
        return [it for it in found if it.scope == scope] or [it for it in found if set(it.scope) < set(scope)]

    def definition(self, name: str, path: str | None, line: int | None) -> Declaration | None:
        """Of the kernel that a binary places there."""
        if not path or not line:
            return _sole(self.definitions(name))
        if not (file := self.file(path)):
            return None
        for it in file.declarations(split_name(name).base, self.macros):
            if it.body is not None and file.line_of(it.start) <= line <= file.line_of(it.end):
                return it
        span = file.span_of(line)
        used = [it.text for it in file.tokens if it.start in span and it.is_name]
        in_macros = [it for word in used for macro in self.macros(word) for it in self._kernels_in(macro)]
        return _sole(in_macros or [it for it in self.definitions(name) if it.path == file.path])

    def prototypes(self, definition: Declaration) -> list[Declaration]:
        """Those that the definition's file can see, and whose attributes it therefore inherits."""
        if definition.macro or definition.template == ():
            return []

        def shape(it: Declaration) -> tuple[tuple[str, ...], int | None, int]:
            return it.scope, None if it.template is None else len(it.template), len(it.parameters)

        files = [it for it in self._visible_from(definition.path) if definition.name in it.text]
        named = (it for file in files for it in file.declarations(definition.name, self.macros))
        alike = [it for it in named if shape(it) == shape(definition)]
        is_overloaded = any(it.body is not None and it != definition for it in alike)
        prototypes = [it for it in alike if it.body is None]
        exact = [it for it in prototypes if it.parameters == definition.parameters]
        return exact if exact or is_overloaded or len(prototypes) > 1 else prototypes

    @cached_property
    def _all(self) -> list[SourceFile]:
        files = (self.file(path) for path in files_under(self._top) if path.endswith(SUFFIXES))
        return list(dict.fromkeys(filter(None, files)))

    @cached_property
    def _by_last_name(self) -> dict[str, list[SourceFile]]:
        return group_by(self._all, lambda it: it.path.rpartition("/")[2])

    @cached_property
    def _definers(self) -> dict[str, list[SourceFile]]:
        definers: dict[str, list[SourceFile]] = {}
        for file in self._all:
            for name in set(_DEFINE.findall(file.text)):
                definers.setdefault(name, []).append(file)
        return definers

    def _named(self, name: str) -> list[Declaration]:
        if name not in self._declarations:
            files = self.mentioning(name)
            self._declarations[name] = [it for file in files for it in file.declarations(name, self.macros)]
        return self._declarations[name]

    def _kernels_in(self, macro: Macro) -> Iterator[Declaration]:
        body = macro.body
        for start in (index for index, it in enumerate(body) if it.text == "__global__"):
            names = (n for n in range(start, len(body)) if body[n].is_name and body[n].text[:2] != "__")
            found = (read_declaration(macro.path, body, n, (), self.macros) for n in names)
            if declaration := next(filter(None, found), None):
                yield declaration._replace(macro=macro)

    def _visible_from(self, path: str) -> list[SourceFile]:
        """Headers are matched by their last name, since the build's include folders are not known."""
        visible = [self[path]]
        for file in visible:
            found = (it for name in sorted(file.included_names) for it in self._by_last_name.get(name, ()))
            visible += [it for it in found if it not in visible]
        return visible


def _sole(declarations: list[Declaration]) -> Declaration | None:
    return declarations[0] if len(declarations) == 1 else None
