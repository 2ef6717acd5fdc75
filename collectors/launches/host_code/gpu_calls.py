"""What a call to the CUDA or HIP runtime does. Each succeeds, but for a launch or an opt-in that is refused."""

import re
from typing import TYPE_CHECKING

from collectors.facts.launch_site import Place
from collectors.launches.host_code.arithmetic import BOOL, INT
from collectors.launches.host_code.events import AttributeSet, Launched, Shape, merged_launches, sizes_of
from collectors.launches.host_code.ir import Call
from collectors.launches.host_code.operations import pointer
from collectors.launches.host_code.paths import Path, common_start
from collectors.launches.host_code.runtime import MAX_DYNAMIC_SHARED, Arguments, Role, constant
from collectors.launches.host_code.state import State
from collectors.launches.host_code.terms import (
    Number,
    Symbol,
    Term,
    binary,
    choice,
    leaves,
    negation,
    symbols_of,
    unknown,
)
from collectors.launches.host_code.values import Address, Name, Object, Value, scalar

if TYPE_CHECKING:
    from collectors.launches.host_code.interpreter import Interpreter

_RUNTIME_HEADER = re.compile(r"(?:^|/)(?:cuda|hip|amd_hip)_runtime(?:_api)?\.h$")
_ASKS = re.compile(r"(?:Get|Query|Can)(?!Version)")
_MAX_PLACES = 4
_MAX_DEVICES = 16
_IN_A_TRY = "whether the launch throws, after which a `catch` launches something else"


