"""Data flow and loops within one function."""

from collections.abc import Iterator, Sequence

from collectors.explain.instructions import Instruction

_Edges = Sequence[Sequence[int]]


def find_live_registers(code: Sequence[Instruction]) -> None:
    """Fill in `live`, for a disassembler that gives no life ranges."""
    predecessors, order = _predecessors(code), range(len(code))
    needed = _spread(
        predecessors, [step.reads for step in code], [~step.writes for step in code], order[::-1]
    )
    # A register that is read but never written, as the unused half of a pair is, holds nothing.
    given = [step.writes for step in code]
    given[0] |= 0b111  # the work-item's coordinates, or a function's first arguments
    written = _spread([step.successors for step in code], given, [-1] * len(code), order)
    for index, instruction in enumerate(code):
        instruction.live = needed[index] & written[index] | instruction.reads | instruction.writes


def mark_loops(code: Sequence[Instruction]) -> None:
    """Set `in_loop` on each instruction that can reach itself, by Kosaraju's algorithm."""
    predecessors, seen = _predecessors(code), set[int]()
    finished = list(_postorder([step.successors for step in code], range(len(code)), set()))
    for start in reversed(finished):
        component = list(_postorder(predecessors, [start], seen))
        for index in component if len(component) > 1 else ():
            code[index].in_loop = True


def last_writers(code: Sequence[Instruction], point: int) -> Iterator[tuple[Instruction, int]]:
    """Yield the nearest instruction that wrote each register that is live at `point`, with those registers."""
    return _nearest(code, point, _predecessors(code), [step.writes for step in code], [0] * len(code))


def next_readers(code: Sequence[Instruction], point: int) -> Iterator[tuple[Instruction, int]]:
    """Yield the nearest instruction that reads each register that is live at `point`, with those registers."""
    dead = [~step.live for step in code]
    return _nearest(code, point, [step.successors for step in code], [step.reads for step in code], dead)


def _nearest(
    code: Sequence[Instruction], point: int, edges: _Edges, touched: list[int], lost: list[int]
) -> Iterator[tuple[Instruction, int]]:
    unfound = code[point].live
    queue, passed = [(point, unfound)], [0] * len(code)
    for index, registers in queue:
        registers &= unfound & ~passed[index] & ~lost[index]
        passed[index] |= registers
        if found := registers & touched[index]:
            unfound &= ~found
            yield code[index], found
        if registers & unfound:
            queue += [(neighbour, registers) for neighbour in edges[index]]


def _spread(edges: _Edges, masks: list[int], passing: list[int], order: range) -> list[int]:
    """Carry each mask along the edges, as far as the instructions on the way let it pass."""
    before = None
    while masks != before:
        before = list(masks)
        for index in order:
            for neighbour in edges[index]:
                masks[neighbour] |= masks[index] & passing[neighbour]
    return masks


def _predecessors(code: Sequence[Instruction]) -> list[list[int]]:
    predecessors: list[list[int]] = [[] for _ in code]
    for index, instruction in enumerate(code):
        for successor in instruction.successors:
            predecessors[successor].append(index)
    return predecessors


def _postorder(edges: _Edges, starts: Sequence[int], seen: set[int]) -> Iterator[int]:
    stack = [(-1, iter(starts))]
    while stack:
        following = next((index for index in stack[-1][1] if index not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(edges[following])))
        elif (index := stack.pop()[0]) >= 0:
            yield index
