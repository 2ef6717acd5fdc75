"""The IR's operators, on numbers and addresses."""

from collectors.launches.host_code.arithmetic import OPERATORS
from collectors.launches.host_code.ir import Op
from collectors.launches.host_code.memory import read
from collectors.launches.host_code.reals import Real, on_reals, to_integer, to_real
from collectors.launches.host_code.terms import Number, Symbol, binary, cast, choice, truth, unknown
from collectors.launches.host_code.values import ZEROS, Address, Span, Value, join, numbers_in, scalar

_COMPARISONS = frozenset(["==", "!=", "<", "<=", ">", ">="])
_BINARY = frozenset([*OPERATORS, *_COMPARISONS, "min", "max"])
_POINTERS = (1, 1 << 47)


def apply(op: Op, operands: list[Value]) -> Value:
    name = op.name
    if name in _BINARY and len(operands) == 2:
        a, b = scalar(operands[0]), scalar(operands[1])
        if isinstance(a, Address) or isinstance(b, Address):
            return _on_addresses(name, a, b)
        if type(a) is Real or type(b) is Real:
            return on_reals(name, [a, b])
        return binary(name, a, b, op.type)
    if name == "cast" and isinstance(operands[0], Real):
        return to_integer(operands[0], op.type) if op.type else unknown(operands[0])
    if name in ("to_real", "real") and op.type:
        value = scalar(operands[0])  # only a cast makes a real of an integer: a global's bare bytes are none
        return (
            to_real(value, op.type.bits) if name == "to_real" or isinstance(value, Real) else unknown(value)
        )
    if name == "cast":
        return cast(scalar(operands[0]), op.type) if op.type else operands[0]
    if name == "select":
        return join(truth(scalar(operands[0])), operands[1], operands[2])
    if name == "part" and isinstance(operands[1], int) and isinstance(operands[2], int):
        return read(operands[0], (Span(operands[1], operands[2]),))
    if name == "zeros":
        return ZEROS
    if name in ("negate", "~", "abs"):
        value = scalar(operands[0])
        if isinstance(value, Real):
            return on_reals(name, [value])
        if name == "~":
            return binary("^", value, 1 if op.type and op.type.bits == 1 else -1, op.type)
        opposite = binary("-", 0, value, op.type)
        return opposite if name == "negate" else choice(binary("<", value, 0), opposite, value)
    return unknown(*(number for operand in operands for number in numbers_in(operand)))


def pointer(text: str = "") -> Symbol:
    """One that is not null, perhaps to a string."""
    return Symbol("unknown", f'"{text}"', interval=_POINTERS)


def _on_addresses(name: str, a: Number, b: Number) -> Number:
    if isinstance(a, Address) and isinstance(b, Address) and a.object is b.object:
        (start, one), (other_start, other) = _last_index(a), _last_index(b)
        return binary(name, one, other) if start == other_start and name in _COMPARISONS else unknown(a, b)
    is_given = any(isinstance(it, Address) and it.object.kind == "given" for it in (a, b))
    return binary(name, a, b) if name in ("==", "!=") and (not is_given or 0 in (a, b)) else unknown(a, b)


def _last_index(address: Address) -> tuple[object, Number]:
    last = address.steps[-1] if address.steps else ""
    return (address.steps, 0) if isinstance(last, str | Span) else (address.steps[:-1], last)
