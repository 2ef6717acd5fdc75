"""Loads and stores through addresses, for one activation of a function."""

import re
from collections.abc import Callable, Iterable
from functools import reduce

from collectors.identity.names import kernel_name
from compatibility.host_code.events import Event, Stored
from compatibility.host_code.memory import REST_OF_OBJECT, is_shared, read, region_of, share, write
from compatibility.host_code.program import Program, unit_of
from compatibility.host_code.symbols import names_a_device_figure
from compatibility.host_code.values import (
    CLEAN,
    EMPTY,
    WHOLE,
    Address,
    Cause,
    Maybe,
    Object,
    Record,
    Span,
    Taint,
    Value,
    address_of,
    as_record,
    blur,
    hearsay,
    join,
    scalars,
    taint_of,
    tainted,
)

Memory = dict[Object, Record]


class Holders:
    """The globals and fields that may hold something of the device. Their order of writing is not followed."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.taints: dict[Object, Taint] = {}
        self.asked: set[Object] = set()

    def taint(self, thing: Object, path: object) -> Taint:
        holders = [thing, *fields_in(path)]
        if not holders[1:]:  # the whole holds what any of its fields does
            holders.append(_fields_of(thing))
        self.asked.update(holders)
        taint = CLEAN.union(*(self.taints.get(it, CLEAN) for it in holders))
        name = kernel_name(thing.name)
        if not taint and names_a_device_figure(name):
            return frozenset([Cause("query", re.sub(r"^\*|^struct\.|#\d+$", "", name))])
        # What nothing that we see writes may be written by something that we do not.
        if thing.kind == "global" and thing.owner is None and not self._program.is_changed(thing):
            return taint | hearsay(f"the global {name}")
        return taint


class Storage:
    """Only locals are followed. Of any other place, it is only known what it may depend on."""

    def __init__(self, program: Program, holders: Holders, emit: Callable[[Event], None]) -> None:
        self.memory: Memory = {}
        self.deciding = CLEAN  # what decides whether the present statement runs
        self._program, self._holders, self._emit = program, holders, emit

    def member(self, base: Value, step: str | None) -> Maybe:
        """`step` is None for an index that is not known."""
        base = base if isinstance(base, Maybe) else blur(base)
        targets: set[Address] = {(thing, self._extended(thing, at, step)) for thing, at in base.targets}
        return _with_field(base, targets, None if step is None or step.isdigit() else step)

    def shift(self, base: Value, distance: Value, field: str | None) -> Maybe:
        base = base if isinstance(base, Maybe) else blur(base)
        targets: set[Address] = set()
        for thing, at in base.targets:
            if thing.kind == "field" and field:
                targets.add((thing, (field,)))
            elif isinstance(distance, int) and (isinstance(at, int) or at == WHOLE):
                targets.add((thing, (at if isinstance(at, int) else 0) + distance))
            else:
                targets.add((thing, None))
        return _with_field(base._replace(taint=base.taint | taint_of(distance)), targets, field)

    def load(self, address: Value, size: int | None) -> Value:
        if not isinstance(address, Maybe) or not address.targets:
            return Maybe(taint_of(address))
        values = [self._load_one(thing, at, size) for thing, at in address.targets]
        values += [Maybe()] * address.is_open
        return tainted(reduce(join, values), address.taint)

    def store(self, address: Value, value: Value, size: int | None) -> None:
        address = address if isinstance(address, Maybe) else blur(address)
        is_certain = len(address.targets) == 1 and not address.is_open
        for thing, at in address.targets:
            if thing.kind != "local":
                self._note(thing, at, taint_of(value))
                continue
            record, region = self.memory.get(thing, EMPTY), region_of(at, size)
            if is_shared(record, region):
                self.escape(value)
            record = self.memory.get(thing, EMPTY)
            written = value if is_certain else join(read(record, region), value, address.taint)
            # Two unknowns look alike, so where ways meet it would not show that one was put in the other's place.
            written = (
                tainted(written, self.deciding)
                if isinstance(written, Maybe) and not written.targets
                else written
            )
            self.memory[thing] = write(record, region, written)
        if address.is_open or any(thing.kind != "local" for thing, _ in address.targets):
            self.escape(value)
            for path, part in value.parts.items() if isinstance(value, Record) else ():
                for field in () if isinstance(path, Span) else fields_in(path)[-1:]:
                    self._emit(Event(Stored(field), taint_of(part)))

    def overwrite(self, address: Value, taint: Taint, counts_bytes: bool) -> None:
        """A call puts its answer there, and keeps no pointer."""
        for thing, at in blur(address).targets if not isinstance(address, Maybe) else address.targets:
            if thing.kind == "local" or taint:
                target = Maybe(CLEAN, frozenset([(thing, at)]), is_open=False)
                self.store(target, Maybe(taint), REST_OF_OBJECT if counts_bytes else None)

    def escape(self, value: Value, taint: Taint = CLEAN, extent: int | None = None) -> None:
        """Code that we do not follow has this address, and all that can be reached from it."""
        seen: set[Address] = set()
        waiting = [(target, extent) for part in scalars(value) for target in part.targets]
        while waiting:
            (thing, at), size = waiting.pop()
            if thing.kind == "local" and (thing, at) not in seen:
                seen.add((thing, at))
                record = self.memory.get(thing, EMPTY)
                region = region_of(at, size or (REST_OF_OBJECT if isinstance(at, int) else None))
                waiting += [
                    (target, None) for part in scalars(read(record, region)) for target in part.targets
                ]
                self.memory[thing] = share(record, region, Maybe(taint))
            elif thing.kind != "local" and taint and not self._program.has_body(thing):
                self._note(thing, at, taint)

    def reachable(self, values: Iterable[Value]) -> Memory:
        return {it: self.memory.get(it, EMPTY) for it, _ in self._reach(values) if it.kind == "local"}

    def taint_behind(self, values: list[Value]) -> Taint:
        """Of the values, and of what they point to."""
        pointed = (self.load(it, None) for it in values if isinstance(it, Maybe) and it.targets)
        return taint_of(*values, *pointed)

    def _reach(self, values: Iterable[Value]) -> set[Address]:
        found: set[Address] = set()
        waiting = list(values)
        while waiting:
            new = {target for part in scalars(waiting.pop()) for target in part.targets} - found
            found |= new
            waiting += [self.memory[thing] for thing, _ in new if thing in self.memory]
        return found

    def _load_one(self, thing: Object, at: tuple[str, ...] | int | None, size: int | None) -> Value:
        unit = unit_of(thing)
        if thing.kind == "local":
            value = read(self.memory.get(thing, EMPTY), region_of(at, size))
        elif self._program.has_body(thing) or self._program.kernel(thing):
            return address_of(thing)
        elif unit and (content := unit.constant(thing.name)) is not None:
            return read(as_record(content), region_of(at, size))
        elif not unit and thing.name in self._program.constants:
            return read(as_record(self._program.constants[thing.name]), region_of(at, size))
        else:
            # If a global is a pointer, what is kept behind it is told apart from all else that we cannot see.
            behind = (
                [(Object("field", f"*{thing.name}"), WHOLE)]
                if thing.kind == "global" and not at and size in (None, 8)
                else []
            )
            value = Maybe(self._holders.taint(thing, at), frozenset(behind))
        names = [it.name for it in fields_in(at) if names_a_device_figure(it.name)]
        is_unexplained = isinstance(value, Maybe) and not value.taint
        return tainted(value, frozenset([Cause("query", names[-1])])) if names and is_unexplained else value

    def _note(self, thing: Object, at: object, taint: Taint) -> None:
        fields = fields_in(at)[-1:]
        for holder in [*fields, _fields_of(thing)] if fields else [thing]:
            self._emit(Event(Stored(holder), taint))

    def _extended(
        self, thing: Object, at: tuple[str, ...] | int | None, step: str | None
    ) -> tuple[str, ...] | None:
        if not isinstance(at, tuple) or (step is None and thing.kind == "local"):
            return None
        step = step or "*"
        # The address of an array serves as that of its first element.
        if not step.isdigit() and thing in self.memory:
            steps = (key[len(at) : len(at) + 1] for key in self.memory[thing].parts if key[: len(at)] == at)
            at += ("0",) * any(it and str(it[0]).isdigit() for it in steps)
        return (*at, step) if len(at) < 12 else None


def _fields_of(thing: Object) -> Object:
    return thing._replace(name=f"{thing.name}.*")


def fields_in(path: object) -> list[Object]:
    steps = path if isinstance(path, tuple) else ()
    return [Object("field", step) for step in steps if not step.isdigit() and step != "*"]


def _with_field(base: Maybe, targets: set[Address], field: str | None) -> Maybe:
    if base.is_open and field:
        targets.add((Object("field", field), WHOLE))
    return Maybe(base.taint, frozenset(targets), base.is_open and not field)
