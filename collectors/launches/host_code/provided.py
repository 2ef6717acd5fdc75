"""The values that the code provides for a size: by a constant, a default, a choice or a cap."""

from typing import NamedTuple

from collectors.launches.host_code.arithmetic import compute, wrap
from collectors.launches.host_code.ranges import Contradiction, Sizes
from collectors.launches.host_code.terms import Number, Term

LARGEST_SIZE = 1 << 30  # a bound from here on guards a type
_MAX_VALUES = 64


class Provided(NamedTuple):
    """Some of the values may be ruled out by conditions that intervals do not show."""

    values: frozenset[int]
    is_open: bool  # it can take other values too


def provided(term: Number, sizes: Sizes) -> Provided:
    found: dict[Term, Provided] = {}

    def of(term: Number) -> Provided:
        if not isinstance(term, Term):
            return Provided(frozenset([int(term)]), False)
        if term not in found:
            low, high = sizes.of(term)
            values, is_open = (frozenset([low]), False) if low == high else work_out(term, low, high)
            # Below zero, the interval is of a number that has not been wrapped yet.
            kept = sorted(it for it in values if low <= it <= high or low < 0)
            found[term] = Provided(frozenset(kept[-_MAX_VALUES:]), is_open or len(kept) > _MAX_VALUES)
        return found[term]

    def work_out(term: Term, low: int, high: int) -> tuple[frozenset[int], bool]:
        if (low, high) == (0, 1) and term.high == 1:
            return frozenset([0, 1]), False
        if term.op == "?":
            least, most = sizes.of(term.operands[0])
            arms = [
                of(arm)
                for arm, is_taken in zip(term.operands[1:], (most, not least), strict=True)
                if is_taken
            ]
            return frozenset().union(*(arm.values for arm in arms)), any(arm.is_open for arm in arms)
        if term.op == "cast":
            values, is_open = of(term.operands[0])  # a negative one marks a size that was not given
            return frozenset(wrap(it, term.kind) for it in values if it >= 0), is_open
        if term.op == "grown" and high < LARGEST_SIZE:
            return of(term.operands[0])
        if len(term.operands) != 2:
            return frozenset(), True
        a, b = map(of, term.operands)
        results = {compute(term.op, x, y, term.kind) for x in a.values for y in b.values}
        return frozenset(it for it in results if it is not None), a.is_open or b.is_open

    try:
        return of(term)
    except Contradiction:
        return Provided(frozenset(), True)
