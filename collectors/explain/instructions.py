"""A kernel's machine code, in the form that both vendors' readers give. A set of registers is a bit mask."""

from typing import NamedTuple

import msgspec

from collectors.binaries.line_table import Frame


class StackAccess(NamedTuple):
    is_store: bool
    size: int
    slot: int | None  # its offset in the frame; None if the address is computed


class Instruction(msgspec.Struct, gc=False):
    address: int
    reads: int = 0
    writes: int = 0
    live: int = 0  # what it reads and writes, and what is kept across it
    successors: tuple[int, ...] = ()  # indexes among its function's instructions
    frames: tuple[Frame, ...] = ()  # the innermost first
    callee: str | None = None
    access: StackAccess | None = None
    is_spill: bool = False
    in_loop: bool = False


class Listing(NamedTuple):
    functions: dict[str, list[Instruction]]  # by symbol: the kernel first, then the functions that it calls
    notes: list[str]
