"""One file of gcc's `-fdump-tree-ssa-lineno-asmname-uid-blocks`.

That pass comes before any optimisation, so it reads the same at every -O level, and wrappers are still functions.
"""

import bisect
import hashlib
import mmap
import re
import sys
from functools import cached_property
from pathlib import Path

import msgspec

from collectors.builds.host_dumps import ORIGINAL_SUFFIX
from collectors.grouping import group_by
from collectors.launches.host_code.gimple_function import parse_function
from collectors.launches.host_code.ir import Function, Initial
from collectors.launches.host_code.symbols import base_variant, has_internal_linkage, is_library_code
from collectors.launches.host_code.terms import unknown
from collectors.launches.host_code.text import split_list
from collectors.launches.host_code.values import Record, Step, Value

NVCC_TAG = re.compile(r"tmpxft_[0-9a-f]+_[0-9a-f]+-\d+_(.+)")

# D.150806 or iftmp.40_7, but not a field with no name, which other functions know by its number too.
_COUNTED = re.compile(rb"(\.(?:(?<=[^.>]D\.)\d+|\d+(?=_\d)))")
_HEADER = re.compile(rb"\n;; Function [^\n]* \(\*?([\w.$]+), funcdef_no=")
_NAMED = re.compile(rb"[ &(]([A-Za-z_][\w.$]*)D\.\d")
_DECLARED = re.compile(rb" ([A-Za-z_]\w*)D\.\d")
_REGISTERED = re.compile(rb'__cudaRegisterFunctionD[^\n]*?[ &]([\w.$]+)D\.\d+, (?:\[[^\n"]*?\] )*"([^"\n]+)"')
_POOLED = re.compile(rb" = \*\.(LC\d+)D")
_CONSTRUCTED = re.compile(rb"(\{[^{}\n]*\})")
_FILLED = re.compile(
    rb"((?:[\w.>*-]|\(D\))*D\.\d+)(?:\[\d+\])?(?:, | = (?:\*\([^()]*\) &)?(?:TARGET_EXPR <D\.\d+, )?)?$"
)
_TEMPORARY = re.compile(rb"<(D\.\d+), $")
_VERSION = re.compile(rb"(?:D\.\d+|_\d+(?:\(D\))?)(?=->)")
_DESIGNATED = re.compile(r"(?:\.(\w+)D\.\d+|\[(\d+)\])=(.*)")


class Index(msgspec.Struct):
    """All that is kept in memory of a dump."""

    extents: dict[str, tuple[int, int, int]]  # each function's start, end and statements
    mentions: dict[str, set[str]]
    kernels: dict[str, str]
    tag: str | None  # nvcc names its temporary files for each compile, and gcc puts that name into the object


def index_dump(path: Path) -> Index:
    with _mapped(path) as text:
        kernels = {it[1].decode(): it[2].decode() for it in _REGISTERED.finditer(text)}
        index = Index({}, {}, kernels, _tag(text))
        headers = [(it[1].decode(), it.start(), it.end()) for it in _HEADER.finditer(text)]
        for (symbol, _, start), (_, end, _) in zip(headers, [*headers[1:], ("", len(text), 0)], strict=False):
            if not is_library_code(symbol) and (symbol := base_variant(symbol)) not in index.extents:
                head, _, body = text[start:end].partition(b";;   basic block")
                index.extents[symbol] = (start, end, body.count(b";\n"))
                names = set(_NAMED.findall(body))
                names -= {it for it in _DECLARED.findall(head) if not it.startswith(b"_Z")}
                index.mentions[symbol] = {base_variant(name.decode()) for name in names}
    return index


