"""Run host functions on values that may be unknown, following calls with the arguments that they get."""

from typing import NamedTuple

from compatibility.host_code.activation import Activation
from compatibility.host_code.calls import Result
from compatibility.host_code.program import Program, unit_of
from compatibility.host_code.storage import Holders, Memory
from compatibility.host_code.symbols import is_costly, names_a_device_figure
from compatibility.host_code.values import (
    UNKNOWN,
    Cause,
    Maybe,
    Object,
    Value,
)

_MAX_DEPTH = 40
_MAX_HELPER_DEPTH = 6  # of functions that neither launch nor query, such as dim3's constructor
_MAX_HELPER_LINES = 150


class _Done(NamedTuple):
    result: Result
    asked: set[Object]  # the holders that it read, and the functions that it did not follow


class Interpreter:
    def __init__(self, program: Program, holders: Holders) -> None:
        self.program, self.holders = program, holders
        self.called: set[Object] = set()
        self.steps = 0
        self._stack: list[Object] = []
        self._done: dict[tuple[object, ...], _Done] = {}

    def forget(self, holders: set[Object]) -> bool:
        """Drop the results that came of reading these, and say whether there were any."""
        count = len(self._done)
        self._done = {key: done for key, done in self._done.items() if holders.isdisjoint(done.asked)}
        return len(self._done) < count

    def start(self, function: Object) -> Result | None:
        """Run it with unknown arguments."""
        flow = self.program.flow(function)
        self.steps, self._stack, self.holders.asked = 0, [], set()
        arguments: list[Value] = [
            Maybe(frozenset([Cause("query", name)])) if names_a_device_figure(name) else UNKNOWN
            for name in (flow.function.parameters if flow else [])
        ]
        return self.run(function, arguments, {})

    def follows(self, function: Object) -> bool:
        unit = unit_of(function)
        if not unit or not self.program.has_body(function) or function in self._stack:
            return False
        if function in self.program.relevant:
            return len(self._stack) < _MAX_DEPTH
        self.holders.asked.add(function)  # it is followed if it turns out to read a holder
        helpers = sum(it not in self.program.relevant for it in self._stack)
        is_small = unit.lines(function.name) <= _MAX_HELPER_LINES
        return is_small and helpers < _MAX_HELPER_DEPTH and not is_costly(function.name)

    def run(self, function: Object, arguments: list[Value], memory: Memory) -> Result | None:
        key = (function, *arguments, frozenset(memory.items()))
        if (done := self._done.get(key)) is None:
            if not (flow := self.program.flow(function)):
                return None
            outer, self.holders.asked = self.holders.asked, set()
            self._stack.append(function)
            result = Activation(self, function, flow).run(arguments, memory)
            self._stack.pop()
            self._done[key] = done = _Done(result, self.holders.asked)
            self.holders.asked = outer
        self.holders.asked |= done.asked
        if self._stack:
            self.called.add(function)
        return done.result
