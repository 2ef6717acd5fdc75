"""One run of one function: each block once, after all the ways to it have been merged."""

import heapq
from typing import TYPE_CHECKING

from collectors.launches.host_code import ir
from collectors.launches.host_code.arithmetic import wrap
from collectors.launches.host_code.flow import Flow
from collectors.launches.host_code.loops import Turn, run_loop
from collectors.launches.host_code.operations import apply, pointer
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.reals import Real
from collectors.launches.host_code.state import State, merge
from collectors.launches.host_code.terms import (
    Answer,
    Number,
    Symbol,
    Term,
    binary,
    both,
    negation,
    truth,
)
from collectors.launches.host_code.values import Address, Name, Object, Record, Value, as_answer, scalar

if TYPE_CHECKING:
    from collectors.launches.host_code.interpreter import Interpreter

_RESULT = "#returned"


class Activation:
    def __init__(self, interpreter: "Interpreter", function: Name, flow: Flow) -> None:
        self._interpreter, self._storage = interpreter, interpreter.storage
        self._function, self._flow, self._names = function, flow, interpreter.names
        self._values: dict[str, Value] = {}
        self._locals: dict[str, Address] = {}
        self._returns: list[State] = []

    def run(self, arguments: list[Value], state: State) -> Value | None:
        """The result, or None if it does not return. `state` becomes the state on return."""
        for parameter, value in zip(self._flow.function.parameters, arguments, strict=False):
            self._values[parameter.name] = value
            if isinstance(value, Term) and self._function in self._interpreter.program.launchers:
                self._names.give(value, parameter.label, is_variable=False)
        dead_ends = self._interpreter.dead_ends
        self._region(self._flow.order[0], State(state.path, state.memory, {}), None)
        if not self._returns:
            return None
        for returned in self._returns:
            for address in self._locals.values():
                returned.memory.pop(address.object, None)
        end = merge(self._returns)
        state.memory = end.memory
        # If it returns whichever way it goes, what follows does not depend on which.
        if dead_ends != self._interpreter.dead_ends:
            state.path = end.path
        return end.carried[_RESULT]

    def _region(self, start: str, state: State, body: frozenset[str] | None) -> Turn:
        """The whole function, or one turn of the loop that has this body."""
        flow, turn = self._flow, Turn([], [])
        waiting, queue = {start: [state]}, [flow.rank[start]]
        while queue:
            name = flow.order[heapq.heappop(queue)]
            state = merge(waiting.pop(name))
            if name in flow.loops and (body is None or name != start):
                edges = self._loop(name, state)
            else:
                edges = self._block(name, state)
            for target, state in edges:
                if body is not None and target == start:
                    turn.again.append(state)
                elif body is not None and target not in body:
                    turn.exits.append((target, state))
                elif target in waiting:
                    waiting[target].append(state)
                else:
                    waiting[target] = [state]
                    heapq.heappush(queue, flow.rank[target])
        return turn

    def _loop(self, head: str, state: State) -> list[tuple[str, State]]:
        body = self._flow.loops[head].body
        exits = run_loop(
            state,
            lambda start: self._region(head, start, body),
            self._interpreter.tally,
            self._interpreter.events,
        )
        self._interpreter.dead_ends += not exits
        return exits

    def _block(self, name: str, state: State) -> list[tuple[str, State]]:
        block, values = self._flow.function.blocks[name], self._values
        self._interpreter.spend(len(block.statements) + 1)
        if state.carried:
            values.update(state.carried)
            state.carried = {}
            for phi in block.phis:
                if phi.label and isinstance(value := values.get(phi.name), Term):
                    self._names.give(value, phi.label)
        if name in state.deciding:
            state.deciding -= {name}
        for statement in block.statements:
            if not self._execute(statement, state):
                self._interpreter.dead_ends += 1
                return []
        if block.returned is not None:
            result = self._evaluate(block.returned, state)
            state.carried = {_RESULT: as_answer(result) if state.deciding else result}
            self._returns.append(state)
            return []
        edges = []
        sides = self._sides(name, block, state)
        self._interpreter.dead_ends += not sides
        for position, (target, path) in enumerate(sides):
            following = state if position == len(sides) - 1 else state.copy(path)
            following.path = path
            self._carry(name, target, following)
            edges.append((target, following))
        return edges

    def _sides(self, name: str, block: ir.Block, state: State) -> list[tuple[str, Path]]:
        live = self._flow.successors[name]
        if block.condition is None:
            return [(target, state.path) for target in live]
        subject = scalar(self._evaluate(block.condition, state))
        if len(live) > 1 and (type(subject) is Answer or (isinstance(subject, Term) and subject.from_device)):
            self._interpreter.note_choice(self._function, self._flow, name)
        if not isinstance(subject, Term):
            if type(subject) is Answer and len(live) > 1:
                state.deciding |= {self._flow.meeting(name)}
            target = next((it.target for it in block.cases if it.low <= subject <= it.high), block.default)
            return [(target, state.path)] if target in live else []
        # An assertion that a pointer is set holds on every device, wherever the pointer came from.
        is_sanity_check = block.tests_a_pointer and any(it.doubt for it in subject.symbols)
        if len(live) == 1 and (is_sanity_check or self._interpreter.is_error_check(subject)):
            return [(live[0], state.path)]
        sides: list[tuple[str, Path | None]] = []
        rest: Path | None = state.path
        for low, high, target in block.cases:
            if not block.is_switch:
                condition = negation(truth(subject))
            elif low == high:
                condition = binary("==", subject, low)
            else:
                condition = both(binary(">=", subject, low), binary("<=", subject, high))
            if rest:
                sides.append((target, rest.where(condition)))
                rest = rest.where(negation(condition))
        sides.append((block.default or "", rest))
        self._interpreter.dead_ends += any(path and target not in live for target, path in sides)
        return [(target, path) for target, path in sides if path and target in live]

    def _carry(self, source: str, target: str, state: State) -> None:
        flow, carried = self._flow, state.carried
        for loop in flow.loops_around.get(source, ()):
            if target not in loop.body:
                carried.update({it: self._values[it] for it in loop.results if it in self._values})
        for phi in flow.function.blocks[target].phis:
            carried[phi.name] = self._evaluate(phi.sources.get(source, ir.UNKNOWN_EXPR), state)
        # A loop's own counter is not an answer because the device has ended an earlier turn.
        if state.deciding and target not in flow.loops:
            state.carried = {name: as_answer(value) for name, value in carried.items()}

    def _execute(self, statement: ir.Statement, state: State) -> bool:
        """False if it does not return."""
        if type(statement) is ir.Assign:
            value = self._evaluate(statement.value, state)
            if statement.type and statement.type.bits <= 32 and isinstance(value, Record):
                value = scalar(value)
            if isinstance(value, Term):
                if statement.type and isinstance(value, Symbol):
                    value.declare(statement.type)
                if statement.label:
                    self._names.give(value, statement.label)
            elif statement.type and type(value) is int:
                value = wrap(value, statement.type)  # an object file gives a global's content as bare bytes
            self._values[statement.name] = value
        elif type(statement) is ir.Call:
            symbol = statement.symbol
            callee = self._address(symbol) if symbol else scalar(self._evaluate(statement.callee, state))
            arguments = [self._evaluate(it, state) for it in statement.arguments]
            result = self._interpreter.calls.make(callee, arguments, statement, state)
            if result is None:
                return False
            if statement.result:
                self._values[statement.result] = result
        elif type(statement) is ir.Store:
            value = self._evaluate(statement.value, state)
            if isinstance(value, Term) and type(statement.address) is ir.Local:
                self._names.give(value, statement.address.label)
            self._storage.store(
                state, scalar(self._evaluate(statement.address, state)), value, statement.size
            )
        elif isinstance(statement, ir.Forget) and statement.name in self._locals:
            state.memory.pop(self._locals[statement.name].object, None)
        return True

    def _evaluate(self, expr: ir.Expr, state: State) -> Value:
        if type(expr) is ir.Var:
            if (value := self._values.get(expr.name)) is None:
                value = self._values[expr.name] = Symbol("unknown")
            return value
        if isinstance(expr, int):
            return expr
        if type(expr) is ir.Local:
            if (address := self._locals.get(expr.name)) is None:
                address = self._locals[expr.name] = Object("local", label=expr.label).at()
            return address
        if type(expr) is ir.Load:
            return self._storage.load(state, self._number(expr.address, state), expr.size)
        if type(expr) is ir.Member:
            step = expr.step if isinstance(expr.step, str) else self._number(expr.step, state)
            return self._storage.member(self._number(expr.base, state), step, expr.owner)
        if type(expr) is ir.Op:
            operands = [self._evaluate(it, state) for it in expr.operands]
            if expr.name == "advance" and isinstance(size := operands[2], int):
                return self._storage.advance(scalar(operands[0]), scalar(operands[1]), size)
            return apply(expr, operands)
        if type(expr) is ir.Shift:
            return self._storage.shift(
                self._number(expr.base, state), self._number(expr.bytes, state), expr.field
            )
        if isinstance(expr, float):
            return Real(expr)
        if isinstance(expr, ir.Text):
            return pointer(expr.content)
        assert isinstance(expr, ir.Global)
        address = self._address(expr.symbol)
        self._interpreter.note_address(address, state)
        return address

    def _number(self, expr: ir.Expr, state: State) -> Number:
        value = self._evaluate(expr, state)
        return scalar(value) if type(value) is Record else value  # type: ignore[return-value]

    def _address(self, symbol: str) -> Address:
        return self._storage.address_of(self._interpreter.program.resolve(self._function.unit, symbol))
