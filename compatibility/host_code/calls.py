"""What a call does: to the runtime, to a kernel, to a function that we follow, or to one that we do not."""

import re
from collections.abc import Callable
from functools import reduce
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from collectors.facts.launch import Launch
from collectors.facts.launch_site import Place
from collectors.identity.names import kernel_name
from compatibility.host_code.events import (
    AttributeSet,
    CalledIndirectly,
    Constructed,
    CutShort,
    Event,
    Launched,
)
from compatibility.host_code.ir import Call
from compatibility.host_code.runtime import Arguments, Role, number
from compatibility.host_code.storage import Memory, Storage
from compatibility.host_code.symbols import can_be_called_from_outside, class_made_by, class_of, is_standard
from compatibility.host_code.values import (
    CLEAN,
    EMPTY,
    UNKNOWN,
    Cause,
    Maybe,
    Object,
    Taint,
    Value,
    blur,
    hearsay,
    join,
    join_records,
    taint_of,
)

if TYPE_CHECKING:
    from compatibility.host_code.interpreter import Interpreter

_NOWHERE = Object("global", "")
_CONSTRUCTOR = re.compile(r"_ZN.*C2[EI]")
_RUNTIME_HEADER = re.compile(r"(?:^|/)(?:cuda|hip|amd_hip)_runtime(?:_api)?\.h$")
_RUNTIME_FUNCTION = re.compile(r"_ZL?\d+(?:cuda|hip)(?:Occupancy|Func|Launch)")
_CALLS_A_CLOSURE = re.compile(r"_ZNKSt8functionI.*clE")
_ELEMENT_ACCESS = re.compile(
    r"^std::.*::(?:operator\[\]|operator\*|operator->|at|data|get|front|back)(?:<.*>)?$"
)
_MAX_PLACES = 4


class Result(NamedTuple):
    value: Value | None  # None if it does not return
    memory: Memory
    events: tuple[Event, ...]
    is_cut_short: bool
    requires: Taint  # it returns only if these are as it wants them


