"""Numbers as expressions over constants, inputs and a device's answers.

Terms are built only by `binary`, `cast`, `negation` and `choice`. These fold what they can, and give the same
object for the same expression, so `is` compares terms.
"""

import itertools
import sys
from collections.abc import Callable, Hashable
from types import SimpleNamespace
from typing import Literal

from collectors.launches.host_code.arithmetic import (
    ANY,
    BOOL,
    LONG,
    Interval,
    IntType,
    compute,
    fitted,
    spread,
    wrap,
)

# input: whoever runs the program chooses it. unknown: the program works it out in a way that is not followed.
# status: whether a launch or an opt-in was refused.
Origin = Literal["input", "unknown", "status"]

BY_DEVICE = "a value that comes from the device in a way that is not followed"
_MAX_DEPTH = 120
_MAX_SOURCES = 16
_serials = itertools.count()
_NO_SYMBOLS: frozenset["Symbol"] = frozenset()


_BYTES_PER_TERM, _BYTES_PER_SYMBOL = 700, 50
_made = SimpleNamespace(bytes=0)


def bytes_of_terms() -> int:
    """Roughly, of all that this process has made. It is counted and not measured, so every machine gives the same."""
    return int(_made.bytes)


class Answer(int):
    """A number that the device gave, or that follows from one. Another device may give another."""

    __slots__ = ()


class Term:
    __slots__ = (
        "depth",
        "facts",
        "first_depth",
        "from_device",
        "high",
        "kind",
        "low",
        "op",
        "operands",
        "serial",
        "symbols",
        "uses",
    )

    def __init__(
        self, op: str, operands: tuple["Number", ...], kind: IntType | None, interval: Interval
    ) -> None:
        self.op, self.operands, self.kind, self.serial = op, operands, kind, next(_serials)
        _made.bytes += _BYTES_PER_TERM
        self.low, self.high = interval
        self.symbols, self.depth, self.from_device = _NO_SYMBOLS, 0, False
        self.uses: dict[Hashable, Number] = {}  # the terms that were built on it, so that each is built once
        self.facts: dict[Hashable, object] = {}  # what has been worked out of conditions that end in it
        self.first_depth = sys.maxsize  # the least at which any path compares it
        for operand in operands:
            if isinstance(operand, Term):
                if not operand.symbols <= self.symbols:
                    self.symbols = self.symbols | operand.symbols if self.symbols else operand.symbols
                    _made.bytes += (
                        _BYTES_PER_SYMBOL * len(self.symbols) * (self.symbols is not operand.symbols)
                    )
                self.depth = max(self.depth, operand.depth + 1)
                self.from_device |= operand.from_device
            elif type(operand) is Answer:
                self.from_device = True

    def __repr__(self) -> str:
        return f"({self.op} {' '.join(map(repr, self.operands))})" if self.depth < 8 else f"({self.op} ...)"


class Symbol(Term):
    """A value that is not known. It also serves as a struct, or a pointer, whose parts are not known."""

    __slots__ = ("doubt", "holder", "is_named", "name", "origin", "sources", "step")

    def __init__(
        self,
        origin: Origin,
        name: str = "",
        kind: IntType | None = None,
        doubt: str | None = None,
        sources: frozenset[Term] = frozenset(),
        interval: Interval | None = None,
    ) -> None:
        super().__init__("symbol", (), kind, interval or (kind or LONG).interval)
        self.symbols, self.from_device = frozenset([self]), doubt is not None
        self.origin, self.name = origin, name
        self.is_named = False  # after a variable of the source
        self.doubt = doubt  # what it is, if the device may decide it
        self.sources = sources  # the inputs and addresses that it was worked out from
        self.step: Hashable = None  # the field of another symbol that it is
        self.holder: Hashable = None  # the global or field that it was read from

    def part(self, step: Hashable) -> "Symbol":
        if (found := self.uses.get(("part", step))) is None:
            name = self.name if step == "*" else step if isinstance(step, str) else f"{self.name}[{step}]"
            name = name if isinstance(step, str | int) else self.name
            found = self.uses["part", step] = Symbol(self.origin, name, None, self.doubt, self.sources)
            found.step = self.step if isinstance(step, int | Term) else step
        assert isinstance(found, Symbol)
        return found

    def declare(self, kind: IntType) -> None:
        """Give it the type of the first variable that holds it."""
        if self.kind is None and not self.uses and (self.low, self.high) == LONG.interval:
            self.kind, (self.low, self.high) = kind, kind.interval

    def __repr__(self) -> str:
        return f"{self.origin[0]}:{self.name}{'!' * bool(self.doubt)}"


