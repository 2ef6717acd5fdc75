"""Add up a kernel's instructions by source line."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from collectors.binaries.line_table import Frame
from collectors.explain.flow import last_writers, mark_loops, next_readers
from collectors.explain.instructions import Instruction, Listing
from collectors.explain.model import MAX_LINES, MAX_NAMES, Line, Place
from collectors.identity.names import kernel_name, template_of
from collectors.wording import shorten

# From a path in a line table to the path that is shown, and whether it lies in the checkout.
Locator = Callable[[str], tuple[str, bool]]


class Tally(NamedTuple):
    lines: list[Line]
    peak_registers: int
    peak: tuple[Place, ...]
    left_out: int


def tally_lines(listing: Listing, locate: Locator) -> Tally:
    functions = [code for code in listing.functions.values() if code]
    for code in functions:
        mark_loops(code)
    _join_callees(listing)
    table = _Table(locate)
    for code in functions:
        for instruction in code:
            table.add(instruction)
    points = ((code, index) for code in functions for index in range(len(code)))
    code, index = max(points, key=lambda point: point[0][point[1]].live.bit_count())
    for writer, registers in last_writers(code, index):
        for line in table.lines_of(writer.frames):
            line.written_for_peak += registers.bit_count()
    for reader, registers in next_readers(code, index):
        for line in table.lines_of(reader.frames):
            line.read_after_peak += registers.bit_count()
    peak = tuple(line.place for line in table.lines_of(code[index].frames))[:32]
    lines = sorted(table.lines.values(), key=lambda line: (line.place in peak, *_weight(line)), reverse=True)
    kept = sorted(lines[:MAX_LINES], key=lambda line: line.place)
    return Tally(kept, code[index].live.bit_count(), peak, len(lines) - len(kept))


def _weight(line: Line) -> tuple[int, int, int]:
    return line.spill_bytes + line.spill_load_bytes, line.written_for_peak, line.live_registers


def _join_callees(listing: Listing) -> None:
    """Give a function that is not inlined the frames of the call at which most registers are live."""
    calls: dict[str, list[Instruction]] = {}
    for symbol, code in listing.functions.items():
        if sites := calls.get(symbol):
            outer = max(sites, key=lambda site: site.live.bit_count()).frames
            in_loop = any(site.in_loop for site in sites)
            for instruction in code:
                own = (frame._replace(function=frame.function or symbol) for frame in instruction.frames)
                instruction.frames, instruction.in_loop = (*own, *outer), instruction.in_loop or in_loop
        for instruction in code:
            if instruction.callee:
                calls.setdefault(instruction.callee, []).append(instruction)


def _own_symbol(symbol: str) -> str:
    """Return `f` for `$kernel$f`, a kernel's private copy, and for `f$1`, a clone."""
    parts = [part for part in symbol.split("$") if part and not part.isdigit()]
    return parts[-1] if parts else symbol


class _Table:
    def __init__(self, locate: Locator) -> None:
        self.lines: dict[Place, Line] = {}
        self._locate = cache(locate)
        self._stacks: dict[tuple[Frame, ...], list[Line]] = {}

    def add(self, instruction: Instruction) -> None:
        live, access = instruction.live.bit_count(), instruction.access if instruction.is_spill else None
        for depth, line in enumerate(self.lines_of(instruction.frames)):
            line.live_registers = max(line.live_registers, live)
            if not access:
                continue
            stored, loaded = (access.size, 0) if access.is_store else (0, access.size)
            line.spills_in_loop |= instruction.in_loop
            if depth:
                line.called_spill_bytes += stored
                line.called_spill_load_bytes += loaded
            else:
                line.spill_bytes += stored
                line.spill_load_bytes += loaded
                line.loop_spill_bytes += stored * instruction.in_loop

    def lines_of(self, frames: tuple[Frame, ...]) -> list[Line]:
        """Return the lines that an instruction counts for, the innermost first."""
        if frames not in self._stacks:
            lines = self._stacks[frames] = list({line.place: line for line in self._shown(frames)}.values())
            for line, caller in pairwise(lines):
                if caller.place not in line.called_from:
                    line.called_from = (*line.called_from, caller.place)[:MAX_NAMES]
        return self._stacks[frames]

    def _shown(self, frames: tuple[Frame, ...]) -> Iterator[Line]:
        callee = ""
        for frame in frames:
            source, is_inside = self._locate(frame.source)
            function = function_name(frame.function)
            if frame.line and (is_inside or frame.source == frames[-1].source):
                new = Line(source, frame.line, 0, 0, function=function)
                line = self.lines.setdefault(new.place, new)
                if callee and callee not in line.calls:
                    line.calls = (*line.calls, callee)[:MAX_NAMES]
                yield line
            callee = function


@lru_cache(maxsize=4096)
def function_name(symbol: str) -> str:
    """Return its name without template arguments."""
    name = kernel_name(_own_symbol(symbol))
    scope, operator, rest = name.rpartition("operator")
    if operator and not rest[:1].isidentifier():
        return shorten(f"{template_of(scope).removesuffix('::')}::{operator}{rest}".lstrip(":"), 80)
    member = name.rpartition(">::")[2] if ">::" in name and not name.endswith(">") else ""
    return shorten("::".join(filter(None, (template_of(name), member))), 80)
