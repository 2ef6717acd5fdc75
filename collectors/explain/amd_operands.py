"""Which vector registers an AMD instruction reads and writes, from llvm-objdump's text."""

import re
from functools import lru_cache

from collectors.explain.instructions import StackAccess

_FIRST_ACCUMULATOR = 1024
ACCUMULATORS = -1 << _FIRST_ACCUMULATOR

_FAR = 1 << 20
_REGISTER = re.compile(r"(?<![\w:])([va])(?:(\d+)\b|\[(\d+):(\d+)\])")
_RETURNS_FROM_LDS = re.compile(
    r"ds_(?:read|load|.*_rtn|b?permute|swizzle|append|consume|ordered|.*param|direct)"
)
_WRITES_NOTHING = re.compile(r"\w*_store|exp$|export|v_cmpx|ds_|global_load_lds|scratch_load_lds")
_RETURNS_OLD_VALUE = re.compile(r"\b(?:glc|sc0|th:TH_ATOMIC_\w*RETURN)\b")
# These keep a part of their destination, or add to it.
_READS_DESTINATION = re.compile(
    r"v_(?:dual_|pk_)?(?:f?mac|dot\d+(?:c|acc))_|v_smfmac|v_swmmac|v_writelane|v_swap|v_permlane|v_cvt_pkaccum"
    r"|v_(?:fma|mad)_mix(?:lo|hi)|\w*load\w*_d16|ds_read\w*_d16|(?:buffer|image)_atomic"
)
_KEEPS_A_PART = re.compile(r"UNUSED_PRESERVE|^v\d+\.[lh]")
_STACK = re.compile(r"(?:buffer|scratch)_(load|store)_(\w+)")
_SIZES = {
    "dword": 4,
    "dwordx2": 8,
    "dwordx3": 12,
    "dwordx4": 16,
    "b32": 4,
    "b64": 8,
    "b96": 12,
    "b128": 16,
}


@lru_cache(maxsize=16_384)
def registers_of(opcode: str, operands: str) -> tuple[int, int]:
    """Return the registers that it reads, and those that it writes."""
    if " :: " in operands:  # two instructions that RDNA 3 issues together
        first, second = operands.split(" :: ", 1)
        one, other = registers_of(opcode, first), registers_of(*second.split(" ", 1))
        return one[0] | other[0], one[1] | other[1]
    destination, _, sources = operands.partition(",")
    if not _has_destination(opcode, operands):
        return _mask(operands), 0
    is_read = _READS_DESTINATION.match(opcode) or _KEEPS_A_PART.search(operands)
    return _mask(operands if is_read else sources), _mask(destination)


def stack_access(opcode: str, operands: str) -> StackAccess | None:
    """Only an access of whole registers at a constant address can be a spill."""
    match = _STACK.match(opcode)
    if not match or match[2] not in _SIZES or len(_REGISTER.findall(operands)) != 1:
        return None
    offset = re.search(r"offset:(-?\w+)", operands)
    # An offset that is too large for the instruction comes in a scalar register.
    is_far = re.search(r", s\d+\b", operands)
    slot = (int(offset[1], 0) if offset else 0) + (_FAR if is_far else 0)
    return StackAccess(match[1] == "store", _SIZES[match[2]], slot)


def _has_destination(opcode: str, operands: str) -> bool:
    if "_atomic" in opcode:
        return bool(_RETURNS_OLD_VALUE.search(operands))
    if operands.endswith(" lds"):
        return False
    return bool(_RETURNS_FROM_LDS.match(opcode)) or not _WRITES_NOTHING.match(opcode)


def _mask(operands: str) -> int:
    mask = 0
    for kind, single, first, last in _REGISTER.findall(operands):
        low, high = int(single or first), int(single or last)
        mask |= (2 << high) - (1 << low) << (_FIRST_ACCUMULATOR if kind == "a" else 0)
    return mask
