"""Run a loop turn by turn while that is cheap and tells something, and then once for all the turns that are left."""

from collections.abc import Callable
from typing import NamedTuple

from collectors.launches.host_code.arithmetic import HUGE
from collectors.launches.host_code.events import Events, Tally
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.state import State, merge
from collectors.launches.host_code.terms import Number, Symbol, Term, grown, interval_of, leaves, unknown
from collectors.launches.host_code.values import Record, Value, part_of, steps_of

Exits = list[tuple[str, State]]  # each with the block that it goes to

_MAX_TURNS, _MAX_OPEN_TURNS = 130, 34  # an open turn is one after which an input may end the loop
_MAX_STEPS, _MAX_OPEN_STEPS, _MAX_LAUNCHING_STEPS = 4000, 1500, 100_000
_MAX_TEST_DEPTH = 72  # of the condition on which a loop goes on
_MAX_WIDENINGS = 5
_LARGEST_COUNT = 1 << 30


class Turn(NamedTuple):
    again: list[State]
    exits: Exits


def run_loop(
    state: State, turn: Callable[[State], Turn], tally: Callable[[], Tally], events: Events
) -> Exits:
    exits: Exits = []
    first, start = state.copy(state.path), tally()
    second, first_exits, first_launches = first, 0, 0
    for count in range(1, _MAX_TURNS + 1):
        before, so_far = state.copy(state.path), tally()
        again, left = turn(state)
        exits += left
        if not again:
            return exits
        state = merge(again)
        if count == 1:
            second, first_exits, first_launches = state.copy(state.path), len(exits), len(events.launches)
        if (left and _is_far_gone(state.path)) or not _is_worth_another(
            count, bool(left), start, so_far, tally()
        ):
            break
    if not exits:
        return _remaining_turns(before, state, turn)
    # A size that grows until an input ends the loop is not provided for, so only the first turn's launches count.
    if len(events.launches) > first_launches:
        del events.launches[first_launches:], exits[first_exits:]
        before, state = first, second
    return _marked_as_grown(first, exits + _remaining_turns(before, state, turn))


def _is_far_gone(path: Path) -> bool:
    """Whether the test on which a loop goes on has grown too deep, or compares with a number that will overflow."""
    is_large = any(_LARGEST_COUNT // 8 < end < HUGE for end in path.interval)
    return is_large or bool(path.condition and path.condition.depth > _MAX_TEST_DEPTH)


def _is_worth_another(count: int, is_open: bool, start: Tally, before: Tally, now: Tally) -> bool:
    spent = now.steps - start.steps
    if now.launches > start.launches:
        has_new_block = now.blocks > before.blocks
        if is_open:
            return has_new_block and count < _MAX_OPEN_TURNS and spent < _MAX_OPEN_STEPS
        return spent < (_MAX_LAUNCHING_STEPS if has_new_block else _MAX_OPEN_STEPS)
    if is_open:
        return now.effects == before.effects and count < _MAX_OPEN_TURNS and spent < _MAX_OPEN_STEPS
    return spent < _MAX_STEPS


def _remaining_turns(before: State, state: State, turn: Callable[[State], Turn]) -> Exits:
    widener = _Widener()
    general = widener.states(before, state)
    for attempt in range(_MAX_WIDENINGS):
        again, exits = turn(general.copy(state.path))
        widener.has_changed, widener.keeps_bounds = False, bool(exits) and not attempt
        if again:
            general = widener.states(general, merge(again))
        if not widener.has_changed:
            break
    if len({target for target, _ in exits}) != 1:
        return exits
    # The loop is taken to end, so what follows it does not depend on how.
    left = merge([it for _, it in exits])
    left.path = state.path
    return [(exits[0][0], left)]


class _Widener:
    """Puts an unknown in the place of whatever a turn has changed."""

    def __init__(self) -> None:
        self.has_changed, self.keeps_bounds = False, True
        self._made: set[Number] = set()

    def states(self, old: State, new: State) -> State:
        memory = {}
        for thing, value in new.memory.items():
            earlier = old.memory.get(thing, thing.initial if thing.kind != "heap" else value)
            memory[thing] = self._value(unknown() if earlier is None else earlier, value)
        carried = {name: self._value(old.carried.get(name, it), it) for name, it in new.carried.items()}
        return State(new.path, memory, carried, new.deciding)

    def _value(self, old: Value, new: Value) -> Value:
        if old is new:
            return old
        if isinstance(old, Record) or isinstance(new, Record):
            steps = steps_of(old, new)
            rest = self._number(*(it.rest if isinstance(it, Record) else it for it in (old, new)))
            return Record({it: self._value(part_of(old, it), part_of(new, it)) for it in steps}, rest)
        return self._number(old, new)

    def _number(self, old: Number, new: Number) -> Number:
        if old == new:
            return new
        general = unknown(old, new)
        is_wide = isinstance(old, Symbol) and (
            old in self._made or (old.origin == "unknown" and old.step is not None)
        )
        if isinstance(old, Symbol) and is_wide and bool(general.doubt) == bool(old.doubt):
            is_counter = old.high == _LARGEST_COUNT
            if not is_counter or (self.keeps_bounds and interval_of(new)[0] >= old.low):
                return old
        elif isinstance(old, int) and isinstance(new, int) and old < new < _LARGEST_COUNT // 2:
            general.low, general.high = int(new), _LARGEST_COUNT
        self._made.add(general)
        self.has_changed = True
        return general


def _marked_as_grown(first: State, exits: Exits) -> Exits:
    def marked(old: Value | None, new: Value) -> Value:
        if isinstance(new, Record) and old is not new:
            return Record(
                {step: marked(old and part_of(old, step), it) for step, it in new.parts.items()}, new.rest
            )
        is_number = isinstance(new, Term) and new.op == "?" and not _is_address(new)
        return grown(new) if isinstance(new, Term) and is_number and old is not new else new

    merged = []
    for target in dict.fromkeys(target for target, _ in exits):
        state = merge([it for other, it in exits if other == target])
        state.carried = {name: marked(None, value) for name, value in state.carried.items()}
        state.memory = {it: marked(first.memory.get(it), value) for it, value in state.memory.items()}
        merged.append((target, state))
    return merged


def _is_address(value: Number) -> bool:
    return any(isinstance(leaf, Term) and leaf.op == "address" for leaf in leaves(value))
