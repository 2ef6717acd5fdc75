"""Floating-point constants. Whatever mixes them with an input is unknown."""

import math
import operator
import re
import struct
from collections.abc import Callable

from collectors.launches.host_code.arithmetic import IntType, wrap
from collectors.launches.host_code.terms import BY_DEVICE, Answer, Number, Symbol, is_from_device, unknown

_OPERATORS: dict[str, Callable[..., float]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "min": min, "max": max,
    "negate": operator.neg, "abs": abs, "fabs": abs, "fmin": min, "fmax": max, "ceil": math.ceil,
    "floor": math.floor, "sqrt": math.sqrt, "pow": math.pow, "log": math.log, "log2": math.log2,
    "==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_FUNCTION = re.compile(r"(?:__builtin_)?(fabs|fmin|fmax|ceil|floor|sqrt|pow|log2?)f?")


class Real(Symbol):
    """To all but this module, it is an unknown."""

    __slots__ = ("number",)

    def __init__(self, number: float, from_device: bool = False) -> None:
        super().__init__("unknown", doubt=BY_DEVICE if from_device else None)
        self.number = number


def to_real(value: Number, bits: int) -> Number:
    """As a `float` or a `double`."""
    if not isinstance(value, int | Real):
        return unknown(value)
    number = float(value) if isinstance(value, int) else value.number
    try:
        return Real(
            struct.unpack("f", struct.pack("f", number))[0] if bits == 32 else number, is_from_device(value)
        )
    except OverflowError:
        return unknown(value)


def to_integer(value: Real, kind: IntType) -> Number:
    if not math.isfinite(value.number) or wrap(whole := int(value.number), kind) != whole:
        return unknown(value)
    return Answer(whole) if value.from_device else whole


def on_reals(name: str, operands: list[Number]) -> Number:
    numbers = [it.number for it in operands if isinstance(it, Real)]
    if name not in _OPERATORS or len(numbers) < len(operands):
        return unknown(*operands)
    try:
        result, from_device = _OPERATORS[name](*numbers), any(map(is_from_device, operands))
    except (ArithmeticError, ValueError, TypeError):
        return unknown(*operands)
    if isinstance(result, bool):
        return Answer(result) if from_device else int(result)
    return Real(float(result), from_device)


def math_function(symbol: str) -> str | None:
    """Its name for `on_reals`, if it is one of the C library's that we work out."""
    return match[1] if (match := _FUNCTION.fullmatch(symbol)) else None
