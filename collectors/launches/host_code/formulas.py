"""A term as a reader would write it, such as `ceil(pairs / 1024)`."""

from collectors.launches.host_code.arithmetic import IntType, wrap
from collectors.launches.host_code.solver import Values
from collectors.launches.host_code.terms import Number, Symbol, Term, binary

_LEVELS = {"*": 2, "/": 2, "%": 2, "+": 1, "-": 1}
_MAX_CHARACTERS = 120


def formula(term: Number, values: Values) -> str:
    """With each choice made as it is under the values. Empty if it would not be readable."""
    plain = _plain(term, values, {})
    if not isinstance(plain, Term) or plain.depth > 12:
        return ""
    text = _text(plain, 0)
    return text if len(text) <= _MAX_CHARACTERS else ""


def _plain(term: Number, values: Values, done: dict[Term, Number]) -> Number:
    """Without choices and casts, and with constants gathered."""
    if not isinstance(term, Term) or not term.operands:
        return term
    if term not in done:
        if term.op == "?":
            condition, yes, no = term.operands
            sides = [_plain(it, values, done) for it in (yes, no)]
            done[term] = _rounded_up(condition, sides) or sides[not values.of(condition)]
        elif term.op in ("<", "==", "!"):
            done[term] = int(values.of(term))
        elif len(term.operands) == 1:
            done[term] = _plain(term.operands[0], values, done)
        else:
            a, b = (_plain(it, values, done) for it in term.operands)
            done[term] = _gathered(term.op, _signed(a, term), _signed(b, term))
    return done[term]


def _rounded_up(condition: Number, sides: list[Number]) -> Number | None:
    """Of `n % b ? n / b + 1 : n / b`."""
    while isinstance(condition, Term) and condition.operands and condition.op not in ("%", "&"):
        condition = condition.operands[0]
    if not isinstance(condition, Term) or not condition.operands:
        return None
    for quotient, other in (sides, sides[::-1]):
        if isinstance(quotient, Term) and quotient.op == "/" and other is _gathered("+", quotient, 1):
            dividend, divisor = quotient.operands
            return (
                binary("/", _gathered("+", dividend, divisor - 1), divisor)
                if isinstance(divisor, int)
                else None
            )
    return None


def _signed(value: Number, term: Term) -> Number:
    if isinstance(value, Term):
        return value
    return wrap(value, IntType(term.kind.bits, True)) if term.kind and term.op == "+" else int(value)


def _gathered(op: str, a: Number, b: Number) -> Number:
    if isinstance(a, int) and op in ("+", "*"):
        a, b = b, a
    if isinstance(b, int) and op in ("-", "<<", ">>") and (op == "-" or 0 <= b < 64):
        op, b = ("+", -b) if op == "-" else ("*" if op == "<<" else "/", 1 << b)
    if (
        op in ("+", "*")
        and isinstance(a, Term)
        and a.op == op
        and isinstance(b, int)
        and isinstance(a.operands[1], int)
    ):
        return binary(op, a.operands[0], binary(op, a.operands[1], b))
    return binary(op, a, b)


def _text(term: Number, outer: int) -> str:
    if not isinstance(term, Term):
        return str(term)
    if isinstance(term, Symbol) or len(term.operands) != 2:
        return term.name if isinstance(term, Symbol) and term.name else "?"
    (a, b), op = term.operands, term.op
    if op == "/" and isinstance(a, Term) and a.op == "+" and isinstance(b, int) and a.operands[1] == b - 1:
        return f"ceil({_text(a.operands[0], 2)} / {b})"
    if op == "+" and isinstance(b, int) and b < 0:
        op, b = "-", -b
    level = _LEVELS.get(op, 0)
    text = f"{_text(a, level or 3)} {op} {_text(b, level + 1 if level else 3)}"
    return f"({text})" if level < outer else text