Number = int | Term


def interval_of(value: Number) -> Interval:
    return (value.low, value.high) if isinstance(value, Term) else (value, value)


def symbols_of(*values: Number) -> frozenset[Symbol]:
    return _NO_SYMBOLS.union(*(value.symbols for value in values if isinstance(value, Term)))


def is_from_device(value: Number) -> bool:
    return value.from_device if isinstance(value, Term) else type(value) is Answer


def unknown(*values: Number, doubt: str | None = None) -> Symbol:
    """Something that is made of these in a way that is not followed."""
    if not any(isinstance(value, Term | Answer) for value in values):
        return Symbol("unknown", doubt=doubt)
    symbols = symbols_of(*values)
    doubt = doubt or min((symbol.doubt for symbol in symbols if symbol.doubt), default=None)
    doubt = doubt or (BY_DEVICE if any(map(is_from_device, values)) else None)
    addresses = [
        leaf for value in values for leaf in leaves(value) if isinstance(leaf, Term) and leaf.op == "address"
    ]
    sources = frozenset[Term](addresses).union(symbols, *(symbol.sources for symbol in symbols))
    sources = frozenset(it for it in sources if not isinstance(it, Symbol) or it.origin == "input")
    if len(sources) > _MAX_SOURCES:  # the oldest are the program's own variables and its first inputs
        sources = frozenset(sorted(sources, key=lambda it: it.serial)[:_MAX_SOURCES])
    return Symbol("unknown", doubt=doubt, sources=sources)


def leaves(value: Number) -> list[Number]:
    """The alternatives of a choice, and of the choices within it."""
    if not isinstance(value, Term) or value.op != "?":
        return [value]
    found: dict[Number, None] = {}
    waiting: list[Number] = [value]
    while waiting:
        if (value := waiting.pop()) not in found:
            found[value] = None
            waiting += value.operands[1:] if isinstance(value, Term) and value.op == "?" else ()
    return [leaf for leaf in found if not isinstance(leaf, Term) or leaf.op != "?"]


def binary(name: str, a: Number, b: Number, kind: IntType | None = None) -> Number:
    if name in _REWRITTEN:
        return _rewritten(name, a, b)
    if not isinstance(a, Term):
        if not isinstance(b, Term):
            result = compute(name, a, b, kind)
            if result is None:
                return unknown(a, b)
            return Answer(result) if type(a) is Answer or type(b) is Answer else result
        if name in _COMMUTATIVE:
            a, b = b, a
        elif name == "<":
            return negation(binary("<", b, binary("+", a, 1)))
    if isinstance(a, Term) and (simpler := _simplified(name, a, b, kind)) is not None:
        return simpler
    kind = BOOL if name in ("<", "==") else kind
    return _built(name, (a, b), kind, fitted(spread(name, interval_of(a), interval_of(b)), kind))


def cast(value: Number, kind: IntType | None) -> Number:
    if kind is None:
        return value
    if not isinstance(value, Term):
        return type(value)(wrap(value, kind))
    least, most = kind.interval
    if value.op == "address" or (least <= value.low and value.high <= most):
        return value
    if value.op == "cast" and value.kind and value.kind.bits >= kind.bits:
        return cast(value.operands[0], kind)
    return _built("cast", (value,), kind, fitted((value.low, value.high), kind))


def truth(value: Number) -> Number:
    """1 if it is not zero, or else 0."""
    if isinstance(value, Term) and value.low >= 0 and value.high <= 1:
        return value
    return negation(binary("==", value, 0))


def negation(condition: Number) -> Number:
    if not isinstance(condition, Term):
        return type(condition)(0 if condition else 1)
    return condition.operands[0] if condition.op == "!" else _built("!", (condition,), BOOL, (0, 1))


def both(one: Number, other: Number) -> Number:
    return choice(one, other, 0)


def either(one: Number, other: Number) -> Number:
    return choice(one, 1, other)


