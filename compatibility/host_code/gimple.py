"""One file of gcc's `-fdump-tree-ssa-lineno-asmname-uid-blocks`.

That pass comes before any optimisation, so it reads the same at every -O level, and wrappers are still functions.
"""

import mmap
import re
from functools import cache
from pathlib import Path

from compatibility.host_code.gimple_function import parse_function
from compatibility.host_code.ir import Function
from compatibility.host_code.symbols import base_variant, has_internal_linkage, is_library_code
from compatibility.host_code.values import Record, Value

_HEADER = re.compile(rb"\n;; Function [^\n]* \(\*?([\w.$]+), funcdef_no=")
_MANGLED = re.compile(rb"_Z[\w.$]*?(?=D\.\d)")
_CALLED = re.compile(rb"[\]=] ((?!_Z)\w+)D\.\d+ \(")
_REGISTERED = re.compile(rb'__cudaRegisterFunctionD[^\n]*?[ &]([\w.$]+)D\.\d+, (?:\[[^\n"]*?\] )*"([^"\n]+)"')
_INITIAL_FIELD = re.compile(rb"\.(\w+)D\.\d+=(\d+)(?:, |$)")


class GimpleUnit:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.artifacts: set[str] = set()
        self.data: dict[
            str, tuple[Value, bool]
        ] = {}  # from the object file: content, and whether it is read-only
        self.mentions: dict[str, set[str]] = {}
        self._extents: dict[str, tuple[int, int, int]] = {}
        self.is_changed = cache(self._is_changed)
        self.constant = cache(self._constant)
        with self._text() as text:
            headers = list(_HEADER.finditer(text))
            for header, end in zip(headers, [*(it.start() for it in headers[1:]), len(text)], strict=False):
                self._index(base_variant(header[1].decode()), text, header.end(), end)
            self.kernels = {it[1].decode(): it[2].decode() for it in _REGISTERED.finditer(text)}
            # nvcc names its temporary files for each compile, and gcc puts that name into the object.
            self.tag = self._tag(text)

    def function(self, symbol: str) -> Function:
        start, end, _ = self._extents[symbol]
        with self._text() as text:
            return parse_function(text[start:end].decode(errors="replace"))

    def lines(self, symbol: str) -> int:
        return self._extents[symbol][2]

    def is_private(self, symbol: str) -> bool:
        return has_internal_linkage(symbol)

    def _tag(self, text: mmap.mmap) -> str | None:
        end = text.find(b".cudafe1.stub.c:")
        return (
            re.split(rb"[/\[]", text[max(end - 300, 0) : end])[-1].decode(errors="replace")
            if end >= 0
            else None
        )

    def _index(self, symbol: str, text: mmap.mmap, start: int, end: int) -> None:
        if is_library_code(symbol) or symbol in self._extents:
            return
        body = text[max(text.find(b";;   basic block", start, end), start) : end]
        self._extents[symbol] = (start, end, body.count(b";\n"))
        names = {*_MANGLED.findall(body), *_CALLED.findall(body)}
        self.mentions[symbol] = {base_variant(name.decode()) for name in names}

    def _is_changed(self, symbol: str) -> bool:
        with self._text() as text:
            for use in re.finditer(re.escape(symbol.encode()) + rb"D\.\d+([^\n]*)", text):
                before = text[text.rfind(b"\n", 0, use.start()) + 1 : use.start()]
                is_statement = before.startswith(b"  [") and before[-1:] in b" &"
                if is_statement and (b"&" in before.rpartition(b" = ")[2] or re.search(rb" =[ {]", use[1])):
                    return True
        return False

    def _constant(self, symbol: str) -> Value | None:
        if symbol in self.data:
            content, is_read_only = self.data[symbol]
            is_steady = is_read_only or (self.is_private(symbol) and not self.is_changed(symbol))
            if is_steady and (not isinstance(content, Record) or self.may_be_dim3(symbol)):
                return content
        if not symbol.startswith("_ZZ"):
            return None
        # A function's own static is declared with its value.
        with self._text() as text:
            pattern = (
                rb"\n  static const [^\n=]* " + re.escape(symbol.encode()) + rb"D\.\d+ = \{([^\n{}]*)\};"
            )
            fields = _INITIAL_FIELD.findall(match[1]) if (match := re.search(pattern, text)) else []
        return Record({(name.decode(),): int(value) for name, value in fields}) if fields else None

    def may_be_dim3(self, symbol: str) -> bool:
        """Whether it has only dim3's fields, and its address goes only to what takes a dim3."""
        start, end, _ = self._extents.get("_ZN4dim3C2Ejjj", (0, 0, 0))
        with self._text() as text:
            for use in re.finditer(re.escape(symbol.encode()) + rb"D\.\d+(?:\.(\w+D\.\d+))?", text):
                before = text[text.rfind(b"\n", 0, use.start()) + 1 : use.start()]
                if use[1] and b"->" + use[1] + b" " not in text[start:end]:
                    return False
                if before.endswith(b"&") and b"dim3" not in before:
                    return False
        return True

    def _text(self) -> mmap.mmap:
        """Mapped for each use: a large project has more dumps than a process may keep open."""
        with self._path.open("rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
