"""Read kernels of a cubin: life ranges from one run of nvdisasm, and lines and spill marks from the file."""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from collectors.binaries import elf as elves
from collectors.binaries import nv_info
from collectors.binaries.cubin import Cubin
from collectors.binaries.line_table import Frame, inlined_frames
from collectors.errors import ToolError
from collectors.explain.instructions import Instruction, Listing, StackAccess
from collectors.explain.lines import function_name
from collectors.explain.spills import mark_spills_by_slot
from collectors.explain.tools import ensure_nvdisasm, find_nvdisasm, run_tool
from collectors.kernels import Kernel

_FIRST_ABI_OF_CUDA_13 = 8
_SPILL_MARK = 1
_INSTRUCTION = re.compile(r"\s*/\*([0-9a-f]+)\*/\s+(?:@(!?\w+)\s+)?([\w.]+)\s*(.*)")
_LABEL = re.compile(r"\.L_\w+")
_CALLEE = re.compile(r"`\(([^)]+)\)")
_SLOT = re.compile(r"\[R1(?:\+(-?0x[0-9a-f]+))?\]")
_SIZES = {"128": 16, "64": 8, "U16": 2, "S16": 2, "U8": 1, "S8": 1}
_ENDS = ("EXIT", "RET", "KILL")
# The last three take their target from a stack, before sm_70.
_JUMPS = ("BRA", "BRX", "BRXU", "JMP", "JMX", "JMXU", "SYNC", "BRK", "CONT")
# The marks of a life range: ^ written, v read, x both, : kept.
_READS, _WRITES, _LIVE = (str.maketrans("^vx: ", bits) for bits in ("01100", "10100", "11110"))
_HELPER = re.compile(r"(?:^|\$)__(?:internal|cuda)_")


class _Row(NamedTuple):
    address: int
    condition: str | None
    opcode: str
    operands: str
    marks: str  # one for each register, the highest first


class _Function(NamedTuple):
    section: str
    rows: list[_Row]
    labels: dict[str, int]


def read_cubin(
    path: Path, kernels: Sequence[Kernel], env: Mapping[str, str], progress: Callable[[str], object]
) -> list[Listing]:
    """Return a listing for each kernel. nvdisasm takes long to start, so one run serves them all."""
    cubin = Cubin(memoryview(path.read_bytes()))
    sections = dict(cubin.elf.named_sections())
    table = cubin.elf.symbols(cubin.elf.of_type(elves.SHT_SYMTAB)[0])
    numbers = {symbol.name: symbol.number for symbol in table if symbol.is_function}
    reached = _with_callees(cubin, sections, numbers, [kernel.symbol for kernel in kernels])
    functions = _parse(_disassemble(path, cubin, [numbers[symbol] for symbol in reached], env, progress))
    tables = inlined_frames(cubin.elf, {numbers[symbol] for symbol in functions if symbol in numbers})
    frames: dict[str, dict[int, tuple[Frame, ...]]] = {}
    for symbol, function in functions.items():
        frames.setdefault(function.section, {}).update(tables.get(numbers.get(symbol, -1), {}))
    marks = {
        section: _spill_marks(cubin, sections.get(f".nv.info{section.removeprefix('.text')}"), kernels[0])
        for section in frames
    }
    return [_listing(kernel, functions, frames, marks) for kernel in kernels]


def _disassemble(
    path: Path, cubin: Cubin, numbers: list[int], env: Mapping[str, str], progress: Callable[[str], object]
) -> str:
    is_old = cubin.elf.abi_version < _FIRST_ABI_OF_CUDA_13
    remedy = (
        f"The code is from {cubin.producer or 'another toolkit'}, and needs that toolkit's nvdisasm "
        "beside nvcc or on PATH. conda-forge and NVIDIA's repositories have it as cuda-nvdisasm."
    )
    if not (nvdisasm := find_nvdisasm(env) or (not is_old and ensure_nvdisasm(env, progress))):
        raise ToolError(remedy)
    options = ["--print-code", "--no-vliw", "--life-range-mode", "narrow"]
    try:
        return run_tool([nvdisasm, *options, "--cuda-function-index", ",".join(map(str, numbers)), path], env)
    except ToolError as error:
        if re.search("flow analysis is disabled|architecture", str(error)):
            raise ToolError(f"{remedy} ({error})") from None
        raise


def _with_callees(
    cubin: Cubin, sections: dict[str, elves.Section], numbers: dict[str, int], kernels: list[str]
) -> list[str]:
    """With -rdc=true or -G, a callee has a section of its own, to which a relocation leads."""
    names = {number: symbol for symbol, number in numbers.items()}
    reached = list(dict.fromkeys(kernels))
    for symbol in reached:
        for prefix, layout in ((".rel", "<12xI"), (".rela", "<12xI8x")):
            if section := sections.get(f"{prefix}.text.{symbol}"):
                targets = {number for (number,) in struct.iter_unpack(layout, cubin.elf.body(section))}
                reached += sorted({names[number] for number in targets if number in names} - set(reached))
    return reached


