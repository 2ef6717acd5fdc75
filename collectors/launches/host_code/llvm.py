"""One module of clang's IR, as text, from before any optimisation."""

import hashlib
import re
from functools import cached_property
from pathlib import PurePosixPath

from collectors.facts.launch_site import Place
from collectors.launches.host_code.ir import Function, Initial
from collectors.launches.host_code.llvm_function import parse_function
from collectors.launches.host_code.llvm_types import NAME, Types, split_type
from collectors.launches.host_code.symbols import base_variant, is_library_code
from collectors.launches.host_code.terms import unknown
from collectors.launches.host_code.text import split_list
from collectors.launches.host_code.values import Record, Span, Step, Value

_SOURCE = re.compile(r'(?m)^source_filename = "(.*)"')
_DEFINITION = re.compile(rf"(?m)^define ([^@\n]*)@({NAME})\(")
_GLOBAL = re.compile(rf"(?m)^@({NAME}) = ([\w ()]*?)\b(constant|global) (.*)$")
_SYMBOL = re.compile(rf"@({NAME})")
_REGISTERED = re.compile(rf"@__(?:hip|cuda)RegisterFunction\([^@\n]*@({NAME}), [^@\n]*@({NAME})")
_METADATA = re.compile(
    r"(?m)^!(\d+) = (?:distinct )?!DI(?:Location|Subprogram|LexicalBlock\w*|File)\((.*)\)$"
)
_ESCAPE = re.compile(rb"\\([0-9A-F]{2})")
_MAX_CONSTANT_CHARACTERS = 4096


class LlvmUnit:
    def __init__(self, text: str) -> None:
        self._text, self._types = text, Types(text)
        self.source = "".join(_SOURCE.findall(text, 0, 2000))
        self.artifacts: set[str] = set()
        self.mentions: dict[str, set[str]] = {}
        self.kernels: dict[str, str] = {}
        self._bodies: dict[str, str] = {}
        self._globals = {it[1].strip('"'): it for it in _GLOBAL.finditer(text)}
        self.globals = {name for name, it in self._globals.items() if "external" not in it[2]}
        self._private = {name for name, it in self._globals.items() if _is_private(it[2])}
        for header in _DEFINITION.finditer(text):
            symbol = base_variant(header[2].strip('"'))
            if _is_private(header[1]):
                self._private.add(symbol)
            # A constructor's complete variant may be a function that only calls the other.
            if not is_library_code(symbol) and (symbol not in self._bodies or symbol == header[2]):
                self._bodies[symbol] = body = text[header.end() : text.find("\n}\n", header.end())]
                self.mentions[symbol] = {base_variant(it.strip('"')) for it in set(_SYMBOL.findall(body))}
        for handle, name in _REGISTERED.findall(text):
            self._register(handle.strip('"'), name)

    def function(self, symbol: str) -> Function:
        return parse_function(self._bodies[symbol], self._types, self._place)

    def digest(self, symbol: str) -> str:
        """Its types and its lines lie elsewhere in the module."""
        return self._digest

    def lines(self, symbol: str) -> int:
        """Each variable is in memory here, which takes some three lines for one of GIMPLE's."""
        return self._bodies[symbol].count("\n") // 3

    def is_private(self, symbol: str) -> bool:
        return symbol in self._private

    def _register(self, handle: str, name: str) -> None:
        """HIP stands for a kernel by a variable, which points to the stub that <<<>>> calls."""
        if name in self._globals and (text := re.search(r'c"(.*)\\00"', self._globals[name][4])):
            stubs = _SYMBOL.findall(self._globals[handle][4]) if handle in self._globals else []
            self.kernels |= dict.fromkeys([handle, *(it.strip('"') for it in stubs)], text[1])

    def writers(self, name: str, is_field: bool) -> set[str]:
        if is_field:
            struct, _, number = name.rpartition("#")
            use = re.compile(
                rf'(%{NAME}) = getelementptr [\w ]*%"?{re.escape(struct)}"?, [^\n]* i32 {number}\b[^\n]*\n'
                r"(?![^\n]* = load [^\n]*\1,)"
            )
            return {symbol for symbol, body in self._bodies.items() if struct in body and use.search(body)}
        use = re.compile(rf'(?m)^  (?!.* = load ).*@"?{re.escape(name)}(?![\w.$])')
        users = (symbol for symbol, names in self.mentions.items() if name in names)
        return {symbol for symbol in users if use.search(self._bodies[symbol])}

    def initial(self, symbol: str) -> Initial | None:
        found = self._globals.get(symbol)
        if not found or "external" in found[2] or len(found[4]) > _MAX_CONSTANT_CHARACTERS:
            return None
        if found[3] == "global" and symbol in self._in_tables:
            return None
        parts: dict[Step, Value] = {}
        self._lay_out(split_list(found[4])[0], 0, parts)
        return Initial(Record(parts, unknown()), found[3] == "constant")

    def size_of(self, struct: str) -> int | None:
        return self._types.layout(f"%struct.{struct}").size if f"%struct.{struct} = " in self._text else None

    def _lay_out(self, constant: str, offset: int, parts: dict[Step, Value]) -> None:
        kind, value = split_type(constant)
        layout = self._types.layout(kind)
        number = {"zeroinitializer": "0", "null": "0", "false": "0", "true": "1"}.get(value, value)
        if re.fullmatch(r"-?\d+", number):
            parts[Span(offset, layout.size)] = int(number) % (1 << 8 * min(layout.size, 16))
        elif value.startswith(("{", "<{", "[")):
            items = split_list(value[2:-2] if value[0] == "<" else value[1:-1])
            stride = self._types.layout(layout.element).size if layout.element else 0
            for position, item in enumerate(items):
                self._lay_out(
                    item, offset + (position * stride if stride else layout.fields[position][0]), parts
                )

    @cached_property
    def _digest(self) -> str:
        return hashlib.sha256(self._text[self._text.find("\n") :].encode(errors="replace")).hexdigest()

    @cached_property
    def _in_tables(self) -> set[str]:
        return {
            name.strip('"')
            for it in self._globals.values()
            if ' c"' not in it[4]
            for name in _SYMBOL.findall(it[4])
        }

    @cached_property
    def _metadata(self) -> dict[str, str]:
        return dict(_METADATA.findall(self._text))

    def _place(self, location: str) -> Place | None:
        def field(node: str, name: str) -> str:
            match = re.search(rf'\b{name}: (?:!?(\d+)|"([^"]*)")', self._metadata.get(node, ""))
            return (match[1] or match[2]) if match else ""

        file = field(field(location, "scope"), "file")
        if not file or not int(field(location, "line") or 0):
            return None
        path = str(PurePosixPath(field(file, "directory"), field(file, "filename"))).encode()
        source = _ESCAPE.sub(lambda it: bytes.fromhex(it[1].decode()), path).decode(errors="replace")
        return Place(source, int(field(location, "line")))


def _is_private(linkage: str) -> bool:
    return linkage.startswith(("internal", "private"))
