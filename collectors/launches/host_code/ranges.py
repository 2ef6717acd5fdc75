"""The interval that each term lies in where some conditions hold, and proofs that they cannot all hold."""

from collections.abc import Iterable, Sequence

from collectors.launches.host_code.arithmetic import HUGE, Interval, fitted, spread
from collectors.launches.host_code.effort import Effort
from collectors.launches.host_code.terms import Number, Symbol, Term, arms

# A test against a number this large guards a type. It does not provide for such a size.
LARGEST_CAP = 1 << 24
UNBOUNDED = 1 << 100  # an upper end from here on is none
_MAX_WORK = 1500
_MAX_PROOF_WORK = 5000


class Contradiction(Exception):
    """The conditions cannot all hold."""


class Ranges:
    """True of every run of the program."""

    def __init__(self, conditions: Iterable[Term] = ()) -> None:
        self.assumed: dict[Term, Interval] = {}
        self._holes: set[tuple[Term, int]] = set()
        self._found: dict[Term, Interval] = {}
        self.work = 0  # past a limit, conditions are ignored, which only widens the intervals
        conditions = sorted(conditions, key=lambda it: it.depth)
        # An earlier condition may say more once a later one is known.
        for condition in conditions + conditions[:-1]:
            self.assume(condition, 1, 1)

    def copy(self) -> "Ranges":
        other = type(self)()
        other.assumed, other._holes, other._found = dict(self.assumed), set(self._holes), dict(self._found)
        return other

    def of(self, term: Number) -> Interval:
        if not isinstance(term, Term):
            return term, term
        if (found := self._found.get(term)) is None:
            self.work += 1
            low, high = self._work_out(term)
            if assumed := self.assumed.get(term):
                low, high = max(low, assumed[0]), min(high, assumed[1])
                if low > high:
                    raise Contradiction
            found = self._found[term] = (low, high)
        return found

    def assume(self, term: Number, low: int, high: int) -> None:
        if self.work < _MAX_WORK:
            self._narrow(term, low, high)

    def _narrow(self, term: Number, low: int, high: int) -> None:
        least, most = self.of(term)
        low, high = max(low, least), min(high, most)
        while isinstance(term, Term) and low <= high and (term, low) in self._holes:
            low += 1
        while isinstance(term, Term) and low <= high and (term, high) in self._holes:
            high -= 1
        if low > high:
            raise Contradiction
        self.work += 1
        if not isinstance(term, Term) or self.work > _MAX_WORK:
            return
        if (low, high) != (least, most):
            self.assumed[term] = (low, high)
            self._forget_above(term)
            self._found[term] = (low, high)
        elif term not in self.assumed:
            return
        if term.op == "!":
            self._narrow(term.operands[0], 1 - high, 1 - low)
        elif term.op == "?":
            self._narrow_choice(term, low, high)
        elif term.op in ("<", "==") and low == high:
            self._narrow_comparison(term, bool(low))
        elif term.op in ("cast", "grown", "+", "-", "*", "/"):
            self._narrow_operand(term, low, high)

    def _forget_above(self, term: Term) -> None:
        depth, symbols = term.depth, term.symbols
        self.work += len(self._found) // 32
        for other in [it for it in self._found if it.depth > depth and symbols <= it.symbols]:
            del self._found[other]

    def _narrow_choice(self, term: Term, low: int, high: int) -> None:
        condition, yes, no = term.operands
        can_be = self.of(condition)
        fits = [low <= arm[1] and arm[0] <= high for arm in (self.of(yes), self.of(no))]
        if not fits[0] or not can_be[1]:
            self._narrow(condition, 0, 0)
            self._narrow(no, low, high)
        elif not fits[1] or can_be[0]:
            self._narrow(condition, 1, 1)
            self._narrow(yes, low, high)

    def _narrow_comparison(self, term: Term, holds: bool) -> None:
        a, b = term.operands
        (a_low, a_high), (b_low, b_high) = self.of(a), self.of(b)
        if term.op == "<" and holds:
            self._narrow(a, -HUGE, self._cap(b_high - 1))
            self._narrow(b, a_low + 1, HUGE)
        elif term.op == "<":
            self._narrow(a, b_low, HUGE)
            self._narrow(b, -HUGE, self._cap(a_high))
        elif holds:
            self._narrow(a, b_low, b_high)
            self._narrow(b, a_low, a_high)
        elif b_low == b_high and isinstance(a, Term):
            self._holes.add((a, b_low))
            self._forget_above(a)
            self._narrow(a, -HUGE, HUGE)

    def _narrow_operand(self, term: Term, low: int, high: int) -> None:
        a, b = (*term.operands, 0)[:2]
        name, (step, other_end) = "+" if term.op in ("cast", "grown") else term.op, self.of(b)
        if step != other_end or (name in ("*", "/") and step <= 0):
            return
        exact = spread(name, self.of(a), (step, step))
        if not self._is_exact(exact, term):
            # It wraps, but only one of the numbers that wrap to the interval may be within reach.
            size = 1 << term.kind.bits if term.kind else HUGE
            turns = range(-((high - exact[0]) // size), (exact[1] - low) // size + 1)
            if name != "+" or not turns or turns[0] != turns[-1]:
                return
            low, high = low + turns[0] * size, high + turns[0] * size
        if name in ("+", "-"):
            step = step if name == "+" else -step
            self._narrow(a, low - step, high - step)
        elif name == "*":
            self._narrow(a, -(-low // step), high // step)
        else:
            self._narrow(a, low * step - (step - 1) * (low <= 0), high * step + (step - 1) * (high >= 0))

    def _work_out(self, term: Term) -> Interval:
        if not term.operands:
            return self._of_leaf(term)
        if term.op == "?":
            condition, yes, no = term.operands
            low, high = self.of(condition)
            if low == high:
                return self.of(yes if low else no)
            first, second = arms(condition, yes, no, self.of)
            return min(first[0], second[0]), max(first[1], second[1])
        a = self.of(term.operands[0])
        if term.op == "!":
            return 1 - a[1], 1 - a[0]
        if len(term.operands) == 1:
            return self._fitted(a, term)
        b = self.of(term.operands[1])
        if term.op == "==" and b[0] == b[1] and (term.operands[0], b[0]) in self._holes:
            return 0, 0
        return self._fitted(spread(term.op, a, b), term)

    def _of_leaf(self, term: Term) -> Interval:
        return term.low, term.high

    def _fitted(self, interval: Interval, term: Term) -> Interval:
        return fitted(interval, term.kind)

    def _is_exact(self, interval: Interval, term: Term) -> bool:
        return fitted(interval, term.kind) == interval

    def _cap(self, high: int) -> int:
        return high


class Sizes(Ranges):
    """What the code itself allows of sizes: no input is negative, nothing overflows, and a type sets no bound."""

    def _of_leaf(self, term: Term) -> Interval:
        if isinstance(term, Symbol) and term.high > 1:
            return max(term.low, 0), HUGE
        return term.low, term.high

    def _fitted(self, interval: Interval, term: Term) -> Interval:
        low, high = interval
        if high < UNBOUNDED and low > 0:
            return fitted(interval, term.kind)
        return max(low, -HUGE), HUGE if high >= UNBOUNDED else high

    def _is_exact(self, interval: Interval, term: Term) -> bool:
        return self._fitted(interval, term)[0] == interval[0]

    def _cap(self, high: int) -> int:
        return high if high < LARGEST_CAP else HUGE


def is_impossible(conditions: Sequence[Term], effort: Effort) -> bool:
    """True only if it is proved, by intervals, for each way in which the choices can go."""
    last = effort.spent + _MAX_PROOF_WORK

    def is_refuted(ranges: Ranges, assumptions: Iterable[tuple[Number, int]]) -> bool:
        try:
            for term, value in assumptions:
                ranges.assume(term, value, value)
            split = None if effort.is_short or effort.spent > last else _open_choice(ranges, conditions)
        except Contradiction:
            return True
        finally:
            effort.spent += ranges.work + len(conditions)
        sides = ([(split, side), *given] for side in (1, 0) if split)
        return split is not None and all(is_refuted(ranges.copy(), side) for side in sides)

    given: list[tuple[Number, int]] = [(it, 1) for it in sorted(conditions, key=lambda it: it.depth)]
    return is_refuted(Ranges(), given + given[:-1])


def _open_choice(ranges: Ranges, conditions: Sequence[Term]) -> Number | None:
    waiting, seen = list(conditions), set(conditions)
    for term in waiting:
        operands = term.operands
        if term.op == "?":
            low, high = ranges.of(operands[0])
            if low != high:
                return operands[0]
            operands = (operands[0], operands[1 if low else 2])
        new = [it for it in operands if isinstance(it, Term) and it not in seen]
        seen.update(new)
        waiting += new
    return None
