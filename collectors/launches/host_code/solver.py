"""Find inputs with which conditions hold.

It starts from inputs that satisfy the conditions before, and mends one false condition at a time by working back
from the value that is wanted to an input that would give it. Whatever it finds has been checked by evaluation.
"""

import random
from collections.abc import Iterable, Sequence
from typing import cast

from collectors.launches.host_code.arithmetic import HUGE, compute, wrap
from collectors.launches.host_code.effort import Effort
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.ranges import is_impossible
from collectors.launches.host_code.terms import Number, Symbol, Term, interval_of

Model = dict[Symbol, int]  # a symbol that it lacks has its `usual` value

_QUICK_MOVES, _MOVES = 12, 90
_WORK_PER_MOVE = 150


def usual(symbol: Symbol) -> int:
    return 0 if symbol.origin == "status" else min(max(1, symbol.low), symbol.high)


class Values:
    """Terms under one model."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._found: dict[Term, int] = {}

    def of(self, term: Number) -> int:
        if not isinstance(term, Term):
            return term
        if (value := self._found.get(term)) is not None:
            return value
        op, operands = term.op, term.operands
        if isinstance(term, Symbol):
            value = self.model[term] if term in self.model else usual(term)
        elif op == "?":
            value = self.of(operands[1] if self.of(operands[0]) else operands[2])
        elif op == "!":
            value = 0 if self.of(operands[0]) else 1
        elif len(operands) == 2:
            value = compute(op, self.of(operands[0]), self.of(operands[1]), term.kind) or 0
        else:
            value = wrap(self.of(operands[0]), term.kind) if operands else term.low
        self._found[term] = value
        return value

    def __len__(self) -> int:
        return len(self._found)

    def read(self) -> list[Symbol]:
        """The symbols that the values so far depend on."""
        return [term for term in self._found if isinstance(term, Symbol)]


def solve(path: Path | None) -> Model | bool:
    """A model; or else whether there may be one all the same."""
    if path is None:
        return False
    unsolved = []
    while path.model is None and path.parent:
        unsolved.append(path)
        path = path.parent
    model = {} if path.model is None else path.model
    for path in reversed(unsolved):
        assert path.condition
        if model is True:
            is_last = path is unsolved[0] and not path.effort.is_used_up
            model = not is_last or not is_impossible(related(path, path.condition.symbols), path.effort)
        elif model is not False and not _holds(path, model):
            model = _mended(related(path, path.condition.symbols), model, path.effort)
        path.model = model
    return model


def _holds(path: Path, model: Model) -> bool:
    values = Values(model)
    holds = bool(path.condition and values.of(path.condition))
    path.effort.spent += len(values) // 2
    return holds


def related(path: Path, symbols: Iterable[Symbol]) -> list[Term]:
    """The conditions that bear on these symbols, directly or through others. The latest comes first."""
    wanted = set(symbols)
    conditions = list(path.conditions_on(wanted))
    found: set[Term] = set()
    while new := [it for it in conditions if it not in found and not wanted.isdisjoint(it.symbols)]:
        found.update(new)
        wanted.update(*(it.symbols for it in new))
    return [it for it in conditions if it in found]


def _mended(conditions: Sequence[Term], start: Model, effort: Effort) -> Model | bool:
    # Many paths end in the same few conditions, as the cases of one `switch` in each copy of a template do.
    key = ("solved", *conditions)
    known = cast(Model | bool | None, conditions[0].facts.get(key))
    if known is None:
        found = _search(conditions, start, _QUICK_MOVES, effort)
        if found is None and not effort.is_used_up and is_impossible(conditions, effort):
            known = False
        elif found is None and (
            effort.is_short or (found := _search(conditions, start, _MOVES, effort)) is None
        ):
            known = True
        else:
            known = {it: found.get(it, usual(it)) for condition in conditions for it in condition.symbols}
        conditions[0].facts[key] = known
    return known if isinstance(known, bool) else start | known


def _search(conditions: Sequence[Term], start: Model, moves: int, effort: Effort) -> Model | None:
    dice, model, last = random.Random(moves), dict(start), effort.spent + _WORK_PER_MOVE * moves
    for move in range(moves):
        values = Values(model)
        if not (false := [it for it in conditions if not values.of(it)]):
            return model
        effort.spent += len(values)
        if effort.spent > last and move > 2:
            break
        if move % 30 == 29:
            model = dict(start)
        elif change := (mover := _Mover(values, dice)).towards(dice.choice(false), 1, 1):
            model[change[0]] = change[1]
        else:
            effort.spent += 4 * mover.steps
    return None


class _Mover:
    def __init__(self, values: Values, dice: random.Random) -> None:
        self._value, self._dice, self.steps = values.of, dice, 0

    def towards(self, term: Number, low: int, high: int) -> tuple[Symbol, int] | None:
        """A new value for one symbol, which brings the term into the interval or a step nearer."""
        least, most = interval_of(term)
        low, high, self.steps = max(low, least), min(high, most), self.steps + 1
        if not isinstance(term, Term) or low > high or self.steps > 200:
            return None
        if isinstance(term, Symbol):
            value = min(max(self._value(term), low), high)
            if self._dice.random() < 0.15:
                value += self._dice.choice((1, 2, 32, 256, 4096)) * (1 if value == low else -1)
            return term, min(max(value, low), high)
        options = self._options(term, low, high)
        if len(options) > 1 and self._dice.random() < 0.4:
            self._dice.shuffle(options)
        return next(filter(None, (self.towards(*option) for option in options)), None)

    def _options(self, term: Term, low: int, high: int) -> list[tuple[Number, int, int]]:
        op, operands = term.op, term.operands
        if op == "!":
            return [(operands[0], 1 - high, 1 - low)]
        if op == "?":
            taken = self._value(operands[0])
            this, other = (operands[1], operands[2]) if taken else (operands[2], operands[1])
            flip = (operands[0], 1 - taken, 1 - taken)
            if low <= self._value(other) <= high:
                return [(this, low, high), flip]
            least, most = interval_of(other)
            return [(this, low, high), (other, low, high)] + [flip] * (least <= high and low <= most)
        if len(operands) < 2:
            return [(operand, low, high) for operand in operands]
        (a, b), x, y = operands, self._value(operands[0]), self._value(operands[1])
        if op == "<":
            # Raising a size is likelier to leave the other conditions true than taking one to zero.
            return [(b, x + 1, HUGE), (a, -HUGE, y - 1)] if low else [(a, y, HUGE), (b, -HUGE, x)]
        if op == "==":
            if low:
                return [(a, y, y), (b, x, x)] if x < y else [(b, x, x), (a, y, y)]
            return [(a, y + 1, HUGE), (b, x + 1, HUGE), (a, -HUGE, y - 1)]
        if op == "+":
            y = y - (1 << term.kind.bits) if term.kind and y >> term.kind.bits - 1 > 0 else y
            return [(a, low - y, high - y), (b, low - x, high - x)]
        if op == "-":
            return [(a, low + y, high + y), (b, x - high, x - low)]
        if op == "*":
            return [_factor(a, y, low, high), _factor(b, x, low, high)]
        if op == "<<":
            return [_factor(a, 1 << y % 64, low, high), (b, max(low // max(x, 1) - 1, 0).bit_length(), 63)]
        if op in ("/", ">>"):
            step = max(y if op == "/" else 1 << y % 64, 1)
            divisors = (b, x // max(high + 1, 1) + 1, x // low if low > 0 else HUGE)
            return [(a, low * step, high * step + step - 1), *[divisors] * (op == "/")]
        if op == "%" or (op == "&" and y > 0 and not y & y + 1):
            step = max(y + (op == "&"), 1)
            wanted = x + (max(low, 0) - x) % step
            return [(a, wanted, wanted), (b, max(low + 1, 1), max(low + 1, 1))]
        wanted = min(max(self._value(term), low), high)
        if op == "|" and low < high:
            return [(a, low, high), (b, low, high)]
        bits = wanted ^ self._value(term)
        return [(a, x ^ bits, x ^ bits), (b, y ^ bits, y ^ bits), (a, low, high)]


def _factor(term: Number, other: int, low: int, high: int) -> tuple[Number, int, int]:
    return (term, -(-low // other), high // other) if other > 0 else (term, 1, HUGE)
