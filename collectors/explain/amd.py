"""Read kernels of an AMD code object, with llvm-objdump for the code and llvm-symbolizer for its lines.

LLVM prints life ranges only while it compiles, so they are worked out here from the operands.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import msgspec

from collectors.binaries import elf as elves
from collectors.binaries.amdgpu import CodeObject
from collectors.binaries.line_table import Frame
from collectors.errors import ToolError
from collectors.explain.amd_operands import ACCUMULATORS, registers_of, stack_access
from collectors.explain.flow import find_live_registers
from collectors.explain.instructions import Instruction, Listing, StackAccess
from collectors.explain.spills import mark_spills_by_slot
from collectors.explain.tools import find_llvm_tool, run_tool
from collectors.kernels import Kernel

_INSTRUCTION = re.compile(r"^\s+(\S+)[ \t]*(.*?)\s*// ([0-9A-F]+):(.*)", re.MULTILINE)
_TARGET = re.compile(r"<.*?(?:\+0x([0-9a-f]+))?>\s*$")
_ADDEND = re.compile(r", (-?(?:0x[0-9a-f]+|\d+))$")


class _Row(NamedTuple):
    address: int
    opcode: str
    operands: str
    comment: str


class _SymbolizedFrame(msgspec.Struct, rename="pascal"):
    file_name: str
    line: int
    function_name: str


class _Symbolized(msgspec.Struct, rename="pascal"):
    symbol: list[_SymbolizedFrame] = []


def read_code_object(path: Path, kernels: Sequence[Kernel], env: Mapping[str, str]) -> list[Listing]:
    """Return a listing for each kernel."""
    reader = _Reader(path, env)
    return [reader.listing(kernel) for kernel in kernels]


class _Reader:
    def __init__(self, path: Path, env: Mapping[str, str]) -> None:
        image = CodeObject(memoryview(path.read_bytes()))
        if image.elf.type == elves.ET_REL:
            raise ToolError("Its code object is not linked, so its addresses are not final.")
        self._path, self._env = path, env
        self._objdump = find_llvm_tool("llvm-objdump", image.producer, env)
        self._symbolizer = find_llvm_tool("llvm-symbolizer", image.producer, env)
        tables = image.elf.of_type(elves.SHT_SYMTAB) or image.elf.of_type(elves.SHT_DYNSYM)
        self._symbols = {symbol.name: symbol for symbol in image.elf.symbols(tables[0]) if symbol.is_function}
        self._names = {symbol.value: name for name, symbol in self._symbols.items()}

    def listing(self, kernel: Kernel) -> Listing:
        listing, symbols = Listing({}, []), [kernel.symbol]
        for symbol in symbols:
            rows = self._disassemble(symbol)
            code = listing.functions[symbol] = self._instructions(rows)
            find_live_registers(code)
            self._place(code)
            symbols += sorted({instruction.callee for instruction in code if instruction.callee} - {*symbols})
            if symbol == kernel.symbol:
                _mark_spills(code, rows, kernel)
            if kernel.arch.startswith("gfx908"):
                _count_the_fuller_file(code)
        if kernel.spilled_scalar_registers:
            listing.notes.append(
                f"It also spills {kernel.spilled_scalar_registers:,} scalar registers, which are not shown."
            )
        return listing

    def _disassemble(self, name: str) -> list[_Row]:
        symbol = self._symbols[name]
        span = [f"--start-address={symbol.value}", f"--stop-address={symbol.value + symbol.size}"]
        text = run_tool([self._objdump, "--disassemble", *span, self._path], self._env)
        rows = [
            _Row(int(at, 16), opcode, operands, rest)
            for opcode, operands, at, rest in _INSTRUCTION.findall(text)
        ]
        if not rows or any(row.opcode in (".long", "<unknown>") for row in rows):
            raise ToolError(f"{self._objdump} cannot decode it. Put the LLVM that compiled it on PATH.")
        return rows

    def _instructions(self, rows: list[_Row]) -> list[Instruction]:
        indexes = {row.address: index for index, row in enumerate(rows)}
        code = []
        pointers: dict[str, int] = {}  # addresses of code, by the scalar registers that hold them
        for index, row in enumerate(rows):
            following = [index + 1] if index + 1 < len(rows) else []
            reads, writes = registers_of(row.opcode, row.operands)
            instruction = Instruction(
                row.address, reads, writes, access=stack_access(row.opcode, row.operands)
            )
            target = None
            if row.opcode == "s_getpc_b64":
                pointers[row.operands] = row.address + 4 + _addend(rows[index + 1 : index + 5])
            elif row.opcode == "s_swappc_b64":
                instruction.callee = self._names.get(pointers.get(row.operands.rpartition(" ")[2], -1))
            elif row.opcode == "s_setpc_b64":  # a return, a tail call or a long branch
                following, target = [], pointers.get(row.operands)
                instruction.callee = self._names.get(target or -1)
            elif row.opcode.startswith("s_endpgm"):
                following = []
            elif row.opcode.startswith(("s_branch", "s_cbranch")) and (label := _TARGET.search(row.comment)):
                following = [] if row.opcode == "s_branch" else following
                target = rows[0].address + int(label[1] or "0", 16)
            instruction.successors = (*following, indexes[target]) if target in indexes else tuple(following)
            code.append(instruction)
        return code

    def _place(self, code: list[Instruction]) -> None:
        addresses = "".join(f"{instruction.address:#x}\n" for instruction in code)
        command = [
            str(self._symbolizer),
            "--inlines",
            "--no-demangle",
            "--output-style=JSON",
            f"--obj={self._path}",
        ]
        # With these, LLVM would ask a server for debug information.
        env = {name: value for name, value in self._env.items() if not name.startswith("DEBUGINFOD_")}
        answers = msgspec.json.Decoder(_Symbolized).decode_lines(run_tool(command, env, addresses))
        for instruction, answer in zip(code, answers, strict=False):
            if answer.symbol and answer.symbol[-1].line:
                *inlined, outer = (Frame(*msgspec.structs.astuple(frame)) for frame in answer.symbol)
                instruction.frames = (*inlined, outer._replace(function=""))
        _fill_gaps(code)


def _fill_gaps(code: list[Instruction]) -> None:
    """Spills and merged code often have line 0. They count for a neighbour's line, in their block if it has one."""
    edges = (step.successors for index, step in enumerate(code) if step.successors != (index + 1,))
    starts = sorted({0, len(code), *chain.from_iterable(edges)})
    frames: tuple[Frame, ...] = ()
    for start, end in pairwise(starts):
        frames = next((step.frames for step in code[start:end] if step.frames), frames)
        for instruction in code[start:end]:
            frames = instruction.frames = instruction.frames or frames


