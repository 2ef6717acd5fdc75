"""C's integer arithmetic, on values that may be unknown."""

import operator
from collections.abc import Callable

from compatibility.host_code.ir import IntType, Op
from compatibility.host_code.memory import read
from compatibility.host_code.values import UNKNOWN, Maybe, Span, Value, as_record, blur, join, taint_of


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_COMPARISONS: dict[str, Callable[..., bool]] = {
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_OPERATORS: dict[str, Callable[..., int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b),
    "<<": operator.lshift, ">>": operator.rshift, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "min": min, "max": max, "abs": abs, "negate": operator.neg, "~": operator.invert, "cast": int,
}  # fmt: skip
# Where a type goes by a typedef's name, only what fits every integer type is certain.
_FITS_ANY_TYPE = range(128)


def apply(op: Op, operands: list[Value]) -> Value:
    if op.name == "select":
        condition, yes, no = operands
        return (
            (yes if condition else no) if isinstance(condition, int) else join(yes, no, taint_of(condition))
        )
    if op.name == "part" and isinstance(operands[1], int) and isinstance(operands[2], int):
        return read(as_record(operands[0]), Span(operands[1], operands[2]))
    numbers = [it for it in operands if isinstance(it, int)]
    if len(numbers) < len(operands):
        return _with_unknowns(op, operands)
    if op.name in _COMPARISONS:
        return int(_COMPARISONS[op.name](*numbers))
    if op.name not in _OPERATORS or _is_undefined(op.name, numbers):
        return UNKNOWN
    result = _OPERATORS[op.name](*numbers)
    if op.type:
        return wrap(result, op.type)
    return result if result in _FITS_ANY_TYPE else UNKNOWN


def wrap(number: int, kind: IntType) -> int:
    number &= (1 << kind.bits) - 1
    return number - (1 << kind.bits) if kind.is_signed and number >> kind.bits - 1 else number


def _is_undefined(name: str, numbers: list[int]) -> bool:
    return (name in ("/", "%") and not numbers[1]) or (name in ("<<", ">>") and not 0 <= numbers[1] < 128)


def _with_unknowns(op: Op, operands: list[Value]) -> Value:
    first = operands[0]
    is_address = isinstance(first, Maybe) and not first.is_open
    if op.name == "cast" and is_address:
        return first
    if op.name in ("==", "!=") and is_address and operands[1] == 0:
        return int(op.name == "!=")
    if op.name in ("&", "*") and 0 in operands:
        return 0
    if op.name in _COMPARISONS:
        # That a size worked out from the device is not zero holds on every device. An occupancy can be zero.
        taint = taint_of(*operands)
        return Maybe(
            frozenset(it for it in taint if not (it.is_scaled and 0 in operands) or "Occupancy" in it.text)
        )
    result = blur(*operands)
    if op.name in ("*", "/") and result.taint:
        return result._replace(taint=frozenset(it._replace(is_scaled=True) for it in result.taint))
    return result
