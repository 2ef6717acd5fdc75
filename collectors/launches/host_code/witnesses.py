"""Whether inputs that reach a launch can be trusted to, on the device."""

from collections.abc import Iterable

from collectors.launches.host_code.arithmetic import Interval
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.ranges import Ranges
from collectors.launches.host_code.solver import Model, Values, usual
from collectors.launches.host_code.terms import Number, Symbol, Term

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
        pinned = _Pinned(model, reasons)
        for condition in path.conditions():
            if not condition.symbols.isdisjoint(reasons) and pinned.of(condition)[0] == 0:
                return min(reasons[symbol] for symbol in condition.symbols if symbol in reasons)
    return None


def _reason(symbol: Symbol, read: list[Symbol]) -> str | None:
    if symbol.doubt or symbol.sources.isdisjoint(read):
        return symbol.doubt
    # It may be the very test that keeps the size in bounds.
    return f"what {symbol.name} makes of the input" if symbol.name.endswith("()") else _NOT_FOLLOWED


class _Pinned(Ranges):
    """Each symbol has the model's value, but for some that may have any."""

    def __init__(self, model: Model, free: Iterable[Symbol]) -> None:
        super().__init__()
        self._model, self._free = model, set(free)

    def _of_leaf(self, term: Term) -> Interval:
        if not isinstance(term, Symbol):
            return term.low, term.low
        if term in self._free:
            return term.low, term.high
        value = self._model.get(term, usual(term))
        return value, value
