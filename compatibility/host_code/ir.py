"""The small language into which gcc's GIMPLE and clang's IR are both read.

By then the compiler has dealt with macros, templates, overloads and constant expressions.
Whatever a reader does not understand becomes `Op(OPAQUE, ...)`, whose value is unknown.
"""

from typing import NamedTuple, Protocol

import msgspec

from collectors.facts.launch_site import Place
from compatibility.host_code.values import Value

OPAQUE = "?"


class IntType(NamedTuple):
    bits: int
    is_signed: bool


class Var(msgspec.Struct):
    """A value that is assigned once."""

    name: str


class Local(msgspec.Struct):
    """The address of a variable of the function."""

    name: str


class Global(msgspec.Struct):
    """The address of a function or of a global."""

    symbol: str


class Member(msgspec.Struct):
    """The address of a field, or of an array's element, by name. GIMPLE addresses so."""

    base: "Expr"
    step: "str | Expr"


class Shift(msgspec.Struct):
    """An address some bytes on. LLVM addresses so."""

    base: "Expr"
    bytes: "Expr"
    field: str | None = None


class Load(msgspec.Struct):
    address: "Expr"
    size: int | None = None


class Op(msgspec.Struct):
    name: str
    operands: "tuple[Expr, ...]"
    type: IntType | None = None


Expr = int | Var | Local | Global | Member | Shift | Load | Op
UNKNOWN_EXPR = Op(OPAQUE, ())


class Assign(msgspec.Struct):
    name: str
    value: Expr


class Store(msgspec.Struct):
    address: Expr
    value: Expr
    size: int | None = None


class Call(msgspec.Struct):
    result: str | None
    callee: Expr
    arguments: list[Expr]
    place: Place | None = None
    extents: list[
        int | None
    ] = []  # for each pointer among the arguments, the bytes behind it, where LLVM says

    @property
    def symbol(self) -> str:
        """Empty for an indirect call."""
        return self.callee.symbol if isinstance(self.callee, Global) else ""


Statement = Assign | Store | Call


class Case(NamedTuple):
    low: int
    high: int
    target: str


class Block(msgspec.Struct):
    """It goes to the case that `condition` is in, or else to `default`. With neither, it ends the function.

    Exceptions are not followed: what is launched when nothing throws is really launched.
    """

    phis: list[tuple[str, dict[str, Expr]]] = []
    statements: list[Statement] = []
    condition: Expr | None = None
    cases: list[Case] = []
    default: str | None = None
    is_switch: bool = False
    returned: Expr | None = None  # None if it does not return

    @property
    def successors(self) -> list[str]:
        targets = [*(case.target for case in self.cases), *filter(None, [self.default])]
        return list(dict.fromkeys(targets))


class Function(msgspec.Struct):
    parameters: list[str]
    blocks: dict[str, Block]  # the entry first
    counts_bytes: bool = False  # it addresses with Shift, not Member


class Unit(Protocol):
    """One compiled source file. Functions are parsed only when they are asked for."""

    artifacts: set[str]  # those known to hold it
    mentions: dict[str, set[str]]  # for each function with a body, the symbols that it names
    kernels: dict[str, str]  # the device symbol for each host symbol that stands for a kernel

    def __hash__(self) -> int: ...

    def function(self, symbol: str) -> Function: ...

    def lines(self, symbol: str) -> int:
        """Roughly how many statements a function has."""

    def is_private(self, symbol: str) -> bool: ...

    def is_changed(self, symbol: str) -> bool:
        """Whether this unit writes a global, or takes its address."""

    def constant(self, symbol: str) -> Value | None:
        """The content of a global that nothing can change."""
