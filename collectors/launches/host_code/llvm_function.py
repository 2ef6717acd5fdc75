"""Parse one function of clang's IR. Integers are kept unsigned, and are given a sign where an operation asks."""

import re
from collections.abc import Callable

from collectors.facts.launch_site import Place
from collectors.launches.host_code.arithmetic import IntType
from collectors.launches.host_code.ir import (
    OPAQUE,
    UNKNOWN_EXPR,
    Assign,
    Block,
    Call,
    Case,
    Expr,
    Function,
    Global,
    Load,
    Local,
    Op,
    Parameter,
    Phi,
    Shift,
    Store,
    Var,
)
from collectors.launches.host_code.llvm_types import NAME, Types, split_type
from collectors.launches.host_code.symbols import base_variant
from collectors.launches.host_code.text import split_list

_CONTINUATION = re.compile(r"\n {4,}|\n  (?=\])")
_LABEL = re.compile(rf"({NAME}):")
_TARGET = re.compile(rf"label %({NAME})")
_INSTRUCTION = re.compile(rf"  (?:(%{NAME}) = )?(?:(?:must|no)?tail )?(\w+) ?(.*)")
_TRAILER = re.compile(r", (?:align \d|!\w).*")
_FLAGS = re.compile(
    r"(?:(?:nsw|nuw|nusw|exact|inbounds|volatile|atomic|disjoint|nneg|samesign|inrange\(.*?\)) )*"
)
_CALLEE = re.compile(rf"([@%]{NAME})\(")
_LAST_WORD = re.compile(rf"([@%]{NAME}|-?\w+)$")
_EXTENT = re.compile(r"dereferenceable\((\d+)\)")
_WORDS = {"null": 0, "false": 0, "zeroinitializer": 0, "true": 1}
_BINARY = {"add": "+", "sub": "-", "mul": "*", "udiv": "/", "urem": "%", "shl": "<<", "lshr": ">>", "and": "&",
           "or": "|", "xor": "^", "sdiv": "/", "srem": "%", "ashr": ">>"}  # fmt: skip
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_CASTS = ("zext", "sext", "trunc", "bitcast", "addrspacecast")


def parse_function(text: str, types: Types, place_of: Callable[[str], Place | None]) -> Function:
    """`text` begins just inside the parameter list."""
    signature, *lines = _CONTINUATION.sub(" ", text).splitlines()
    parameters = [
        Parameter(match[0], _int_type(it), _label(match[0]))
        for it in split_list(_until_closed(signature))
        if (match := re.search(rf"%{NAME}$", it))
    ]
    reader = _Reader(types, place_of)
    # An entry with no label takes the first number that the parameters have left.
    name = str(sum(it.name[1:].isdigit() for it in parameters))
    blocks: dict[str, Block] = {}
    for line in lines:
        if label := _LABEL.match(line):
            name = label[1]
        elif instruction := _INSTRUCTION.match(line):
            reader.read(blocks.setdefault(name, Block()), instruction[1], instruction[2], instruction[3])
    return Function(parameters, blocks, counts_bytes=True)


