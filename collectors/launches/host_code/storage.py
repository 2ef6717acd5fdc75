"""Loads and stores through addresses."""

import re
from collections.abc import Callable, Hashable, Iterable
from typing import cast

from collectors.identity.names import kernel_name
from collectors.launches.host_code.arithmetic import BOOL, LONG
from collectors.launches.host_code.holders import (
    ANY_FIELD,
    Holder,
    Stored,
    Stores,
    applies,
)
from collectors.launches.host_code.ir import Global, Local, Member, Shift, Store
from collectors.launches.host_code.memory import has_answers, read, write
from collectors.launches.host_code.solver import Values
from collectors.launches.host_code.state import State
from collectors.launches.host_code.terms import (
    BY_DEVICE,
    Answer,
    Number,
    Origin,
    Symbol,
    Term,
    binary,
    choice,
    interval_of,
    is_from_device,
    leaves,
    symbols_of,
    unknown,
)
from collectors.launches.host_code.terms import cast as converted
from collectors.launches.host_code.values import (
    Address,
    Name,
    Object,
    Record,
    Span,
    Step,
    Steps,
    Value,
    addresses_in,
    as_answer,
    join,
    numbers_in,
    part_of,
    scalar,
)
from collectors.launches.host_code.view import ProgramView

REST_OF_OBJECT = 1 << 40  # the size of a write whose end is not known
_PROPERTIES = ("cudaDeviceProp", "hipDeviceProp_t", "hipDeviceProp_tR0600")
_LLVM_PROPERTIES = re.compile(rf"struct\.(?:{'|'.join(_PROPERTIES)})#")
_MAX_STEPS = 12
GUARD_PREFIX = "_ZGV"
_MAX_WRITES = 6
_MAX_CELLS = 64
_MAX_TARGET_DEPTH, _MAX_TARGETS = 24, 64


