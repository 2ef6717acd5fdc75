"""The small language into which gcc's GIMPLE and clang's IR are both read.

By then the compiler has dealt with macros, templates, overloads and constant expressions.
Whatever a reader does not understand becomes `Op(OPAQUE, ...)`, whose value is unknown.
"""

from collections.abc import Collection
from typing import NamedTuple, Protocol

import msgspec

from collectors.facts.launch_site import Place
from collectors.launches.host_code.arithmetic import IntType
from collectors.launches.host_code.values import Value

OPAQUE = "?"


class Var(msgspec.Struct):
    """A value that is assigned once."""

    name: str


class Local(msgspec.Struct):
    """The address of a variable of the function."""

    name: str
    label: str = ""  # its name in the source


class Global(msgspec.Struct):
    """The address of a function or of a global."""

    symbol: str


class Text(msgspec.Struct):
    """The address of a string. Only one that could be a kernel's name is kept."""

    content: str


class Member(msgspec.Struct):
    """The address of a field, or of an array's element, by name. GIMPLE addresses so."""

    base: "Expr"
    step: "str | Expr"
    owner: str | None = None  # the struct that has the field, where the dump says


class Shift(msgspec.Struct):
    """An address some bytes on. LLVM addresses so."""

    base: "Expr"
    bytes: "Expr"
    field: str | None = None  # such as struct.Plan#2


class Load(msgspec.Struct):
    address: "Expr"
    size: int | None = None


class Op(msgspec.Struct):
    name: str
    operands: "tuple[Expr, ...]"
    type: IntType | None = None


Expr = int | float | Var | Local | Global | Text | Member | Shift | Load | Op
UNKNOWN_EXPR = Op(OPAQUE, ())
ZEROS_EXPR = Op("zeros", ())


class Assign(msgspec.Struct):
    name: str
    value: Expr
    type: IntType | None = None
    label: str = ""  # the variable's name in the source


class Store(msgspec.Struct):
    address: Expr
    value: Expr
    size: int | None = None


class Forget(msgspec.Struct):
    """A variable's life ends."""

    name: str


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

    @property
    def is_indirect(self) -> bool:
        """Through a pointer, a virtual method or a std::function."""
        return not self.symbol or self.symbol.startswith("_ZNKSt8functionI")


Statement = Assign | Store | Forget | Call


class Case(NamedTuple):
    low: int
    high: int
    target: str


class Phi(NamedTuple):
    name: str
    sources: dict[str, Expr]  # by the block from which it is reached
    label: str = ""


class Parameter(NamedTuple):
    name: str
    type: IntType | None = None
    label: str = ""


class Block(msgspec.Struct):
    """It goes to the case that `condition` is in, or else to `default`. With neither, it ends the function.

    Exceptions are not followed: what is launched when nothing throws is really launched.
    """

    phis: list[Phi] = []
    statements: list[Statement] = []
    condition: Expr | None = None
    cases: list[Case] = []
    default: str | None = None
    is_switch: bool = False
    tests_a_pointer: bool = False  # against null
    returned: Expr | None = None  # None if it does not return

    @property
    def successors(self) -> list[str]:
        targets = [*(case.target for case in self.cases), *filter(None, [self.default])]
        return list(dict.fromkeys(targets))


class Function(msgspec.Struct):
    parameters: list[Parameter]
    blocks: dict[str, Block]  # the entry first
    counts_bytes: bool = False  # it addresses with Shift, not Member


class Unit(Protocol):
    """One compiled source file. Functions are parsed only when they are asked for."""

    source: str  # the name of its file, where that is known
    artifacts: set[str]  # those known to hold it
    mentions: dict[str, set[str]]  # for each function with a body, the symbols that it names
    kernels: dict[str, str]  # the device symbol for each host symbol that stands for a kernel

    @property
    def globals(self) -> Collection[str]:
        """The variables that it defines."""

    def __hash__(self) -> int: ...

    def function(self, symbol: str) -> Function: ...

    def digest(self, symbol: str) -> str:
        """It changes whenever the parsed function would, or the size of a struct."""

    def lines(self, symbol: str) -> int:
        """Roughly how many statements a function has."""

    def is_private(self, symbol: str) -> bool: ...

    def writers(self, name: str, is_field: bool) -> set[str]:
        """The functions that assign a global or a field of that name, or take its address."""

    def initial(self, symbol: str) -> "Initial | None":
        """What a global holds when the program starts."""

    def size_of(self, struct: str) -> int | None:
        """In bytes, for a unit whose addresses count them."""


class Initial(NamedTuple):
    content: Value
    is_read_only: bool
