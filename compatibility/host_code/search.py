"""Run a program from each of its entry points, and gather the launches with what guards them."""

from collections.abc import Iterable, Iterator
from typing import cast

from collectors.grouping import group_by
from collectors.identity.names import kernel_name
from compatibility.host_code.activation import TooLarge
from compatibility.host_code.attributes import Attributes
from compatibility.host_code.entries import Entries, weakest
from compatibility.host_code.events import (
    AttributeSet,
    CutShort,
    Event,
    Exposed,
    Launched,
    Stored,
)
from compatibility.host_code.interpreter import Interpreter
from compatibility.host_code.ir import Unit
from compatibility.host_code.program import Program
from compatibility.host_code.storage import Holders
from compatibility.host_code.values import CLEAN, Object, Taint, hearsay

_MAX_ROUNDS = 4


def find_launches(program: Program) -> list[tuple[Launched, Event]]:
    if not program.launchers:
        return []
    interpreter = Interpreter(program, Holders(program))
    # Most holders are filled where the device is queried. Knowing them first spares most of a second round.
    scout = Interpreter(program, interpreter.holders)
    _learn(scout, _Round(scout).run_only(program.direct_askers - program.launchers))
    for _ in range(_MAX_ROUNDS):
        events = _Round(interpreter).run()
        # A global may be read before the code that fills it has been seen.
        if not _learn(interpreter, events):
            break
    attributes, launches = (
        Attributes(program, events),
        [(it.what, it) for it in events if isinstance(it.what, Launched)],
    )
    # Giving up on an opt-in is a guard after all where some other launch is chosen by its result.
    chosen_by = {it.origin for _, event in launches for it in event.guard if it.kind in ("status", "relayed")}
    shapes = group_by(launches, lambda it: it[0].among)
    mixed = {among for among, own in shapes.items() if among and len({it.launch for it, _ in own}) > 1}

    def guard_of(what: Launched, event: Event) -> Taint:
        guard = frozenset(it for it in event.guard if it.kind != "checked" or it.origin in chosen_by)
        return guard | hearsay("which kernel a pointer holds") if what.among in mixed else guard

    return [
        (attributes.applied_to(what), event._replace(guard=guard_of(what, event))) for what, event in launches
    ]


class _Round:
    def __init__(self, interpreter: Interpreter) -> None:
        self._program, self._interpreter = interpreter.program, interpreter
        self._events: dict[Event, None] = {}
        self._by_start: dict[Object, list[Event]] = {}

    def run_only(self, functions: set[Object]) -> list[Event]:
        return [it for function in _in_order(functions) for it in self._events_of(function, CLEAN)]

    def run(self) -> list[Event]:
        tops = _in_order(self._program.entry_points())
        for function in tops:
            self._start(function, CLEAN)
        while waiting := {it: guard for it, guard in self._guards(Exposed).items() if self._is_untouched(it)}:
            for function in _in_order(waiting):
                self._start(function, waiting[function])
        self._guard_entries(set(tops))
        known = {(it.what.kernel, it.places[:1]) for it in self._events if isinstance(it.what, Launched)}
        # An exported function can be given other arguments than those that the build's own programs give it.
        for function, guard in self._guards(CutShort).items():
            events = self._events_of(function, guard)
            self._events |= {
                it: None
                for it in events
                if not isinstance(it.what, Launched) or (it.what.kernel, it.places[:1]) not in known
            }
        return list(self._events)

    def _is_untouched(self, function: Object) -> bool:
        return function not in self._by_start and function not in self._interpreter.called

    def _start(self, function: Object, guard: Taint) -> None:
        self._by_start[function] = self._events_of(function, guard)
        self._events |= dict.fromkeys(self._by_start[function])

    def _events_of(self, function: Object, guard: Taint) -> list[Event]:
        try:
            result = self._interpreter.start(function)
        except (TooLarge, RecursionError):
            self._program.too_large.add(kernel_name(function.name))
            return list(self._callees_of(function, guard))
        return [it._replace(guard=it.guard | guard) for it in (result.events if result else ())]

    def _callees_of(self, function: Object, guard: Taint) -> Iterator[Event]:
        """Each is then run on its own."""
        program, unit = self._program, cast(Unit, function.owner)
        if function in program.askers:
            guard |= hearsay(f"{kernel_name(function.name)}, which is too large to follow")
        for name in unit.mentions[function.name]:
            if (callee := program.resolve(unit, name)) in program.relevant:
                self._interpreter.called.discard(callee)
                yield Event(Exposed(callee), guard)
            elif program.role(name) == "attribute":
                yield Event(AttributeSet(None, None, None))

    def _guard_entries(self, tops: set[Object]) -> None:
        entries, self._events = Entries(self._program, self._events), {}
        for function, own in self._by_start.items():
            guard = entries.guard(function, is_exposed=function not in tops)
            self._events |= {
                it if isinstance(it.what, Stored) else it._replace(guard=it.guard | guard): None for it in own
            }

    def _guards(self, kind: type[Exposed] | type[CutShort]) -> dict[Object, Taint]:
        return weakest((it.what.function, it.guard) for it in self._events if isinstance(it.what, kind))


def _in_order(functions: Iterable[Object]) -> list[Object]:
    return sorted(functions, key=lambda it: it.name)


def _learn(interpreter: Interpreter, events: list[Event]) -> bool:
    """Whether anything that has been read turns out to hold more than was thought."""
    program, taints, grown = interpreter.program, interpreter.holders.taints, set()
    for event in events:
        if isinstance(event.what, Stored):
            known = taints.get(event.what.holder, CLEAN)
            if {cause.kind for cause in event.guard} - {cause.kind for cause in known}:
                taints[event.what.holder] = known | event.guard
                grown.add(event.what.holder)
    readers = program.users_of(grown) - program.relevant
    program.relevant |= readers
    return interpreter.forget(grown | readers) or bool(readers)