def _spill_marks(cubin: Cubin, attributes: elves.Section | None, kernel: Kernel) -> set[int]:
    """Return the offsets of a section's spills. Reading attributes fills in a kernel, so it gets a copy."""
    marks = nv_info.apply_attributes(cubin.elf.body(attributes), replace(kernel)) if attributes else []
    return {offset for kind, offset in zip(marks[::2], marks[1::2], strict=False) if kind == _SPILL_MARK}


def _parse(text: str) -> dict[str, _Function]:
    functions: dict[str, _Function] = {}
    function, section, column = _Function("", [], {}), "", 0
    for line in text.splitlines():
        code, _, table = line.partition("// ")
        if match := _INSTRUCTION.match(code):
            marks = table[column : table.find("|", column)][::-1]
            function.rows.append(_Row(int(match[1], 16), match[2], match[3], match[4], f" {marks}"))
        elif (word := code.strip()).startswith(".section"):
            section = word.split()[1].partition(",")[0]
        elif word.endswith(":") and word.startswith(".L"):
            function.labels[word[:-1]] = len(function.rows)
        elif word.endswith(":") and not word.startswith("."):
            function = functions[word[:-1]] = _Function(section, [], {})
        elif header := re.match(r"\| *# (?=0)", table):
            column = header.end()
    return functions


def _listing(
    kernel: Kernel,
    functions: dict[str, _Function],
    frames: dict[str, dict[int, tuple[Frame, ...]]],
    marks: dict[str, set[int]],
) -> Listing:
    if not (own := functions.get(kernel.symbol)) or not own.rows:
        raise ToolError("nvdisasm printed no code for it.")
    listing, allowed = Listing({}, []), (1 << kernel.registers) - 1
    if any(row.opcode.startswith("USETMAXREG") for row in own.rows):
        listing.notes.append(
            "It uses setmaxnreg, so some warps have more registers than it is launched with."
        )
        allowed = -1
    # A callee that shares the kernel's section is a part of it, even where a pointer calls it.
    symbols = [symbol for symbol, function in functions.items() if function.section == own.section]
    for symbol in symbols:
        function = functions[symbol]
        code = listing.functions[symbol] = list(_instructions(function, allowed))
        if not _HELPER.search(symbol):
            _place(code, frames[function.section])
        callees = {instruction.callee for instruction in code if instruction.callee}
        symbols += sorted(callees.intersection(functions).difference(symbols))
        if function.section == own.section:
            for instruction in code:
                instruction.is_spill = instruction.address in marks[own.section]
        elif marks[function.section]:
            listing.notes.append(
                f"{function_name(symbol)} is compiled apart, and spills. "
                "Its spills are not counted, here or in the kernel's figure."
            )
    if not marks[own.section] and kernel.spill_bytes:
        mark_spills_by_slot(listing.functions[kernel.symbol], kernel.spill_bytes)
    return listing


def _instructions(function: _Function, allowed: int) -> Iterator[Instruction]:
    count = len(function.rows)
    for index, row in enumerate(function.rows):
        reads, writes, live = (
            int(row.marks.translate(bits), 2) & allowed for bits in (_READS, _WRITES, _LIVE)
        )
        instruction = Instruction(row.address, reads, writes, live, (index + 1,))
        name, *modifiers = row.opcode.split(".")
        targets = [
            function.labels[label] for label in _LABEL.findall(row.operands) if label in function.labels
        ]
        if name in _ENDS or name in _JUMPS or (name == "CALL" and targets):
            # A branch may have a second condition among its operands.
            may_go_on = row.condition or "DIV" in modifiers or re.match(r"!?U?P\d|CC\.", row.operands)
            instruction.successors = (*targets, index + 1) if may_go_on else tuple(targets)
        elif name in ("CALL", "CAL", "JCAL"):
            # nvdisasm shows all that the callee may overwrite as written here.
            instruction.live &= ~writes | reads
            instruction.callee = callee[1] if (callee := _CALLEE.search(row.operands)) else None
        elif name in ("STL", "LDL"):
            size = next((_SIZES[modifier] for modifier in modifiers if modifier in _SIZES), 4)
            slot = _SLOT.search(row.operands)
            instruction.access = StackAccess(name == "STL", size, int(slot[1] or "0", 16) if slot else None)
        instruction.successors = tuple(successor for successor in instruction.successors if successor < count)
        yield instruction


def _place(code: list[Instruction], frames: dict[int, tuple[Frame, ...]]) -> None:
    starts = sorted(frames)
    for instruction in code:
        if position := bisect_right(starts, instruction.address):
            instruction.frames = frames[starts[position - 1]]