class Storage:
    """The memory of a program on one device. What a run has written is in its state; the rest is here."""

    def __init__(
        self,
        program: ProgramView,
        knows_other_runs: bool,
        property_of: Callable[[str], Number],
        initialised: Callable[[Name], int | None],
    ) -> None:
        self._initialised = initialised
        self._program, self._knows_other_runs, self._property = program, knows_other_runs, property_of
        self._lasting: set[Object] = set()  # the statics that have been filled, and what they point to
        self._globals: dict[Name, Object] = {}
        self._held_values: dict[Hashable, Number] = {}
        self.function = Name("", None)  # the one that is running
        self.is_deciding = False  # whether the device has decided that this runs
        self.is_initialising = 0
        self.effects = 0  # calls that are not followed, and writes of memory that is not a variable's
        self.reads = 0  # of such memory
        self.stores: Stores = {}
        self.owners: dict[Holder, str | None] = {}  # the struct through which each field was read
        self.every_owner: set[tuple[Holder, str | None]] = set()
        self.asked: set[Holder] = set()
        self.unfollowed: set[Name] = (
            set()
        )  # the helpers whose results would be doubted if they read an answer
        self.shared: dict[Address, None] = {}  # code that we do not follow has these, and may keep them

    def address_of(self, name: Name) -> Address:
        if (thing := self._globals.get(name)) is None:
            thing = self._globals[name] = Object("global", name)
        return thing.at()

    def member(self, base: Number, step: Step, owner: str | None) -> Number:
        def extended(address: Address) -> Number:
            if len(address.steps) >= _MAX_STEPS:
                return unknown(address)
            if isinstance(step, str):
                return address.object.at((*address.steps, step), step, owner or f".{address.field}")
            return address.object.at((*address.steps, step), address.field, address.owner)

        return extended(base) if isinstance(base, Address) else self._each(base, extended)

    def shift(self, base: Number, distance: Number, field: str | None) -> Number:
        def shifted(address: Address) -> Number:
            start = address.steps[0] if address.steps else 0
            if isinstance(start, str | Span) or len(address.steps) > 1:
                return unknown(address)
            offset = binary("+", start, distance)
            return address.object.at((offset,) if offset != 0 else (), field or address.field)

        return self._each(base, shifted)

    def advance(self, base: Number, distance: Number, size: int) -> Number:
        """GIMPLE's pointer arithmetic, which counts bytes. `size` is an element's, or 0 if it is not known."""
        if (distance := converted(distance, LONG)) == 0:
            return base

        def advanced(address: Address) -> Number:
            steps, start = address.steps, cast(Number, 0)
            if steps and isinstance(last := steps[-1], int | Term):
                steps, start = steps[:-1], last
            if size or (address.object.kind in ("heap", "given") and not steps):
                index = binary("+", start, binary("/", distance, size or 1))
            else:
                return unknown(address, distance)
            return address.object.at((*steps, index), address.field, address.owner)

        return self._each(base, advanced)

    def load(self, state: State, pointer: Number, size: int | None) -> Value:
        if isinstance(pointer, Address):
            return self._load(state, pointer, size)
        if isinstance(pointer, Term) and _is_small_choice(pointer):
            condition, yes, no = pointer.operands
            if isinstance(yes, int) or isinstance(no, int):  # a null pointer is not followed
                return self.load(state, no if isinstance(yes, int) else yes, size)
            return join(condition, self.load(state, yes, size), self.load(state, no, size))
        if address := self._given(pointer):
            return self._load(state, address, size)
        return unknown(pointer, *self.behind(state, [pointer]))

    def store(self, state: State, pointer: Number, value: Value, size: int | None, when: Number = 1) -> None:
        if isinstance(pointer, Term) and _is_small_choice(pointer):
            condition, yes, no = pointer.operands
            self.store(state, yes, value, size, choice(condition, when, 0))
            self.store(state, no, value, size, choice(condition, 0, when))
        elif address := pointer if isinstance(pointer, Address) else self._given(pointer):
            if state.deciding:
                value = as_answer(value)
            if address.object.kind != "local":
                self._note(address, value)
            if address.object.kind == "global":
                self.shared.update(
                    dict.fromkeys(it for it in addresses_in(value) if it.object.kind == "local")
                )
            steps, content = self._steps(address, size), self._content(state, address.object)
            if steps is None:
                first = interval_of(offset)[0] if isinstance(offset := address.steps[0], Term) else 0
                rest = (Span(first, REST_OF_OBJECT),) if first > 0 else ()
                blurred = unknown(*numbers_in(read(content, rest)), *numbers_in(value))
                state.memory[address.object] = write(content, rest, blurred)
            else:
                value = value if when == 1 else join(when, value, read(content, steps))
                state.memory[address.object] = write(content, steps, value)
        elif isinstance(pointer, Term):
            doubt = unknown(*numbers_in(value), doubt=BY_DEVICE if state.deciding else None).doubt
            self.havoc(state, [pointer], doubt, is_deep=False)
            self.shared.update(dict.fromkeys(addresses_in(value)))

    def behind(self, state: State, values: Iterable[Value]) -> list[Number]:
        """What the addresses among them point to."""
        addresses = [address for value in values for address in addresses_in(value)]
        return [
            number
            for address in addresses
            if not self._program.is_code(address.object.name)
            for number in numbers_in(self._load(state, address, None, is_rough=True))
        ]

    def havoc(
        self,
        state: State,
        values: Iterable[Value],
        doubt: str | None,
        origin: Origin = "unknown",
        is_deep: bool = True,
        extent: int | None = None,
    ) -> list[Address]:
        """Code that we do not follow may have written where these point. It gives the addresses that it reached."""
        values = list(values)
        seen = dict.fromkeys(address for value in values for address in addresses_in(value))
        pointed_to = {leaf for value in values for number in numbers_in(value) for leaf in leaves(number)}
        for address in (reached := list(seen)):
            thing = address.object
            if self._program.is_code(thing.name) or (thing.name and self._program.is_read_only(thing.name)):
                continue
            content, steps = self._content(state, thing), self._extent(state, address, extent)
            old = read(content, steps)
            if is_deep:
                pointed_to.update(leaf for number in numbers_in(old) for leaf in leaves(number))
                new = [it for it in addresses_in(old) if it not in seen]
                seen.update(dict.fromkeys(new))
                reached += new
                extent = None
            # A number that was read from a caller's data is no pointer to it, through which an answer could go.
            own_doubt = doubt if thing.kind != "given" or address in pointed_to else None
            value = unknown(*numbers_in(old), doubt=own_doubt)
            value.origin = "unknown" if value.doubt else origin
            value.name, value.is_named = address.field or thing.label, bool(thing.label)
            value.sources = frozenset(
                it for it in value.sources if isinstance(it, Address) and it.object.kind != "given"
            )
            if thing.kind != "local":
                self._note(address, value if own_doubt else unknown(), is_whole=True)
            # What a caller gave us is as little known afterwards as before, and is most likely unchanged.
            if thing.kind != "given" or own_doubt or thing in state.memory:
                state.memory[thing] = write(content, steps, value)
        return reached

    def note_use(self, *values: Number) -> None:
        """These matter, and so it would if another run turned out to write what they were read from."""
        for symbol in symbols_of(*values):
            for source in () if symbol.doubt else (symbol, *symbol.sources):
                if isinstance(source, Symbol) and isinstance(source.holder, Holder):
                    self.asked.update((source.holder, source.holder._replace(field=ANY_FIELD)))

    def note_skipped(self, store: Store) -> None:
        """The device has kept a constant from being stored, so what is there instead is its answer too."""
        root, field = store.address, None
        while isinstance(root, Member | Shift):
            step = root.step if isinstance(root, Member) else root.field
            root, field = root.base, field or (step if isinstance(step, str) else None)
        variable = (
            self._program.resolve(self.function.unit, root.symbol) if isinstance(root, Global) else None
        )
        if (variable or field) and not isinstance(root, Local) and not self.is_initialising:
            stored = Stored(None, True, None, self.function, is_skipped=True)
            self.stores.setdefault(Holder(variable, field), set()).add(stored)

    def note_copy(self, state: State, value: Value) -> None:
        """Code that we do not follow may keep a copy of this struct, or of the one that it points to."""
        local = (it for it in addresses_in(value) if it.object.kind == "local")
        for address, content in [
            (Object("heap").at(), value),
            *((it, self._load(state, it, None, True)) for it in local),
        ]:
            if isinstance(content, Record) and has_answers(content):
                self._note(address, content, is_whole=True)

    def forget_globals(self, state: State, function: Name) -> None:
        """A function that is not followed has been called."""
        for thing in [it for it in state.memory if it.kind == "global" and it.name]:
            if thing.name and self._program.may_write(function, thing.name):
                state.memory[thing] = unknown(*numbers_in(state.memory[thing]))

    def reads_answers(self, function: Name) -> bool:
        """Whether it, or what it calls, names a global that holds something of the device."""
        self.unfollowed.add(function)
        return self._knows_other_runs and self._program.reads_answers(function)

    def keep(self, state: State, static: Name) -> None:
        """A static has been given its value, which every later call will find."""
        waiting = [self.address_of(static).object]
        for thing in waiting:
            if thing in state.memory and thing.kind != "local":
                thing.initial = content = state.memory.pop(thing)
                self._lasting.add(thing)
                waiting += [it.object for it in addresses_in(content)]

    def guarded_by(self, guard: Name) -> Name:
        """The static of which a guard variable says whether it has been initialised."""
        return self._program.resolve(self.function.unit, f"_Z{guard.symbol.removeprefix(GUARD_PREFIX)}")

    def is_kept(self, static: Name) -> bool:
        return self.address_of(static).object in self._lasting

    def _each(self, pointer: Number, change: Callable[[Address], Number]) -> Number:
        if isinstance(pointer, Address):
            return change(pointer)
        if isinstance(pointer, Term) and _is_small_choice(pointer):
            condition, yes, no = pointer.operands
            return choice(condition, self._each(yes, change), self._each(no, change))
        if address := self._given(pointer):
            return change(address)
        return pointer if isinstance(pointer, int) else unknown(pointer)

    def _given(self, pointer: Number) -> Address | None:
        """What a pointer that we know nothing of points to."""
        if not isinstance(pointer, Symbol):
            return None
        if (address := pointer.uses.get("target")) is None:
            if any(isinstance(source, Address) for source in pointer.sources):
                return None
            thing = Object("given")
            thing.initial, thing.behind = pointer.part("*"), pointer.holder
            address = pointer.uses["target"] = thing.at()
        return cast(Address, address)

    def _content(self, state: State, thing: Object) -> Value:
        if (content := state.memory.get(thing)) is not None:
            return content
        if thing.initial is None:
            thing.initial = self._initial(thing.name) if thing.name else unknown()
        return thing.initial

    def _initial(self, name: Name) -> Value:
        if (content := self._program.constant(name)) is not None:
            return content
        label = kernel_name(name.symbol).rpartition("::")[2]
        if self._program.writers(name):
            return Symbol("input", label)
        # What nothing that we see writes may be written by something that we do not.
        if name.unit is None or name.symbol in self._program.near_queries:
            return Symbol("unknown", label, doubt=f"the global {label}")
        if (start := self._program.initial(name)) and isinstance(start.content, int):
            return choice(Symbol("input", kind=BOOL), start.content, Symbol("input", label))
        return Symbol("input" if start else "unknown", label)

    def _steps(self, address: Address, size: int | None) -> Steps | None:
        """None if it could be anywhere in the object."""
        if size is None:
            return address.steps
        start = address.steps[0] if address.steps else 0
        return (Span(start, size),) if isinstance(start, int) and len(address.steps) < 2 else None

    def _extent(self, state: State, address: Address, size: int | None) -> Steps:
        """The part of an object that code can reach from an address."""
        steps, content = address.steps, self._content(state, address.object)
        if isinstance(content, Record) and isinstance(next(iter(content.parts), None), Span):
            return self._steps(address, size or REST_OF_OBJECT) or ()
        while steps and not isinstance(steps[-1], str):
            steps = steps[:-1]
        return steps

    def _load(self, state: State, address: Address, size: int | None, is_rough: bool = False) -> Value:
        thing = address.object
        if thing.kind == "global" and self._program.is_code(thing.name):
            return address
        if thing.name and thing.name.symbol.startswith(GUARD_PREFIX):
            return int(self.is_kept(self.guarded_by(thing.name)))
        steps = self._extent(state, address, None) if is_rough else self._steps(address, size)
        content = self._content(state, thing)
        if steps is None:
            value = self._load_anywhere(address, content, size or 0)
        else:
            value = read(content, self._of_first_device(content, steps) if thing.kind != "local" else steps)
        if thing.kind == "local":
            # A copy of a struct that a caller gave holds what its fields do.
            if not address.field or not isinstance(value, Symbol):
                return value
            return (
                self._as_held(address, value)
                if isinstance(value.step, Span) or value.step == address.field
                else value
            )
        if thing in state.memory:
            self.reads += 1
            if thing.initial is None or steps is None or isinstance(value, Record):
                return value
            return self._where_unwritten(address, value, read(thing.initial, steps), _MAX_WRITES)
        if (thing.name and self._program.constant(thing.name) is not None) or (
            thing in self._lasting and (isinstance(value, Record) or is_from_device(value))
        ):
            return value
        if thing.name and not address.steps and (number := self._initialised(thing.name)) is not None:
            return number
        self.reads += 1
        return value if isinstance(value, Record) else self._as_held(address, value)

    def _where_unwritten(self, address: Address, value: Number, initial: Value, depth: int) -> Number:
        """The value, with what other runs may have written on each way on which this one has not."""
        if value == initial:
            return self._as_held(address, value)
        if not depth or not isinstance(value, Term) or value.op != "?" or initial not in leaves(value):
            return value
        yes, no = (self._where_unwritten(address, it, initial, depth - 1) for it in value.operands[1:])
        return choice(value.operands[0], yes, no)

    def _load_anywhere(self, address: Address, content: Value, size: int) -> Value:
        """At an offset that is not constant."""
        offset = address.steps[0]
        if isinstance(content, Symbol):
            return content.part(offset).part(Span(0, size))
        if not isinstance(offset, Term) or not isinstance(content, Record):
            return unknown(*numbers_in(content))
        if address.object.kind != "local" and has_answers(content):
            # As `_of_first_device`: the offset with every index at zero.
            return part_of(content, Span(Values(dict.fromkeys(offset.symbols, 0)).of(offset), size))
        cells = [(key, it) for key, it in content.parts.items() if isinstance(key, Span) and key.size == size]
        if len(cells) != len(content.parts) or not 1 < len(cells) <= _MAX_CELLS or offset.op != "*":
            return unknown(offset, *numbers_in(content))
        result = cells.pop()[1]
        for key, value in cells:
            result = join(binary("==", offset, key.start), value, result)
        return result

    def _of_first_device(self, content: Value, steps: Steps) -> Steps:
        """A table of what each device answered is read at its first row: the node's devices are alike."""
        for position, step in enumerate(steps):
            if isinstance(step, Term) and interval_of(step)[0] <= 0:
                table = read(content, steps[:position])
                if isinstance(table, Record) and has_answers(table.parts.get(0, 0)):
                    return (*steps[:position], 0, *steps[position + 1 :])
        return steps

    def _as_held(self, address: Address, value: Number) -> Number:
        """What this run has not written may have been written by another."""
        if not (holder := self._holder(address)):
            return value
        if address.owner in _PROPERTIES and address.field and not isinstance(address.steps[-1], int):
            return self._property(address.field)
        if _LLVM_PROPERTIES.match(address.field or ""):
            return unknown(doubt="properties of the device that a caller outside this build gives")
        whole = holder._replace(field=ANY_FIELD)
        if isinstance(value, Symbol) and value.holder is None:
            value.holder = holder
            self.owners[holder] = address.owner
        self.every_owner.add((holder, address.owner))
        known = self._program.held(holder) if self._knows_other_runs else None
        self.asked.update((holder, whole) if known else ())
        if (result := self._held_values.get(key := (holder, address.owner, value))) is None:
            if known and known.value is not None and (holder.variable or known.owners == (address.owner,)):
                result = Answer(known.value) if known.is_from_device else known.value
            elif known and known.is_from_device and (holder.variable or applies(known, address.owner)):
                name = holder.field or kernel_name(holder.variable.symbol if holder.variable else "")
                result = unknown(doubt=f"{name}, in which the program keeps something of the device")
            else:
                result = value
            if result is not value or (holder.variable and isinstance(value, Symbol)):
                result = self._held_values[key] = self._on_first_call(address, result)
        return result

    def _on_first_call(self, address: Address, later: Number) -> Number:
        """A function that writes a global also meets it as the program began with it."""
        name = address.object.name
        if not name or address.object in self._lasting or self.function not in self._program.writers(name):
            return later
        if (start := self._program.initial(name)) is None:
            return later
        first = start.content
        if isinstance(first, Record) and len(first.parts) == 1 and isinstance(next(iter(first.parts)), Span):
            (first,) = first.parts.values()  # a lone number, or an array of zeros
        else:
            first = scalar(read(first, address.steps))
        return choice(Symbol("input", kind=BOOL), first, later) if isinstance(first, int) else later

    def _holder(self, address: Address) -> Holder | None:
        thing = address.object
        if thing.name:
            return Holder(thing.name, address.field)
        if address.field:
            return Holder(None, address.field)
        return thing.behind._replace(is_behind=True) if isinstance(thing.behind, Holder) else None

    def _note(self, address: Address, value: Value, is_whole: bool = False) -> None:
        self.effects += 1
        if self.is_initialising:
            return
        if isinstance(value, Record):
            for step, part in value.parts.items():
                field = step if isinstance(step, str) else address.field
                self._note(
                    address.object.at(
                        (), field, f".{address.field}" if isinstance(step, str) else address.owner
                    ),
                    part,
                    is_whole or isinstance(step, Span),
                )
            return
        self.note_use(value)
        is_device = is_from_device(value) or (self.is_deciding and isinstance(value, int))
        stored = Stored(
            int(value) if isinstance(value, int) else None, is_device, address.owner, self.function
        )
        holders = [self._holder(address)]
        if name := address.object.name:
            holders += [Holder(name, ANY_FIELD)] * is_whole
            if is_device and address.field:
                holders += [Holder(None, address.field), Holder(name, None)]
        for holder in filter(None, holders):
            is_exact = holder is holders[0] and not is_whole
            self.stores.setdefault(holder, set()).add(stored if is_exact else stored._replace(value=None))


def _is_small_choice(pointer: Term) -> bool:
    return pointer.op == "?" and pointer.depth < _MAX_TARGET_DEPTH and _ways_through(pointer) <= _MAX_TARGETS


def _ways_through(value: Number) -> int:
    """Choices share their parts, so a walk down a linked list can double this at each step."""
    if not isinstance(value, Term) or value.op != "?":
        return 1
    if "ways" not in value.facts:
        value.facts["ways"] = sum(map(_ways_through, value.operands[1:]))
    return cast(int, value.facts["ways"])
