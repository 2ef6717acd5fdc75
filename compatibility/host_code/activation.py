"""One run of one function: its blocks in order, until its loops settle."""

from collections.abc import Iterable
from functools import reduce
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from compatibility.host_code import ir
from compatibility.host_code.arithmetic import apply
from compatibility.host_code.calls import Calls, Result
from compatibility.host_code.choices import Choice, State, choice_at, merge, required
from compatibility.host_code.events import Event, Exposed, Launched, Stored
from compatibility.host_code.flow import Flow
from compatibility.host_code.storage import Memory, Storage
from compatibility.host_code.values import (
    CLEAN,
    EMPTY,
    UNKNOWN,
    Cause,
    Maybe,
    Object,
    Value,
    address_of,
    join,
    scalars,
    taint_of,
    tainted,
)

if TYPE_CHECKING:
    from compatibility.host_code.interpreter import Interpreter

_MAX_STEPS = 300_000  # statements, for each function from which we start


class TooLarge(Exception):
    """Following it would take too long."""


class Activation:
    def __init__(self, interpreter: "Interpreter", function: Object, flow: Flow) -> None:
        self._interpreter, self._program = interpreter, interpreter.program
        self._function, self._flow = function, flow
        self._unit = cast(ir.Unit, function.owner)
        self._values: dict[str, Value] = {}
        self._edges: dict[tuple[str, str], State] = {}
        self._entries: dict[str, State] = {}
        self._returns: dict[str, tuple[Value, State]] = {}
        self._events: dict[str, list[Event]] = {}
        self._current: list[Event] = []
        self._entered_loops: set[str] = set()
        self._choices: frozenset[Choice] = frozenset()  # of the statement that is being run
        self._storage = Storage(self._program, interpreter.holders, self._emit)
        self._calls = Calls(interpreter, self._storage, function, flow.function.counts_bytes, self._emit)

    def run(self, arguments: list[Value], memory: Memory) -> Result:
        self._values = dict(zip(self._flow.function.parameters, arguments, strict=False))
        self._edges["", self._flow.order[0]] = State(memory, frozenset())
        flow, position = self._flow, 0
        while position < len(flow.order):
            name = flow.order[position]
            self._choices = frozenset()
            self._current = []  # an earlier turn of a loop saw too few values, so its events go
            if state := self._enter(name):
                self._events[name] = self._current
                self._run_block(name, state)
                if self._enters_loop(name):
                    continue
            self._current = []
            # A loop is gone through until it settles, before what follows it.
            heads = (
                it for it in flow.successors[name] if flow.rank[it] <= position and (name, it) in self._edges
            )
            position = min((flow.rank[it] for it in heads if self._would_change(it)), default=position + 1)
        return self._result(memory)

    def _emit(self, event: Event) -> None:
        # A callee's requirement holds from the middle of a block on, so the block's own choices lack it.
        late = [
            it.cause
            for it in self._choices
            if not it.branch and (it.is_guard or isinstance(event.what, Launched))
        ]
        self._current.append(event._replace(guard=event.guard.union(late)) if late else event)

    def _enters_loop(self, name: str) -> bool:
        """True once, when a loop's head is first seen to lead into it."""
        if name not in self._flow.loop_heads or name in self._entered_loops:
            return False
        sides = (it for it in self._flow.successors[name] if (name, it) in self._edges)
        if all(self._flow.leaves_loop(name, side) for side in sides):
            return False
        self._entered_loops.add(name)
        return True

    def _would_change(self, name: str) -> bool:
        phis = [self._values.get(it) for it, _ in self._flow.function.blocks[name].phis]
        before = self._entries.get(name)
        after = self._enter(name)
        return before != after or phis != [
            self._values.get(it) for it, _ in self._flow.function.blocks[name].phis
        ]

    def _enter(self, name: str) -> State | None:
        sources = [it for it in ("", *self._flow.predecessors[name]) if (it, name) in self._edges]
        if not sources:
            return None
        states = [self._edges[source, name] for source in sources]
        # What a loop's head has once held stays, so that the loop settles.
        earlier = self._entries.get(name) if name in self._flow.loop_heads else None
        state, choice = merge([*states, earlier] if earlier else states)
        values = {}
        for variable, by_source in self._flow.function.blocks[name].phis:
            options = [self._evaluate(by_source.get(source, ir.UNKNOWN_EXPR)) for source in sources]
            # Once a loop is entered, it is not worth running its calls with its variables' first values.
            options += [self._values.get(variable, UNKNOWN), UNKNOWN] * (name in self._entered_loops)
            values[variable] = reduce(lambda one, other: join(one, other, choice), options)
            if choice and len({repr(by_source.get(source)) for source in sources}) > 1:
                values[variable] = tainted(values[variable], choice)  # two unknowns look alike, yet differ
        self._values |= values
        self._entries[name] = State(state.memory, frozenset(it for it in state.choices if it.until != name))
        return self._entries[name]

    def _run_block(self, name: str, state: State) -> None:
        block = self._flow.function.blocks[name]
        self._interpreter.steps += len(block.statements) + 1
        if self._interpreter.steps > _MAX_STEPS:
            raise TooLarge
        self._storage.memory, self._storage.deciding, self._choices = (
            dict(state.memory),
            state.deciding,
            state.choices,
        )
        if not all(map(self._execute, block.statements)):
            return
        after = State(self._storage.memory, self._choices)
        if block.returned is not None:
            self._returns[name] = (self._evaluate(block.returned), after)
        condition = UNKNOWN if block.condition is None else self._evaluate(block.condition)
        if isinstance(condition, int):
            taken = next((it.target for it in block.cases if it.low <= condition <= it.high), block.default)
            self._edges[name, taken or ""] = after
        else:
            for side in self._flow.successors[name]:
                choices = {choice_at(self._flow, name, side, cause) for cause in taint_of(condition)}
                self._edges[name, side] = State(after.memory, after.choices | choices)

    def _execute(self, statement: ir.Statement) -> bool:
        """False if it does not return."""
        if isinstance(statement, ir.Assign):
            self._values[statement.name] = self._evaluate(statement.value)
        elif isinstance(statement, ir.Store):
            self._storage.store(
                self._evaluate(statement.address), self._evaluate(statement.value), statement.size
            )
        else:
            callee = self._address(statement.symbol) if statement.symbol else self._evaluate(statement.callee)
            arguments = [self._evaluate(it) for it in statement.arguments]
            if self._changes_nothing(statement, arguments):
                return True
            if (value := self._calls.make(callee, arguments, statement)) is None:
                return False
            self._values[statement.result or ""] = value
            if self._calls.required:
                self._choices |= set(map(required, self._calls.required))
        return True

    def _changes_nothing(self, call: ir.Call, arguments: list[Value]) -> bool:
        """Such as a check of a status, of which programs have hundreds."""
        if (
            call.result
            or not call.symbol
            or self._storage.deciding
            or not arguments
            or isinstance(arguments[0], int)
        ):
            return False
        function = self._program.resolve(self._unit, call.symbol)
        if function in self._program.relevant or not self._program.has_body(function):
            return False
        self._interpreter.holders.asked.add(function)
        return not any(part.taint or part.targets for value in arguments for part in scalars(value))

    def _evaluate(self, expr: ir.Expr) -> Value:
        if isinstance(expr, int):
            return expr
        if isinstance(expr, ir.Var):
            return self._values.get(expr.name, UNKNOWN)
        if isinstance(expr, ir.Local):
            return address_of(Object("local", expr.name, self._function))
        if isinstance(expr, ir.Load):
            return self._storage.load(self._evaluate(expr.address), expr.size)
        if isinstance(expr, ir.Op):
            return apply(expr, [self._evaluate(it) for it in expr.operands])
        if isinstance(expr, ir.Shift):
            return self._storage.shift(self._evaluate(expr.base), self._evaluate(expr.bytes), expr.field)
        if isinstance(expr, ir.Member):
            step = expr.step if isinstance(expr.step, str) else self._evaluate(expr.step)
            if isinstance(step, str | int):
                return self._storage.member(self._evaluate(expr.base), str(step))
            return tainted(self._storage.member(self._evaluate(expr.base), None), taint_of(step))
        if (thing := self._program.resolve(self._unit, expr.symbol)) in self._program.relevant:
            self._emit(Event(Exposed(thing)))
        return address_of(thing)

    def _address(self, symbol: str) -> Maybe:
        return address_of(self._program.resolve(self._unit, symbol))

    def _result(self, given: Memory) -> Result:
        value, memory, requires = None, {}, CLEAN
        if self._returns:
            state, choice = merge([state for _, state in self._returns.values()])
            value = reduce(
                lambda one, other: join(one, other, choice), (it for it, _ in self._returns.values())
            )
            memory = {thing: state.memory.get(thing, EMPTY) for thing in given}
            # A function that launches asserts things for its own launches. One that does not is a check.
            if self._function not in self._program.launchers:
                requires = frozenset(
                    it.cause
                    for it in state.choices
                    if it.cause.kind in ("query", "checked") and not it.has_other_side
                )
        skipped = (self._flow.function.blocks[it] for it in self._flow.order if it not in self._entries)
        is_cut_short = self._calls.is_cut_short or any(
            isinstance(it, ir.Call) and self._program.may_launch(self._program.resolve(self._unit, it.symbol))
            for block in skipped
            for it in block.statements
        )
        return Result(value, memory, tuple(dict.fromkeys(self._guarded_events())), is_cut_short, requires)

    def _guarded_events(self) -> Iterable[Event]:
        # Launching the same on each side of a branch, as a wrapper may, does not depend on it.
        blocks: dict[object, set[str]] = {}
        for name, events in self._events.items():
            for event in events:
                if isinstance(event.what, Launched) and all(it.kind == "checked" for it in event.guard):
                    blocks.setdefault(_essence(event.what), set()).add(name)
        for name, events in self._events.items():
            guards = [it for it in self._entries[name].choices if it.is_guard]
            for event in events:
                alike = blocks.get(_essence(event.what), set()) if isinstance(event.what, Launched) else set()
                causes = {it.cause for it in guards if len(alike) < 2 or not self._is_moot(it, alike)}
                if isinstance(event.what, Stored):
                    causes |= self._entries[name].deciding
                elif isinstance(event.what, Launched):
                    causes |= self._checks_before(name, event)
                yield event._replace(guard=event.guard | causes) if causes else event

    def _checks_before(self, name: str, event: Event) -> set[Cause]:
        """The opt-ins on whose failure it gives up. That is a guard after all if a `catch` launches something else."""
        passed = (it.cause for it in self._entries[name].choices if not it.is_guard and it.cause.origin)
        checks = {it._replace(kind="checked") for it in (*passed, *event.guard) if it.origin}
        handlers = (
            (self._program.resolve(self._unit, it) for it in self._flow.handler_calls) if checks else ()
        )
        return (
            {it._replace(kind="status") for it in checks}
            if any(map(self._program.may_launch, handlers))
            else checks
        )

    def _is_moot(self, choice: Choice, blocks: set[str]) -> bool:
        if not choice.has_other_side:
            return False
        return self._flow.always_reaches(
            choice.branch, blocks, lambda source, side: (source, side) in self._edges
        )


def _essence(launched: Launched) -> Launched:
    return replace(launched, launch=replace(launched.launch, non_portable_cluster=None))
