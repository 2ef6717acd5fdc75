"""Run a host function as one device would, on inputs that are not known."""

import contextlib
from collections import Counter
from collections.abc import Hashable
from typing import NamedTuple

from collectors.facts.launch_site import Place
from collectors.launches.host_code.activation import Activation
from collectors.launches.host_code.calls import Calls
from collectors.launches.host_code.errors import TooLarge
from collectors.launches.host_code.events import Events, Tally
from collectors.launches.host_code.flow import Flow
from collectors.launches.host_code.holders import Holder, Stores
from collectors.launches.host_code.input_names import InputNames
from collectors.launches.host_code.ir import Call
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.queries import Queries
from collectors.launches.host_code.state import State
from collectors.launches.host_code.storage import Storage
from collectors.launches.host_code.symbols import is_costly
from collectors.launches.host_code.terms import Number, Symbol, Term, bytes_of_terms, leaves, symbols_of
from collectors.launches.host_code.values import Address, Name, Record, Value, addresses_in, numbers_in
from collectors.launches.host_code.view import ProgramView

MAX_STEPS = 2_000_000  # statements, for each function from which we start
MAX_DEPTH = 200
_MAX_BYTES = 400_000_000  # of terms
_MAX_BYTES_CONFIRMING = 60_000_000  # the ways that it keeps take some four times as much again
_MAX_HELPER_DEPTH = 10  # of functions that neither launch nor query, such as dim3's constructor
_MAX_REPEATS = 2
_MAX_HELPER_LINES = 400
_MAX_HELPER_STEPS, _MAX_ASKER_STEPS = 6_000, 100_000


class Frame(NamedTuple):
    function: Name
    called_at: Place | None
    helpers: int  # among the frames up to this one
    has_fallback: bool  # a `catch` in it, or in a caller, launches something