class _Reader:
    def __init__(self, types: Types, place_of: Callable[[str], Place | None]) -> None:
        self._types, self._place_of = types, place_of
        self._variables: set[str] = set()
        self._fields: dict[str, str] = {}

    def read(self, block: Block, name: str | None, opcode: str, text: str) -> None:
        if opcode in ("call", "invoke"):
            self._call(block, name, text)
            block.default = _TARGET.findall(text)[-2] if opcode == "invoke" else None
            return
        text = _TRAILER.sub("", _FLAGS.sub("", text, count=1))
        if opcode == "alloca" and name:
            self._variables.add(name)
        elif opcode == "store":
            value, address = split_list(text)[:2]
            size = self._types.layout(split_type(value)[0]).size
            block.statements.append(Store(self._value(address), self._value(value), size))
        elif opcode == "phi" and name:
            kind, sources = split_type(text)
            pairs = (split_list(it[1:-1]) for it in split_list(sources))
            block.phis.append(Phi(name, {at[1:]: self._value(f"{kind} {value}") for value, at in pairs}))
        elif opcode in ("atomicrmw", "cmpxchg"):
            block.statements.append(Call(name, Global(OPAQUE), list(self._everything_in(text))))
        elif name:
            block.statements.append(Assign(name, self._expression(opcode, text), *self._loaded(opcode, text)))
            if opcode == "getelementptr" and text.startswith("%") and len(split_list(text)) > 3:
                self._fields[name] = _label(name).rstrip("0123456789")
        else:
            self._end(block, opcode, text)

    def _loaded(self, opcode: str, text: str) -> tuple[IntType | None, str]:
        """A load's type, and the name of the field that it reads. clang numbers the later uses of a name."""
        if opcode != "load" or not (kind := _int_type(text)):
            return None, ""
        return kind, self._fields.get(text.rpartition(" ")[2], "")

    def _end(self, block: Block, opcode: str, text: str) -> None:
        targets = _TARGET.findall(text)
        if opcode == "ret":
            block.returned = self._value(text)
        elif opcode == "br" and len(targets) == 1:
            block.default = targets[0]
        elif opcode == "indirectbr" and targets:
            block.condition, block.is_switch, block.default = UNKNOWN_EXPR, True, targets[0]
            block.cases = [Case(n, n, target) for n, target in enumerate(targets[1:])]
        elif opcode in ("br", "switch"):
            subject = text.partition(",")[0]
            block.condition, block.default, block.is_switch = (
                self._value(subject),
                targets[0],
                opcode == "switch",
            )
            numbers = (
                [self._value(it) for it in re.findall(r"(i\d+ \S+), label", text)[1:]]
                if block.is_switch
                else [0]
            )
            block.cases = [
                Case(it, it, to) for it, to in zip(numbers, targets[1:], strict=True) if isinstance(it, int)
            ]

    def _call(self, block: Block, name: str | None, text: str) -> None:
        if not (callee := _CALLEE.search(text)) or " asm " in text[: callee.start()]:
            block.statements.append(Call(name, Global(OPAQUE), list(self._everything_in(text))))
        elif not callee[1].startswith(("@llvm.lifetime", "@llvm.dbg", "@__asan", "@__ubsan", "@__tsan")):
            listed = split_list(_until_closed(text[callee.end() :]))
            arguments = [self._value(it) for it in listed]
            extents = [int(size[1]) if (size := _EXTENT.search(it)) else None for it in listed]
            location = re.search(r"!dbg !(\d+)", text)
            if callee[1].startswith("@llvm.expect") and name:
                block.statements.append(Assign(name, arguments[0]))
                return
            place = self._place_of(location[1]) if location and not callee[1].startswith("@llvm.") else None
            block.statements.append(
                Call(name and "#result", self._value(callee[1]), arguments, place, extents)
            )
            if name:
                kind = text[: callee.start()].partition("(")[0].split()[-1:] or [""]
                value = Op(OPAQUE, (Var("#result"),)) if kind[0] in ("float", "double") else Var("#result")
                block.statements.append(Assign(name, value, _int_type(kind[0])))

    def _expression(self, opcode: str, text: str) -> Expr:
        if opcode == "load":
            kind, address = split_list(text)[:2]
            return Load(self._value(address), self._types.layout(kind).size)
        if opcode == "getelementptr":
            return self._element(text)
        if opcode == "select":
            return Op(opcode, tuple(map(self._value, split_list(text))))
        if opcode == "extractvalue":
            return self._extracted(*split_list(text))
        if opcode in _CASTS:
            source, _, kind = text.rpartition(" to ")
            if _bits(kind) and _bits(source):
                return Op("cast", (self._operand(source, opcode == "sext"),), IntType(_bits(kind), False))
            if kind.startswith("ptr"):
                return self._value(source)
        predicate, _, compared = text.partition(" ") if opcode == "icmp" else ("", "", text)
        if (predicate or opcode in _BINARY) and compared.startswith(("i", "ptr")):
            left, right = split_list(compared)
            is_signed = predicate.startswith("s") or opcode in ("sdiv", "srem", "ashr")
            operands = (
                self._operand(left, is_signed),
                self._operand(f"{split_type(left)[0]} {right}", is_signed),
            )
            return Op(
                _BINARY.get(opcode) or _COMPARISONS[predicate[-2:]],
                operands,
                IntType(_bits(left) or 64, False),
            )
        return Op(OPAQUE, self._everything_in(text))

    def _extracted(self, aggregate: str, index: str, *deeper: str) -> Expr:
        fields = self._types.layout(split_type(aggregate)[0]).fields
        if deeper or not fields:
            return Op(OPAQUE, (self._value(aggregate),))
        offset, kind = fields[int(index)]
        return Op("part", (self._value(aggregate), offset, self._types.layout(kind).size))

    def _element(self, text: str) -> Expr:
        kind, base, *indexes = split_list(text)
        address = self._value(base)
        for position, index in enumerate(indexes):
            layout, value = self._types.layout(kind), self._operand(index, is_signed=True)
            if position and layout.fields and isinstance(number := self._value(index), int):
                field = f"{kind.strip('%').strip(chr(34))}#{number}" if kind[0] == "%" else None
                offset, kind = layout.fields[number]
                address = Shift(address, offset, field)
            elif self._value(index) != 0 or position:
                kind = layout.element or kind if position else kind
                address = Shift(address, Op("*", (value, self._types.layout(kind).size), IntType(64, True)))
        return address

    def _operand(self, text: str, is_signed: bool) -> Expr:
        value = self._value(text)
        return Op("cast", (value,), IntType(_bits(text), True)) if is_signed and _bits(text) else value

    def _value(self, text: str) -> Expr:
        """From a type, perhaps some attributes, and a value."""
        if text.endswith(")") and (match := re.search(r"getelementptr [\w ]*(?:inrange\(.*?\) )?\(", text)):
            return self._element(text[match.end() : -1].replace("inrange ", ""))
        word = match[1] if (match := _LAST_WORD.search(text)) else ""
        if word.startswith("%"):
            return Local(word, _label(word)) if word in self._variables else Var(word)
        if word.startswith("@"):
            return Global(base_variant(word[1:].strip('"')))
        if _bits(text) and re.fullmatch(r"-?\d+", word):
            return int(word) % (1 << _bits(text))
        return _WORDS.get(word, UNKNOWN_EXPR)

    def _everything_in(self, text: str) -> tuple[Expr, ...]:
        return tuple(self._value(it) for it in re.findall(rf"[@%]{NAME}", text))


def _bits(text: str) -> int:
    """Of the integer type that the text begins with, or 0."""
    return int(match[1]) if (match := re.match(r"i(\d+)\b", text)) else 0


def _int_type(text: str) -> IntType | None:
    return IntType(_bits(text), False) if _bits(text) else None


def _label(variable: str) -> str:
    """Its name in the source. A parameter's copy and the compiler's temporaries have a dot in theirs."""
    return variable[1:] if re.fullmatch(r"%(?!retval|__)[A-Za-z_]\w*", variable) else ""


def _until_closed(text: str) -> str:
    depth = 1
    for mark in re.finditer(r'"[^"]*"|[()]', text):
        depth += (mark[0] == "(") - (mark[0] == ")")
        if not depth:
            return text[: mark.start()]
    return text
