"""Whether inputs that reach a launch can be trusted to, on the device."""

from collections.abc import Iterable
from itertools import product

from collectors.launches.host_code.arithmetic import Interval
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.ranges import Ranges
from collectors.launches.host_code.solver import Model, Values, usual
from collectors.launches.host_code.terms import Number, Symbol, Term

_MAX_SPLIT = 3

UNSOLVED = "conditions for which no input was found"
_NOT_FOLLOWED = "a value that the program works out in a way that is not followed"


def doubt_about(path: Path, model: Model | bool, sizes: Iterable[Number] = ()) -> str | None:
    """What the path, or one of the sizes, depends on that the inputs do not settle."""
    if isinstance(model, bool):
        return UNSOLVED
    values = Values(model)
    for size in sizes:
        values.of(size)
    read = values.read()
    if guessed := [symbol for symbol in read if symbol.origin == "unknown"]:
        return min(symbol.doubt or _NOT_FOLLOWED for symbol in guessed)
    reasons = {symbol: reason for symbol in path.unsettled if (reason := _reason(symbol, read))}
    if reasons:
        pinned = _Pinned(model, {symbol: (symbol.low, symbol.high) for symbol in reasons})
        for condition in path.conditions():
            free = [symbol for symbol in condition.symbols if symbol in reasons]
            if free and pinned.of(condition)[0] == 0 and not _holds_either_way(condition, model, free):
                return min(reasons[symbol] for symbol in free)
    return None


def _holds_either_way(condition: Term, model: Model, free: list[Symbol]) -> bool:
    """Whether each of a few symbols may be true or false, as where both sides of a branch on it meet again."""
    if len(free) > _MAX_SPLIT:
        return False
    signs = (
        [
            (low, high)
            for low, high in (
                (it.low, min(it.high, -1)),
                (max(it.low, 0), min(it.high, 0)),
                (max(it.low, 1), it.high),
            )
            if low <= high
        ]
        for it in free
    )
    return all(
        _Pinned(model, dict(zip(free, own, strict=True))).of(condition)[0] != 0 for own in product(*signs)
    )


def _reason(symbol: Symbol, read: list[Symbol]) -> str | None:
    if symbol.doubt or symbol.sources.isdisjoint(read):
        return symbol.doubt
    # It may be the very test that keeps the size in bounds.
    return f"what {symbol.name} makes of the input" if symbol.name.endswith("()") else _NOT_FOLLOWED


class _Pinned(Ranges):
    """Each symbol has the model's value, but for some that may have any in an interval."""

    def __init__(self, model: Model, free: dict[Symbol, Interval]) -> None:
        super().__init__()
        self._model, self._free = model, free

    def _of_leaf(self, term: Term) -> Interval:
        if not isinstance(term, Symbol):
            return term.low, term.low
        if term in self._free:
            return self._free[term]
        value = self._model.get(term, usual(term))
        return value, value
