"""Tell spills from a kernel's other uses of its stack, in a binary that does not mark them."""

from collections.abc import Sequence

from collectors.explain.instructions import Instruction


def mark_spills_by_slot(code: Sequence[Instruction], spill_bytes: int) -> int:
    """Mark the accesses to the top of the frame, where both vendors' compilers put spills above local arrays.

    Slots are taken downwards while their stores fit into the compiler's total. Return the bytes that are left.
    """
    stored: dict[int, int] = {}
    for instruction in code:
        if (access := instruction.access) and access.is_store and access.slot is not None:
            stored[access.slot] = stored.get(access.slot, 0) + access.size
    lowest = None
    for slot in sorted(stored, reverse=True):
        if stored[slot] > spill_bytes:
            break
        lowest, spill_bytes = slot, spill_bytes - stored[slot]
    for instruction in code:
        if (access := instruction.access) and access.slot is not None and lowest is not None:
            instruction.is_spill = access.slot >= lowest
    return spill_bytes
