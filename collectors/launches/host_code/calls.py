"""What a call does: to a function that we follow, to one that we do not, or to the C library."""

import re
from collections.abc import Hashable
from itertools import zip_longest
from typing import TYPE_CHECKING

from collectors.identity.names import kernel_name
from collectors.launches.host_code.errors import TooLarge
from collectors.launches.host_code.events import AttributeSet
from collectors.launches.host_code.gpu_calls import GpuCalls
from collectors.launches.host_code.ir import Call
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.reals import math_function, on_reals
from collectors.launches.host_code.runtime import Role
from collectors.launches.host_code.state import State, merge
from collectors.launches.host_code.storage import GUARD_PREFIX
from collectors.launches.host_code.symbols import constant_arguments, is_standard
from collectors.launches.host_code.terms import (
    BY_DEVICE,
    Number,
    Origin,
    Symbol,
    Term,
    is_from_device,
    leaves,
    negation,
    unknown,
)
from collectors.launches.host_code.values import (
    ZEROS,
    Address,
    Name,
    Object,
    Value,
    addresses_in,
    numbers_in,
    scalar,
)

if TYPE_CHECKING:
    from collectors.launches.host_code.interpreter import Interpreter

_NOWHERE = Name("", None)
_STEPS_PER_CALL = 20  # about what one that is not followed costs
_RESULT = "#called"
_READS_INPUT = re.compile(r"_ZNSt(?:7__cxx11)?\d+sto(?:i|l|ll|ul|ull)E|_ZNSirsER")
_COMPUTES = re.compile(r"__builtin|llvm\.|l?l?(?:round|rint)f?$|l?l?abs$|ffsl?l?$|\?$|$")
# These say nothing of the device, though they take no argument, and may give another answer each time.
_C_LIBRARY = re.compile(
    r"(?:rand|random|clock|time|getpid|getchar|[dlm]rand48|__errno_location|__ctype_\w+|sysconf|omp_get_\w+|getopt\w*|f?getc|"
    r"(?:__isoc\d+_)?[fs]?scanf|f?read|strtok|MPI_\w+)$"
)


