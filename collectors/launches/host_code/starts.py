"""The functions from which runs start, and how far a launch that is found from each can be trusted."""

from collections.abc import Iterable
from typing import Literal, TypeVar

from collectors.grouping import group_by
from collectors.launches.host_code.outcomes import Outcome
from collectors.launches.host_code.program import Program
from collectors.launches.host_code.symbols import can_be_called_from_outside, class_of
from collectors.launches.host_code.values import Name

# entry: nothing in the build names it. pointer: its address is taken. part: its caller did not follow it.
# exported: the build's own calls keep it from some of its launches.
Kind = Literal["entry", "pointer", "part", "exported"]

_K = TypeVar("_K")

UNCONFIRMED = "its callers, which were not followed all the way to it"
_OUTSIDE = "arguments that only a caller outside this build could give"


class Starts:
    """For one device."""

    def __init__(self, program: Program, entries: list[Name]) -> None:
        self._program, self._entries = program, entries
        self.kinds: dict[Name, Kind] = {}
        self._exposed: dict[Name, str | None] = {}
        self._constructed: dict[str, str | None] = {}
        self._chosen_calls: set[int] = set()

    def missing(self, outcomes: dict[Name, Outcome]) -> list[Name]:
        """Those that have yet to be run, given what has been."""
        self.kinds = dict.fromkeys(self._entries, "entry")
        done: list[Outcome] = []
        waiting = list(self._entries)
        for find in (self._reached, self._exported):
            while waiting or (waiting := find(done)):
                if absent := [it for it in waiting if it not in outcomes]:
                    return absent
                done += [outcomes[it] for it in waiting]
                waiting = self._reached(done)
        self._exposed = _weakest(it for outcome in done for it in outcome.exposed.items())
        self._constructed = _weakest(it for outcome in done for it in outcome.constructed.items())
        self._chosen_calls = {count for outcome in done for count in outcome.chosen_calls}
        return []

    def doubt(self, start: Name) -> str | None:
        """What may keep the device from a function, whatever its arguments."""
        program, kind, owner = self._program, self.kinds[start], class_of(start.symbol)
        if kind in ("part", "exported") or start.symbol == "main":
            return _OUTSIDE if kind == "exported" else None
        if start.symbol in program.unseen.near_queries or not program.askers.isdisjoint(
            program.users.get(Name(start.symbol, None), ())
        ):
            return "a caller that queries the device, in code that was not read"
        is_pointed_to = kind == "pointer" or start.symbol in program.unseen.in_tables
        flow = program.flow(start) if is_pointed_to and self._chosen_calls else None
        if flow and len(flow.function.parameters) in self._chosen_calls:
            return "a call through a pointer that the device has a say in"
        if kind == "pointer":
            return self._exposed.get(start)
        # A method runs only where its object was made.
        if owner in self._constructed:
            return self._constructed[owner]
        if not program.askers.isdisjoint(program.launching_classes.get(owner, ())):
            return f"whether a {owner} is made, which code that queries the device decides"
        return None

    def is_dead(self, start: Name) -> bool:
        """Whether it lies in a program that never calls it. Its parameters are then nobody's inputs."""
        program = self._program
        is_named = start.symbol == "main" or any(
            start.symbol in it for it in (program.unseen.in_tables, program.unseen.used)
        )
        return self.kinds[start] == "entry" and not is_named and program.is_in_a_program(start)

    def _reached(self, done: list[Outcome]) -> list[Name]:
        entered = {name for outcome in done for name in outcome.entered}
        parts = {name for outcome in done for name in outcome.deferred} - self.kinds.keys()
        pointers = {name for outcome in done for name in outcome.exposed} - self.kinds.keys() - entered
        self.kinds |= dict.fromkeys(sorted(parts), "part")
        self.kinds |= dict.fromkeys(sorted(pointers), "pointer")
        return sorted(parts | pointers)

    def _exported(self, done: list[Outcome]) -> list[Name]:
        program, found = self._program, 0
        for kernel in {it.kernel for outcome in done for it in outcome.found}:
            found |= program.kernels.get(kernel, 0)
        entered = {name for outcome in done for name in outcome.entered} - self.kinds.keys()
        entered -= {name for outcome in done for name in outcome.given_answers}
        names = sorted(
            name
            for name in entered
            if program.reach.get(name, 0) & ~found
            and can_be_called_from_outside(name.symbol)
            and not program.is_in_a_program(name)
            and name not in program.askers
            and name not in program.setters
        )
        self.kinds |= dict.fromkeys(names, "exported")
        return names


def _weakest(doubts: Iterable[tuple[_K, str | None]]) -> dict[_K, str | None]:
    """One way to it without a doubt is enough."""
    return {
        key: min((it or "" for _, it in own)) or None
        for key, own in group_by(doubts, lambda it: it[0]).items()
    }