class Interpreter:
    def __init__(self, program: ProgramView, queries: Queries, is_before_main: bool = False) -> None:
        self.program, self.queries, self._is_before_main = program, queries, is_before_main
        self.storage = Storage(program, not is_before_main, queries.property, self._initialised)
        self._initialisers: dict[Name, Stores] = {}
        self.calls = Calls(self)
        self.events, self.names = Events(), InputNames()
        self.is_too_deep = False
        self.dead_ends = 0  # counts the ways that ended in an exit, a throw or an endless loop
        self.stack: list[Frame] = []
        self._steps, self._most_steps = 0, MAX_STEPS
        self._bytes_at_start = bytes_of_terms()
        self._results: dict[Hashable, Value] = {}
        self._undecided: dict[Name, str] = {}
        self._free_steps = 0  # of results that are remembered, and so cost a loop nothing
        self._too_long: set[tuple[Name, bool]] = set()
        self._repeats: Counter[Hashable] = Counter()
        self.is_confirming = False  # every way to a launch then counts
        self._choices: set[tuple[Name, str]] = set()

    def start(self, function: Name) -> Value | None:
        """Run it with any arguments, following the launchers that are wanted. `events` has what it did so far."""
        if not (flow := self.program.flow(function)):
            return None
        arguments: list[Value] = [Symbol("input", kind=it.type) for it in flow.function.parameters]
        return self._activate(function, flow, arguments, State(Path(), {}, {}), None)

    @property
    def counts_bytes(self) -> bool:
        """Whether the function that is running addresses memory as LLVM does."""
        flow = self.program.flow(self.stack[-1].function)
        return bool(flow and flow.function.counts_bytes)

    def follows(self, function: Name, arguments: list[Value], is_result_used: bool) -> bool:
        program = self.program
        if not program.has_body(function):
            return False
        self.is_too_deep |= len(self.stack) >= MAX_DEPTH
        if len(self.stack) >= MAX_DEPTH or any(frame.function == function for frame in self.stack):
            return False
        if function in program.launchers:
            return not self._is_before_main and program.is_wanted(function, is_result_used)
        # A long table of cases is quickly run with constants.
        is_lookup = bool(arguments) and is_result_used and all(isinstance(it, int) for it in arguments)
        if (function, is_lookup) in self._too_long:
            return False
        if function in program.relevant:
            return True
        is_small = is_lookup or program.lines(function) <= _MAX_HELPER_LINES
        if not is_small or self.stack[-1].helpers >= _MAX_HELPER_DEPTH or is_costly(function.symbol):
            return False
        return not program.walks_containers(function)

    def call(self, function: Name, arguments: list[Value], state: State, call: Call) -> Value | None:
        """Raises TooLarge, with the state as it was, if a function that launches nothing takes too long."""
        if not (flow := self.program.flow(function)):
            return Symbol("unknown")
        if function in self.program.launchers:
            return self._call_launcher(function, flow, arguments, state, call)
        is_constant = all(isinstance(it, int) for it in arguments)
        key = (function, *arguments, *map(type, arguments)) if is_constant else None
        if (known := self._results.get(key)) is not None:
            return known
        if function in self._undecided and not any(map(self._is_data, arguments)):
            return Symbol("unknown", doubt=self._undecided[function])
        outer, effects, depth, start = self._most_steps, self._contacts(), len(self.stack), self.tally().steps
        most = _MAX_ASKER_STEPS if is_constant or function in self.program.relevant else _MAX_HELPER_STEPS
        self._most_steps = min(outer, self._steps + most)
        trial = State(state.path, dict(state.memory), {}, state.deciding)
        try:
            result = self._activate(function, flow, arguments, trial, call.place)
        except TooLarge:
            del self.stack[depth:]
            if self._steps <= outer:
                self._too_long.add((function, is_constant and bool(arguments) and call.result is not None))
            raise
        finally:
            self._most_steps = outer
        if result is not None:
            is_pure = effects == self._contacts() and trial.path is state.path
            if is_pure and is_constant:
                self._free_steps = self._steps - start
            self._remember(function, key if is_pure else None, result)
        state.path, state.memory = trial.path, trial.memory
        return result

    @property
    def is_out_of_room(self) -> bool:
        most = _MAX_BYTES_CONFIRMING if self.is_confirming else _MAX_BYTES
        return bytes_of_terms() - self._bytes_at_start > most

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > self._most_steps or self.is_out_of_room:
            raise TooLarge

    def tally(self) -> Tally:
        return Tally(
            self._steps - self._free_steps,
            self.storage.effects,
            len(self.events.launches) + len(self.events.deferred),
            len(self.events.blocks),
        )

    def is_error_check(self, condition: Term) -> bool:
        """Whether it only asks if a launch was refused. A program that then gives up has failed."""
        return all(it.origin == "status" and it not in self.events.opt_ins for it in condition.symbols)

    def note_address(self, address: Number, state: State) -> None:
        if isinstance(address, Address) and (name := address.object.name) in self.program.relevant and name:
            self.events.exposed.setdefault(name, state.path)
            self.storage.effects += 1

    def note_choice(self, function: Name, flow: Flow, branch: str) -> None:
        """The device has a say in a branch, and so in the stores and the calls through pointers behind it."""
        if (function, branch) not in self._choices:
            # One that is stored after all makes up for this.
            for store in flow.constant_stores(flow.between(branch)) if flow.has_constant_stores else ():
                self.storage.note_skipped(store)
            self._choices.add((function, branch))
            if flow.has_indirect_calls:
                calls = flow.calls(flow.between(branch))
                self.events.chosen_calls.update(len(call.arguments) for call in calls if call.is_indirect)

    def _initialised(self, variable: Name) -> int | None:
        """A global that is worked out from constants before `main`, and never changed."""
        function = self.program.initialiser(variable)
        if function is None or any(frame.function == function for frame in self.stack):
            return None
        if function not in self._initialisers:
            other = Interpreter(self.program, self.queries, is_before_main=True)
            other._most_steps, other._initialisers = _MAX_ASKER_STEPS, self._initialisers
            self._initialisers[function] = {}
            with contextlib.suppress(TooLarge):
                other.start(function)
                self._initialisers[function] = other.storage.stores
        stores = self._initialisers[function].get(Holder(variable, None), ())
        values = {None if it.is_from_device else it.value for it in stores}
        return values.pop() if len(values) == 1 else None

    def _contacts(self) -> int:
        """Counts all by which a function's result could depend on more than its arguments."""
        return self.storage.effects + self.storage.reads

    def _remember(self, function: Name, key: Hashable, result: Value) -> None:
        program = self.program
        if key and (
            result.object.kind == "global"
            if isinstance(result, Address)
            else all(isinstance(it, int) or it is getattr(result, "rest", None) for it in numbers_in(result))
        ):
            self._results[key] = result
        # A cache of the device's answers in a container tells no more the second time.
        if isinstance(result, Term) and function in program.askers and function not in program.setters:
            doubts = [leaf.doubt for leaf in leaves(result) if isinstance(leaf, Symbol) and leaf.doubt]
            if doubts and program.uses_containers(function):
                self._undecided[function] = doubts[0]

    def _call_launcher(
        self, function: Name, flow: Flow, arguments: list[Value], state: State, call: Call
    ) -> Value | None:
        """In a large program, one that keeps launching the same blocks from the same constants is soon left out."""
        is_plain = not call.result and all(
            not isinstance(it, Record) and all(own.object.kind == "given" for own in addresses_in(it))
            for it in arguments
        )
        key = (function, *(it if isinstance(it, int) else None for it in arguments))
        if (
            is_plain
            and self._repeats[key] >= _MAX_REPEATS
            and self.program.is_large
            and not self.is_confirming
        ):
            return 0
        first = len(self.events.launches)
        with self.names.scope():
            result = self._activate(function, flow, arguments, state, call.place)
        shapes = [it.shape for it in self.events.launches[first:]] if is_plain else []
        self._repeats[key] += bool(shapes) and not any(symbols_of(*it.block, it.shared) for it in shapes)
        return result

    def _is_data(self, argument: Value) -> bool:
        """Whether it may point to something that a function could write."""
        return any(not self.program.is_code(it.object.name) for it in addresses_in(argument))

    def _activate(
        self, function: Name, flow: Flow, arguments: list[Value], state: State, place: Place | None
    ) -> Value | None:
        program, storage = self.program, self.storage
        caller = self.stack[-1] if self.stack else Frame(function, None, 0, False)
        is_launcher = function in program.launchers
        has_fallback = caller.has_fallback or (is_launcher and program.launches_after_throw(function))
        self.stack.append(
            Frame(function, place, caller.helpers + (function not in program.relevant), has_fallback)
        )
        if function in program.relevant:
            self.events.entered.add(function)
        was_deciding = storage.is_deciding
        storage.function, storage.is_deciding = function, was_deciding or bool(state.deciding)
        try:
            result = Activation(self, function, flow).run(arguments, state)
        finally:
            storage.function, storage.is_deciding = caller.function, was_deciding
        self.stack.pop()
        return result