class GimpleUnit:
    def __init__(self, path: Path, index: Index) -> None:
        self._path, self._extents = path, index.extents
        self.kernels, self.tag = index.kernels, index.tag
        self.source = NVCC_TAG.sub(r"\1", index.tag or "")
        # Most symbols are the same in every unit, and one copy of each will do.
        self.mentions = {
            sys.intern(symbol): set(map(sys.intern, it)) for symbol, it in index.mentions.items()
        }
        self.artifacts: set[str] = set()
        self.globals: dict[
            str, Initial | None
        ] = {}  # from the object file, since the dump has no initial values

    def function(self, symbol: str) -> Function:
        # A constant of the pool becomes a read-only global.
        return parse_function(self._text(symbol).decode(errors="replace").replace(" = *.LC", " = _ZLLC"))

    def digest(self, symbol: str) -> str:
        """gcc numbers variables through the whole file, so an edit anywhere would change it. We count anew."""
        pieces = _COUNTED.split(self._text(symbol).partition(b"\n")[2])
        places = {number: b"\0%d\0" % place for place, number in enumerate(dict.fromkeys(pieces[1::2]))}
        pieces[1::2] = map(places.__getitem__, pieces[1::2])
        return hashlib.sha256(b"".join(pieces)).hexdigest()

    def lines(self, symbol: str) -> int:
        return self._extents[symbol][2]

    def is_private(self, symbol: str) -> bool:
        return has_internal_linkage(symbol)

    def size_of(self, struct: str) -> int | None:
        return None

    def writers(self, name: str, is_field: bool) -> set[str]:
        use = re.compile(re.escape(name.encode()) + rb"D\.\d+\S*( =[ {])?")
        if not is_field:
            return {
                user
                for user in self._users(name)
                if any(_writes(it, b" &") for it in use.finditer(self._text(user)))
            }
        with _mapped(self._path) as text:
            places = [it.start() for it in use.finditer(text) if _writes(it, b".>")]
        nearest = ((place, self._starts[bisect.bisect(self._starts, (place, "")) - 1][1]) for place in places)
        return {symbol for place, symbol in nearest if place in range(*self._extents[symbol][:2])}

    def initial(self, symbol: str) -> Initial | None:
        if symbol.startswith("_ZLLC") and symbol in self._pool:
            return Initial(self._pool[symbol], True)
        if symbol.startswith("_ZZ"):
            # A function's own static is declared with its value.
            pattern = (
                rb"\n  static (const )?([^\n=]*) " + re.escape(symbol.encode()) + rb"D\.\d+\S* = ([^\n]*);"
            )
            for user in self._users(symbol):
                if match := re.search(pattern, self._text(user)):
                    is_read_only = bool(match[1]) and b"*" not in match[2]
                    return Initial(_constant(match[3].decode(errors="replace")), is_read_only)
        return self.globals.get(symbol)

    @cached_property
    def _pool(self) -> dict[str, Value]:
        """Each pooled constant, with the value that the earlier dump gives a variable that it fills."""
        original = self._path.with_suffix(ORIGINAL_SUFFIX)
        if not original.exists() or not original.stat().st_size:
            return {}
        with _mapped(self._path) as text, _mapped(original) as earlier:
            constants, values = _filled(text, _POOLED), _filled(earlier, _CONSTRUCTED)
        found = [(own, values.get(variable, [])) for variable, own in constants.items()]
        # A variable that is filled several times takes its constants in the same order in both.
        pairs = {it for own, given in found if len(own) == len(given) for it in zip(own, given, strict=True)}
        return {
            f"_ZL{name}": _constant(own[0][1])
            for name, own in group_by(pairs, lambda it: it[0]).items()
            if len(own) == 1
        }

    def _users(self, symbol: str) -> list[str]:
        return [user for user, names in self.mentions.items() if symbol in names]

    @cached_property
    def _starts(self) -> list[tuple[int, str]]:
        return sorted((start, symbol) for symbol, (start, _, _) in self._extents.items())

    def _text(self, symbol: str) -> bytes:
        """Read for each use: a large project has more dumps than a process may keep open."""
        start, end, _ = self._extents[symbol]
        with self._path.open("rb") as file:
            file.seek(start)
            return file.read(end - start)


def _filled(text: mmap.mmap, source: re.Pattern[bytes]) -> dict[bytes, list[str]]:
    """By variable or member, the sources that are assigned to it, in order."""
    found: dict[bytes, list[str]] = {}
    for match in source.finditer(text):
        before = text[max(match.start() - 200, 0) : match.start()]
        # A temporary that is then copied to a member fills both.
        for target in {it[1] for it in (_FILLED.search(before), _TEMPORARY.search(before)) if it}:
            found.setdefault(_VERSION.sub(b"", target), []).append(match[1].decode(errors="replace"))
    return found


def _writes(use: re.Match[bytes], marks: bytes) -> bool:
    """Whether a use of a name, after one of the marks, assigns it or takes its address."""
    before = use.string[use.string.rfind(b"\n", 0, use.start()) + 1 : use.start()]
    if before[-1:] not in marks or before.startswith(b"  static "):
        return False
    return bool(use[1]) or b"&" in before.rpartition(b", ")[2].rpartition(b" = ")[2]


def _constant(text: str) -> Value:
    if re.fullmatch(r"-?\d+B?", text):
        return int(text.rstrip("B"))
    if not text.startswith("{"):
        return unknown()
    parts: dict[Step, Value] = {}
    position = 0
    for item in split_list(text[1:-1]):
        match = _DESIGNATED.fullmatch(item)
        position = int(match[2]) if match and match[2] else position
        parts[match[1] if match and match[1] else position] = _constant(match[3] if match else item)
        position += 1
    return Record(parts, unknown() if "..." in text else 0)


def _tag(text: mmap.mmap) -> str | None:
    if (end := text.find(b".cudafe1.stub.c:")) < 0:
        return None
    return re.split(rb"[/\[]", text[max(end - 300, 0) : end])[-1].decode(errors="replace")


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
