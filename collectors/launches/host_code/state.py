"""All that is known at one point of a function, and what is known where ways meet."""

from collectors.launches.host_code.paths import Path, merge_ways
from collectors.launches.host_code.terms import Number
from collectors.launches.host_code.values import Object, Value, join


class State:
    __slots__ = ("carried", "deciding", "memory", "path")

    def __init__(
        self,
        path: Path,
        memory: dict[Object, Value],
        carried: dict[str, Value],
        deciding: frozenset[str | None] = frozenset(),
    ) -> None:
        self.path, self.memory = path, memory
        self.carried = carried  # what the next block's variables get: its phis, and a loop's results
        self.deciding = deciding  # where the branches that the device has decided meet again

    def copy(self, path: Path) -> "State":
        return State(path, dict(self.memory), dict(self.carried), self.deciding)


def merge(states: list[State]) -> State:
    if len(states) == 1:
        return states[0]
    path, state = merge_ways([(state.path, state) for state in states], _join)
    state.path = path
    return state


def _join(condition: Number, yes: State, no: State) -> State:
    """Both are used up."""
    memory, others = yes.memory, no.memory
    for thing, value in others.items():
        if (mine := memory.get(thing)) is not value:
            mine = _unwritten(thing, value) if mine is None else mine
            memory[thing] = join(condition, mine, value)
    if len(memory) > len(others):
        for thing in [it for it in memory if it not in others]:
            memory[thing] = join(condition, memory[thing], _unwritten(thing, memory[thing]))
    for name, value in no.carried.items():
        yes.carried[name] = join(condition, yes.carried.get(name, value), value)
    yes.deciding |= no.deciding
    return yes


def _unwritten(thing: Object, otherwise: Value) -> Value:
    """A variable that one way has not written is not read on that way."""
    return otherwise if thing.initial is None or thing.kind in ("local", "heap") else thing.initial