def _addend(rows: list[_Row]) -> int:
    for row in rows:
        if row.opcode in ("s_add_u32", "s_add_co_u32") and (match := _ADDEND.search(row.operands)):
            return (int(match[1], 0) + (1 << 31)) % (1 << 32) - (1 << 31)
    return 0


def _mark_spills(code: list[Instruction], rows: list[_Row], kernel: Kernel) -> None:
    """CDNA spills into free accumulation registers first, and the compiler's count includes those."""
    left = kernel.spill_bytes or 0
    moves = [pair for pair in zip(code, rows, strict=True) if pair[1].opcode.startswith("v_accvgpr_")]
    stores = sum("write" in row.opcode for _, row in moves)
    are_spills = 4 * stores <= left and not any("mfma" in row.opcode for row in rows)
    mark_spills_by_slot(code, left - 4 * stores * are_spills)
    for instruction, row in moves if are_spills else ():
        if "mov" not in row.opcode:
            instruction.access, instruction.is_spill = StackAccess("write" in row.opcode, 4, None), True


def _count_the_fuller_file(code: list[Instruction]) -> None:
    """gfx908 has two register files, and a kernel's figure is the larger of its two counts."""
    for instruction in code:
        instruction.live = max(
            instruction.live & ACCUMULATORS, instruction.live & ~ACCUMULATORS, key=int.bit_count
        )