class GpuCalls:
    def __init__(self, interpreter: "Interpreter") -> None:
        self._interpreter, self._program, self._storage = (
            interpreter,
            interpreter.program,
            interpreter.storage,
        )
        # Between <<<>>> and the kernel's call, by the depth of the stack: working out an argument may launch too.
        self._pushed: dict[int, tuple[Shape, Place | None]] = {}
        self._last_error = Object("global")
        self._last_error.initial = 0
        self._device_count = Symbol("input", "the number of devices", INT, interval=(1, _MAX_DEVICES))
        self._device_count.is_named = True

    def call_kernel(self, kernel: Name, state: State) -> Value:
        if pushed := self._pushed.get(len(self._interpreter.stack)):
            self._launch(self._storage.address_of(kernel), *pushed, state)
        return 0

    def call(self, role: Role, name: str, values: list[Value], call: Call, state: State) -> Value:
        storage, counts_bytes = self._storage, self._interpreter.counts_bytes
        arguments = Arguments(values, lambda address, size: storage.load(state, address, size), counts_bytes)

        def answer(position: int, value: Value, size: int) -> None:
            if position < len(values):
                storage.store(state, scalar(values[position]), value, size if counts_bytes else None)

        if role == "device":
            answer(0, 0, 4)
            return 0
        storage.effects += 1
        if role == "push":
            self._pushed[len(self._interpreter.stack)] = (
                arguments.configuration(has_arguments=False),
                call.place,
            )
        elif launch := self._launch_in(role, name, values, arguments):
            return self._launch(*launch, call.place, state)
        elif role == "attribute":
            return self._set_attribute(name, arguments, state)
        elif role == "last_error":
            error = state.memory.get(self._last_error, 0)
            if "Peek" not in name:
                state.memory.pop(self._last_error, None)
            return error
        elif role == "query":
            unit = self._program.unit(storage.function)
            opts_in = self._opts_in(scalar(values[1]), state) if "Occupancy" in name and values[1:] else None
            for position, value, size in self._interpreter.queries.answers(
                name, values, unit, counts_bytes, opts_in
            ):
                answer(position, value, size)
        elif role == "device_count":
            answer(0, self._device_count, 4)
        elif role == "device_memory" and len(values) > 1:
            answer(0, pointer(), 8)
            self._interpreter.events.allocations.append((state.path, scalar(values[1])))
        elif role == "handle" and len(values) > 1:
            answer(0, values[1], 8)
        elif role == "lookup" and len(values) > 2:
            kernel = self._kernel_named(values[2])
            answer(0, storage.address_of(kernel) if kernel else pointer(), 8)
        else:
            doubt = f"the answer of {name}" if _ASKS.search(name) else None
            storage.havoc(state, values[: 1 if "Memcpy" in name else None], doubt, is_deep=False)
            return unknown() if re.search(r"Query|String|Name", name) else 0
        return 0

    def _launch_in(
        self, role: Role, name: str, values: list[Value], arguments: Arguments
    ) -> tuple[Number, Shape] | None:
        if role in ("launch", "cooperative"):
            kernel, shape = arguments.number(), arguments.configuration(has_arguments=True)
        elif role in ("driver_launch", "driver_cooperative"):
            kernel, shape = arguments.number(), arguments.driver_configuration()
        elif role in ("extended", "driver_extended"):
            shape, kernel = arguments.extended_configuration(role == "driver_extended"), arguments.number()
        elif role in ("node", "driver_node") and values:
            kernel, shape = arguments.node(scalar(values[-1]), role == "driver_node", name.startswith("hip"))
        elif role == "any_node" and values:
            return arguments.any_node(scalar(values[-1]), name.startswith("cuG"), name.startswith("hip"))
        else:
            return None
        return kernel, shape._replace(is_cooperative=True) if role.endswith("cooperative") else shape

    def _launch(self, function: Number, shape: Shape, place: Place | None, state: State) -> Symbol:
        events, stack = self._interpreter.events, self._interpreter.stack
        status = Symbol("status", kind=BOOL)
        callers = [place, *(frame.called_at for frame in reversed(stack))]
        places = tuple(dict.fromkeys(it for it in callers if it and not _RUNTIME_HEADER.search(it.source)))
        doubt = _IN_A_TRY if stack[-1].has_fallback else None
        names = frozenset((symbol, symbol.name) for symbol in symbols_of(*shape.sizes))
        launches = [
            Launched(kernel, shape, path, places[:_MAX_PLACES], status, doubt, names)
            for kernel, path in self._kernels(function, state.path)
        ]
        earlier = events.launches[-len(launches) :] if launches and self._program.is_large else []
        if len(earlier) == len(launches) > 0 and all(map(_are_alternatives, earlier, launches)):
            events.launches[-len(launches) :] = map(merged_launches, zip(earlier, launches, strict=True))
            status = earlier[0].status
        else:
            events.launches += launches
        if all(isinstance(axis, int) for axis in shape.block):
            events.blocks.update((launched.kernel, shape.block) for launched in launches)
        state.memory[self._last_error] = status
        return status

    def _set_attribute(self, name: str, arguments: Arguments, state: State) -> Number:
        events = self._interpreter.events
        if name.startswith("cuKernel"):
            attribute, value, function = constant(arguments.value()), arguments.number(), arguments.number()
        else:
            function, attribute, value = arguments.number(), constant(arguments.value()), arguments.number()
        kernels = [kernel for kernel, _ in self._kernels(function, state.path)]
        events.attributes.update(AttributeSet(kernel, attribute, constant(value)) for kernel in kernels)
        if not all(isinstance(leaf, Address) or leaf == 0 for leaf in leaves(function)):
            events.attributes.add(AttributeSet(None, attribute, None))
        if attribute != MAX_DYNAMIC_SHARED:
            return 0
        status = Symbol("status", kind=BOOL)
        error = choice(binary(">", value, self._interpreter.queries.most_dynamic_shared(function)), status, 0)
        if error == 0:
            return 0
        events.opt_ins[status] = state.path.where(error) or state.path
        state.memory[self._last_error] = error
        return error

    def _opts_in(self, function: Number, state: State) -> bool | None:
        """None if it has not in this run, but may have in another."""
        program, kernels = self._program, [kernel for kernel, _ in self._kernels(function, state.path)]
        calls = self._interpreter.events.attributes
        if {it.kernel for it in calls if it.attribute == MAX_DYNAMIC_SHARED}.issuperset(kernels):
            return True
        return None if program.unseen_sets_attributes or any(map(program.may_opt_in, kernels)) else False

    def _kernels(self, function: Number, path: Path | None) -> list[tuple[Name, Path]]:
        """Those that a pointer may hold, each with the conditions under which it does."""
        if path and isinstance(function, Address) and (name := function.object.name):
            return [(name, path)] if self._program.kernel(name) else []
        if not path or not isinstance(function, Term) or function.op != "?":
            return []
        condition, yes, no = function.operands
        return self._kernels(yes, path.where(condition)) + self._kernels(no, path.where(negation(condition)))

    def _kernel_named(self, text: Value) -> Name | None:
        return (
            self._program.kernel_named(text.name[1:-1])
            if isinstance(text, Symbol) and text.name[:1] == '"'
            else None
        )


def _are_alternatives(one: Launched, other: Launched) -> bool:
    """Whether a wrapper makes the same launch on each side of a branch. Solving it once halves the work."""
    return (
        sizes_of(one) == sizes_of(other)
        and (one.doubt, one.places[1:3]) == (other.doubt, other.places[1:3])
        and common_start(one.path, other.path) not in (one.path, other.path)
    )