class Calls:
    def __init__(
        self,
        interpreter: "Interpreter",
        storage: Storage,
        function: Object,
        counts_bytes: bool,
        emit: Callable[[Event], None],
    ) -> None:
        self._interpreter, self._program, self._storage = interpreter, interpreter.program, storage
        self._counts_bytes, self._emit = counts_bytes, emit
        self._is_relevant = function in interpreter.program.relevant and not is_standard(function.name)
        self._pushed: tuple[Launch, Place | None] | None = None  # between <<<>>> and the kernel's call
        self._last_opt_in = CLEAN  # what cudaGetLastError may tell of
        self.is_cut_short = False
        self.required = CLEAN  # by the function that was last called

    def make(self, callee: Value, arguments: list[Value], call: Call) -> Value | None:
        """Its result, or None if it does not return."""
        callee, self.required = callee if isinstance(callee, Maybe) else UNKNOWN, CLEAN
        if self._kernels(callee):
            if self._pushed:
                self._launch(callee, *self._pushed)
            self._pushed = None
            return UNKNOWN
        functions = sorted((it for it, _ in callee.targets if it.kind == "global"), key=lambda it: it.name)
        if self._is_relevant and not functions:
            self._emit(Event(CalledIndirectly(len(arguments)), callee.taint))
        elif self._is_relevant and _CALLS_A_CLOSURE.match(call.symbol):
            # It may hold a plain function, which does not get the closure itself.
            for count in (len(arguments), len(arguments) - 1):
                self._emit(Event(CalledIndirectly(count), self._storage.taint_behind(arguments[:1])))
        functions += [_NOWHERE] * (callee.is_open or not functions)
        if len(functions) == 1:
            return self._call(functions[0], arguments, call, CLEAN)
        before, values, memories = self._storage.memory, [], []
        for function in functions:
            self._storage.memory = dict(before)
            if (value := self._call(function, arguments, call, callee.taint)) is not None:
                values.append(value)
                memories.append(self._storage.memory)
        self.required = CLEAN
        self._storage.memory = {
            thing: reduce(join_records, (it.get(thing, EMPTY) for it in memories))
            for thing in set().union(*memories)
        }
        return reduce(lambda one, other: join(one, other, callee.taint), values) if values else None

    def _call(self, function: Object, arguments: list[Value], call: Call, guard: Taint) -> Value | None:
        if not self._program.has_body(function) and (role := self._program.role(function.name)):
            return self._call_runtime(role, function.name, arguments, call.place)
        if _CONSTRUCTOR.match(function.name) and not is_standard(function.name):
            self._emit(Event(Constructed(class_of(function.name))))
        elif made := class_made_by(function.name):
            self._emit(Event(Constructed(made)))
        follows = self._interpreter.follows(function)
        result = (
            self._interpreter.run(function, arguments, self._storage.reachable(arguments))
            if follows
            else None
        )
        if result is None:
            return self._call_unseen(function, arguments, call.extents)
        self._storage.memory |= result.memory
        is_runtimes = bool(_RUNTIME_FUNCTION.match(function.name))
        for event in (
            it for it in result.events if not (is_runtimes and isinstance(it.what, CalledIndirectly))
        ):
            places = _extended(event.places, call.place) if isinstance(event.what, Launched) else ()
            self._emit(Event(event.what, event.guard | guard, places))
        if result.is_cut_short and can_be_called_from_outside(function.name):
            self._emit(Event(CutShort(function), guard | self._storage.taint_behind(arguments)))
        else:
            self.is_cut_short |= result.is_cut_short
        # The runtime's headers have functions of their own, and what those return is only a status.
        if isinstance(result.value, Maybe) and is_runtimes:
            self._last_opt_in = frozenset(it for it in result.value.taint if it.kind == "status")
            return Maybe(self._last_opt_in)
        # std::call_once and its like run a closure by ways that we do not follow.
        for argument in arguments if is_standard(function.name) and function in self._program.askers else ():
            self._storage.escape(argument, hearsay("a closure that queries the device"))
        self.required = result.requires
        if isinstance(result.value, Maybe) and result.value.taint:
            relayed = (
                it._replace(kind="relayed") if it.kind == "status" else it for it in result.value.taint
            )
            return result.value._replace(taint=frozenset(relayed))
        return result.value

    def _call_unseen(self, function: Object, arguments: list[Value], extents: list[int | None]) -> Value:
        # How much of a query's answer comes through is not known.
        passed = frozenset(Cause("hearsay", it.text) for it in self._storage.taint_behind(arguments))
        answer = self._program.answer_of(function, bool(arguments))
        if not is_standard(function.name) and not self._program.has_body(function):
            for kernel in (it for argument in arguments for it in self._kernels(argument)):
                self._emit(Event(AttributeSet(kernel, None, None)))
        for argument, extent in zip_longest(arguments, extents):
            self._storage.escape(argument, answer | passed | self._storage.deciding, extent)
        # A container gives a reference into itself.
        container = (
            arguments[0] if arguments and _ELEMENT_ACCESS.search(kernel_name(function.name)) else UNKNOWN
        )
        return Maybe(answer | passed, container.targets if isinstance(container, Maybe) else frozenset())

    def _call_runtime(self, role: Role, name: str, values: list[Value], place: Place | None) -> Value:
        arguments = Arguments(values, self._storage.load, self._counts_bytes)
        if role == "push":
            self._last_opt_in = CLEAN
            self._pushed = (arguments.configuration(has_arguments=False), place)
            return 0
        if role in ("launch", "cooperative"):
            kernel, launch = arguments.value(), arguments.configuration(has_arguments=True)
            self._launch(kernel, replace(launch, cooperative=role == "cooperative"), place)
        elif role == "extended":
            launch = arguments.extended_configuration()
            self._launch(arguments.value(), launch, place)
        elif role == "attribute":
            self._set_attribute(name, arguments)
        elif role in ("copy", "fill") and len(values) > 2:
            self._copy(values[0], values[1], number(values[2]), is_fill=role == "fill")
            return values[0]
        elif role == "same":
            return arguments.value()
        elif role != "inert":
            taint = (
                frozenset([Cause("query", re.sub(r"_v\d$|R\d{4}$", "", name))]) if role == "query" else CLEAN
            )
            for value in values[: None if role == "other" else 2]:
                if not self._kernels(value):
                    self._storage.overwrite(value, taint, self._counts_bytes)
        if role == "attribute" or "FuncGetAttribute" in name:
            origin = next((it.name for value in values[:2] for it in self._kernels(value)), name)
            self._last_opt_in = frozenset([Cause("status", f"the result of {name}", origin)])
            return Maybe(self._last_opt_in)
        return Maybe(self._last_opt_in) if name.endswith(("GetLastError", "PeekAtLastError")) else UNKNOWN

    def _set_attribute(self, name: str, arguments: Arguments) -> None:
        function, attribute, value = arguments.value(), number(arguments.value()), number(arguments.value())
        kernels = self._kernels(function)
        for kernel in kernels:
            self._emit(Event(AttributeSet(kernel, attribute, value), taint_of(function)))
        if not kernels or not isinstance(function, Maybe) or function.is_open:
            self._emit(Event(AttributeSet(None, None if "Kernel" in name else attribute, None)))

    def _copy(self, target: Value, source: Value, size: int | None, is_fill: bool) -> None:
        if is_fill:
            value: Value = 0 if source == 0 else UNKNOWN
        else:
            value = self._storage.load(source, size if self._counts_bytes else None)
        if self._counts_bytes and size is not None:
            self._storage.store(target, value, size)
        else:  # without the sizes of types, it is not known how much of the target is written
            self._storage.store(target, blur(value), None)

    def _launch(self, function: Value, launch: Launch, place: Place | None) -> None:
        kernels = self._kernels(function)
        for kernel in kernels:
            self._emit(
                Event(
                    Launched(kernel, launch, frozenset(kernels if len(kernels) > 1 else ())),
                    taint_of(function),
                    _extended((), place),
                )
            )

    def _kernels(self, value: Value) -> list[Object]:
        targets = value.targets if isinstance(value, Maybe) else ()
        return sorted((it for it, _ in targets if self._program.kernel(it)), key=lambda it: it.name)


def _extended(places: tuple[Place, ...], caller: Place | None) -> tuple[Place, ...]:
    if not caller or len(places) >= _MAX_PLACES or caller in places or _RUNTIME_HEADER.search(caller.source):
        return places
    return (*places, caller)