def choice(condition: Number, yes: Number, no: Number) -> Number:
    """`condition` is 0 or 1."""
    if not isinstance(condition, Term):
        chosen = yes if condition else no
        return Answer(chosen) if type(condition) is Answer and isinstance(chosen, int) else chosen
    if condition.op == "!":
        return choice(condition.operands[0], no, yes)
    if isinstance(yes, Term) and yes.op == "?" and yes.operands[0] is condition:
        yes = yes.operands[1]
    if isinstance(no, Term) and no.op == "?" and no.operands[0] is condition:
        no = no.operands[2]
    if yes == no:
        return no if type(no) is Answer else yes
    if type(yes) is type(no) is int and (yes, no) in ((1, 0), (0, 1)):
        return condition if yes else negation(condition)
    (low, high), (other_low, other_high) = arms(condition, yes, no, interval_of)
    return _built("?", (condition, yes, no), None, (min(low, other_low), max(high, other_high)))


def grown(value: Number) -> Number:
    """The result of a loop that nothing is known to end. The values that it passes are not provided for."""
    return _built("grown", (value,), None, interval_of(value)) if isinstance(value, Term) else value


def arms(
    condition: Number, yes: Number, no: Number, interval: Callable[[Number], Interval]
) -> tuple[Interval, Interval]:
    """The intervals of a choice's alternatives, given that each is chosen, as for `min` and `max`."""
    first, second = interval(yes), interval(no)
    if isinstance(condition, Term) and condition.op == "<":
        left, right = condition.operands
        (left_low, _), (_, right_high) = interval(left), interval(right)
        if yes is left:
            first = (first[0], max(min(first[1], right_high - 1), first[0]))
        elif yes is right:
            first = (min(max(first[0], left_low + 1), first[1]), first[1])
        if no is left:
            second = (min(max(second[0], interval(right)[0]), second[1]), second[1])
        elif no is right:
            second = (second[0], max(min(second[1], interval(left)[1]), second[0]))
    return first, second


_COMMUTATIVE = frozenset(["+", "*", "&", "|", "^", "=="])
_REWRITTEN = frozenset(["!=", "<=", ">", ">=", "min", "max"])


def _rewritten(name: str, a: Number, b: Number) -> Number:
    if name == "!=":
        return negation(binary("==", a, b))
    if name in ("min", "max"):
        return choice(binary("<", a, b), *((a, b) if name == "min" else (b, a)))
    less = binary("<", a, b) if name == ">=" else binary("<", b, a)
    return less if name == ">" else negation(less)


def _simplified(name: str, a: Term, b: Number, kind: IntType | None) -> Number | None:
    if isinstance(b, Term):
        if a is b and name in ("==", "<", "-", "^"):
            return int(name == "==")
        if a.low >= 0 and b.low >= 0 and a.high <= 1 and b.high <= 1 and name in ("&", "|"):
            return both(a, b) if name == "&" else either(a, b)
        return None
    if type(b) is int:
        if (b == 0 and name in ("+", "-", "|", "^", "<<", ">>")) or (b == 1 and name in ("*", "/")):
            return cast(a, kind)
        if a.low == 0 and a.high == 1 and (name, b) in (("==", 0), ("^", 1), ("==", 1), ("&", 1)):
            return negation(a) if (name, b) in (("==", 0), ("^", 1)) else a
    if a.op == "?" and name in ("==", "<") and not any(isinstance(arm, Term) for arm in a.operands[1:]):
        return choice(a.operands[0], binary(name, a.operands[1], b), binary(name, a.operands[2], b))
    return None


def _built(op: str, operands: tuple[Number, ...], kind: IntType | None, interval: Interval) -> Number:
    if interval[0] == interval[1]:
        return Answer(interval[0]) if any(map(is_from_device, operands)) else int(interval[0])
    # The newest operand keeps it, so that a long-lived symbol does not keep all that was ever built on it.
    home = max((it for it in operands if isinstance(it, Term)), key=_depth)
    key = (op, operands, kind, Answer in map(type, operands))
    if (term := home.uses.get(key)) is None:
        term = Term(op, operands, kind, interval)
        if term.depth > _MAX_DEPTH:
            term = unknown(term)
            term.low, term.high = interval if interval != ANY else LONG.interval
        home.uses[key] = term
    return term


def _depth(term: Term) -> int:
    return term.depth