class Calls:
    def __init__(self, interpreter: "Interpreter") -> None:
        self._interpreter, self._program, self._storage = (
            interpreter,
            interpreter.program,
            interpreter.storage,
        )
        self._gpu = GpuCalls(interpreter)
        self._results: dict[Hashable, Symbol] = {}
        self._initialising: dict[Name, Path] = {}

    def make(self, callee: Number, arguments: list[Value], call: Call, state: State) -> Value | None:
        """Its result, or None if it does not return."""
        if isinstance(callee, Address) and callee.object.name and not callee.steps:
            return self._call(callee.object.name, arguments, call, state)
        if not isinstance(callee, Term):
            return None
        if callee.op != "?":
            if callee.from_device:
                self._interpreter.events.chosen_calls.add(len(arguments))
            return self._call_unseen(_NOWHERE, arguments, call, state)
        condition, yes, no = callee.operands
        ends = []
        for side, target in ((condition, yes), (negation(condition), no)):
            if path := state.path.where(side):
                end = state.copy(path)
                if (result := self.make(target, arguments, call, end)) is not None:
                    end.carried = {_RESULT: result}
                    ends.append(end)
                else:
                    self._interpreter.dead_ends += 1
        if not ends:
            return None
        end = merge(ends)
        state.path, state.memory = end.path, end.memory
        return end.carried[_RESULT]

    def _call(self, function: Name, arguments: list[Value], call: Call, state: State) -> Value | None:
        program, interpreter = self._program, self._interpreter
        if program.kernel(function):
            return self._gpu.call_kernel(function, state)
        if not program.has_body(function) and (role := program.role(function.symbol)):
            result = self._call_library(role, arguments, call, state)
            return self._gpu.call(role, function.symbol, arguments, call, state) if result is None else result
        if not program.has_body(function) and (name := math_function(function.symbol)):
            return on_reals(name, list(map(scalar, arguments)))
        if made := program.class_made_by(function):
            interpreter.events.constructed.setdefault(made, state.path)
        if interpreter.follows(function, arguments, call.result is not None):
            numbers = (number for value in arguments for number in numbers_in(value))
            if function in program.launchers and (state.deciding or any(map(is_from_device, numbers))):
                interpreter.events.given_answers.add(function)
            try:
                return interpreter.call(function, arguments, state, call)
            except TooLarge:
                interpreter.spend(0)  # the caller may have run out too
        return self._call_unseen(function, arguments, call, state)

    def _call_unseen(self, function: Name, arguments: list[Value], call: Call, state: State) -> Value:
        program, storage, events = self._program, self._storage, self._interpreter.events
        storage.effects += 1
        self._interpreter.spend(_STEPS_PER_CALL)
        symbol, has_body = function.symbol, program.has_body(function)
        numbers = [number for value in arguments for number in numbers_in(value)]
        behind = storage.behind(state, arguments)
        result = unknown(*numbers, *behind, doubt=self._doubt(function, numbers))
        is_input = bool(_READS_INPUT.match(symbol)) or not (
            has_body or is_standard(symbol) or _COMPUTES.match(symbol)
        )
        if function in program.launchers:
            events.deferred.add(function)
            if all(map(_is_from_a_caller, arguments)):
                events.called_freely.add(function)
        else:
            self._note_kernels([*numbers, *behind], may_be_set=not has_body and not is_standard(symbol))
        if function in program.setters and function not in program.launchers:
            events.attributes.add(AttributeSet(None, None, None))
        doubt = (
            None if function in program.launchers else result.doubt or (BY_DEVICE if state.deciding else None)
        )
        reached, read_only = [], constant_arguments(symbol, len(arguments))
        for position, (argument, extent) in enumerate(zip_longest(arguments, call.extents)):
            # A launcher's own run notes what it writes elsewhere.
            if function in program.launchers and not _is_local(argument):
                continue
            if function not in program.launchers:
                storage.note_copy(state, argument)
            written = storage.behind(state, [argument]) if position in read_only else [argument]
            origin: Origin = "input" if is_input else "unknown"
            reached += storage.havoc(
                state, written, doubt, origin, extent=None if position in read_only else extent
            )
        if not is_standard(symbol) and not _C_LIBRARY.match(symbol) and not _COMPUTES.match(symbol or "-"):
            # As std::call_once does, it may run a function whose address has been taken.
            runs_asker = any(it in program.askers and it not in events.entered for it in events.exposed)
            kept = [it for it in storage.shared if it.object in state.memory and it not in reached]
            closures = [it for it in kept if runs_asker and it.object.kind != "given"]
            storage.havoc(state, closures, "a closure that queries the device")
            storage.havoc(state, [it for it in kept if it not in closures], None)
            if not has_body:
                storage.shared.update(dict.fromkeys(it for it in reached if it.object.kind == "local"))
        if has_body:
            storage.forget_globals(state, function)
        if symbol.startswith(("pthread_once", "pthread_mutex_")):
            return 0
        if not is_input or result.doubt:
            return result
        result.origin, result.name = "input", f"{kernel_name(symbol).rpartition('::')[2]}()"
        result.sources = frozenset(it for it in result.sources if not isinstance(it, Address))
        # A library's accessor gives the same answer to the same question.
        if any(map(_is_local, arguments)) or not arguments or _C_LIBRARY.match(symbol):
            return result
        return self._results.setdefault((function, *arguments), result)

    def _doubt(self, function: Name, arguments: list[Number]) -> str | None:
        """What to call its result, if the device may decide that."""
        program, symbol = self._program, function.symbol
        if function in program.askers:
            return f"{kernel_name(symbol)}(), which queries the device and was not followed"
        if program.has_body(function):
            return (
                f"{kernel_name(symbol)}(), which was not followed"
                if self._storage.reads_answers(function)
                else None
            )
        if function == _NOWHERE and len(arguments) in program.asking_getters:
            return "a virtual method, of which one queries the device"
        if is_standard(symbol) or _COMPUTES.match(symbol) or _C_LIBRARY.match(symbol):
            return None
        # With no input to go by, a function can only tell of the machine.
        if symbol in program.near_queries or all(isinstance(it, int) for it in arguments):
            return f"{kernel_name(symbol)}(), whose code was not read"
        return None

    def _note_kernels(self, values: list[Number], may_be_set: bool) -> None:
        events = self._interpreter.events
        for address in (it for value in values for it in addresses_in(value)):
            if (name := address.object.name) and self._program.kernel(name):
                events.escaped.add(name)
                if may_be_set:
                    events.attributes.add(AttributeSet(name, None, None))

    def _call_library(self, role: Role, values: list[Value], call: Call, state: State) -> Value | None:
        """None if it is not one of the C and C++ libraries' functions."""
        first = scalar(values[0]) if values else 0
        if role == "inert":
            return unknown()
        if role == "same":
            return first
        if role == "allocate":
            self._storage.effects += 1
            return Object("heap").at()
        if role in ("copy", "fill") and len(values) > 2:
            self._copy(first, scalar(values[1]), scalar(values[2]), role == "fill", state)
            return first
        if role == "parallel" and len(values) > 1:
            return self.make(first, values[1:2], call, state) or 0
        if role in ("is_guarded", "acquire", "release"):
            return self._guard_static(role, first, state)
        return None

    def _copy(self, target: Number, source: Number, size: Number, is_fill: bool, state: State) -> None:
        storage = self._storage
        if self._interpreter.counts_bytes and isinstance(size, int):
            value = (ZEROS if source == 0 else unknown()) if is_fill else storage.load(state, source, size)
            storage.store(state, target, value, size)
        else:  # without the sizes of types, it is not known how much of the target is written
            doubt = unknown(*storage.behind(state, [source])).doubt
            storage.havoc(state, [target], doubt, is_deep=False)

    def _guard_static(self, role: Role, guard: Number, state: State) -> Number:
        """A function's static is initialised on each call, unless no argument could have a say in its value."""
        storage, name = self._storage, guard.object.name if isinstance(guard, Address) else None
        if not name or not name.symbol.startswith(GUARD_PREFIX):
            return unknown() if role == "is_guarded" else 1
        static = storage.guarded_by(name)
        flow = self._program.flow(storage.function)
        if role == "is_guarded":
            return int(storage.is_kept(static))
        if role == "acquire" and flow and not flow.function.parameters:
            self._initialising[static] = state.path
            storage.is_initialising += 1
        elif role == "release" and (before := self._initialising.pop(static, None)):
            storage.is_initialising -= 1
            storage.keep(state, static)
            state.path = before
        return 1


def _is_local(value: Value) -> bool:
    return any(address.object.kind == "local" for address in addresses_in(value))


def _is_from_a_caller(value: Value) -> bool:
    """Whether it is no constant, and points to none of the program's own variables."""
    return isinstance(value, Term) and all(
        leaf.object.kind == "given" if isinstance(leaf, Address) else isinstance(leaf, Term)
        for leaf in leaves(value)
    )
