"""C's integer arithmetic, on numbers and on intervals of them."""

import operator
from collections.abc import Callable
from typing import NamedTuple

Interval = tuple[int, int]

HUGE = 1 << 200  # stands for no bound
ANY: Interval = (-HUGE, HUGE)


class IntType(NamedTuple):
    bits: int
    is_signed: bool

    @property
    def interval(self) -> Interval:
        half = 1 << self.bits - 1
        return (-half, half - 1) if self.is_signed else (0, 2 * half - 1)


BOOL, INT, UNSIGNED, LONG = IntType(1, False), IntType(32, True), IntType(32, False), IntType(64, True)


def _divide(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": _divide, "%": lambda a, b: a - b * _divide(a, b),
    "<<": operator.lshift, ">>": operator.rshift, "&": operator.and_, "|": operator.or_, "^": operator.xor,
    "<": lambda a, b: int(a < b), "==": lambda a, b: int(a == b),
}  # fmt: skip


def wrap(number: int, kind: IntType | None) -> int:
    """A type that goes by a typedef's name is taken to hold the number, as C promotes all to `int` or wider."""
    if kind is None:
        return number
    number &= (1 << kind.bits) - 1
    return number - (1 << kind.bits) if kind.is_signed and number >> kind.bits - 1 else number


def compute(name: str, a: int, b: int, kind: IntType | None) -> int | None:
    """None where C leaves it undefined."""
    if (not b and name in ("/", "%")) or (name in ("<<", ">>") and not 0 <= b < 128):
        return None
    return wrap(OPERATORS[name](a, b), kind)


def spread(name: str, a: Interval, b: Interval) -> Interval:
    """An interval that holds each defined result, before it is wrapped to a type."""
    (a_low, a_high), (b_low, b_high) = a, b
    if name == "<":
        return int(a_high < b_low), int(a_low < b_high)
    if name == "==":
        return int(a_low == a_high == b_low == b_high), int(a_low <= b_high and b_low <= a_high)
    if name == "+":
        return a_low + b_low, a_high + b_high
    if name == "-":
        return a_low - b_high, a_high - b_low
    if a_low == a_high and b_low == b_high and (result := compute(name, a_low, b_low, None)) is not None:
        return result, result
    if name in ("<<", ">>"):
        b = (min(max(b_low, 0), 127), min(max(b_high, 0), 127))
    elif name == "/" and b_low >= 0:
        b = (max(b_low, 1), max(b_high, 1))
    elif name == "/":
        return -max(-a_low, a_high), max(-a_low, a_high)
    elif name == "%":
        most = max(-b_low, b_high, 1) - 1
        return max(min(a_low, 0), -most), min(max(a_high, 0), most)
    elif name != "*":
        return _bitwise(name, a, b)
    corners = [OPERATORS[name](x, y) for x in a for y in b]
    return min(corners), max(corners)


def fitted(interval: Interval, kind: IntType | None) -> Interval:
    """The interval after wrapping."""
    low, high = interval
    if kind is None:
        return interval if low >= -HUGE and high <= HUGE else ANY
    least, most = kind.interval
    if least <= low and high <= most:
        return interval
    start, end = wrap(low, kind), wrap(high, kind)
    return (start, end) if end - start == high - low else (least, most)


def _bitwise(name: str, a: Interval, b: Interval) -> Interval:
    if name == "&" and (masks := [high for low, high in (a, b) if low >= 0]):
        return 0, min(masks)
    most = (1 << max(abs(end).bit_length() for end in (*a, *b))) - 1
    if min(a[0], b[0]) < 0:
        return -most - 1, most
    return max(a[0], b[0]) if name == "|" else 0, most
