"""What may guard a function whose callers we do not see."""

import re
from collections.abc import Iterable
from typing import TypeVar

from collectors.grouping import group_by
from collectors.identity.names import kernel_name
from compatibility.host_code.events import CalledIndirectly, Constructed, Event
from compatibility.host_code.program import Program, unit_of
from compatibility.host_code.symbols import class_of, is_standard
from compatibility.host_code.values import CLEAN, Object, Taint, hearsay

_K = TypeVar("_K")
_STARTUP = re.compile(r"^main$|GLOBAL__sub|static_initialization|__cxx_global_var_init")


def weakest(guards: Iterable[tuple[_K, Taint]]) -> dict[_K, Taint]:
    """One way to it without a guard is enough."""
    return {
        key: min((it for _, it in own), key=len) for key, own in group_by(guards, lambda it: it[0]).items()
    }


class Entries:
    def __init__(self, program: Program, events: Iterable[Event]) -> None:
        self._program, every = program, list(events)
        self._made = weakest(
            (it.what.class_name, it.guard) for it in every if isinstance(it.what, Constructed)
        )
        self._indirect_calls = [(it.what, it.guard) for it in every if isinstance(it.what, CalledIndirectly)]
        uncalled = (it for it in program.askers - program.launchers if not program.users.get(it))
        self._asking_classes = {class_of(it.name) for it in uncalled} - {""}

    def guard(self, function: Object, is_exposed: bool) -> Taint:
        """`is_exposed`: we have seen its address taken."""
        program, unit, owner = self._program, unit_of(function), class_of(function.name)
        if is_exposed or not unit:
            return self._indirect(function)
        if _STARTUP.search(function.name):
            return CLEAN
        if function.name in program.unseen.near_queries:
            return hearsay("a caller that queries the device, in code that was not read")
        in_table = function.name in program.unseen.in_tables
        # A method runs only where its object was made; a virtual one, perhaps only if another says that it can.
        if not is_standard(function.name) and (owner in self._made or in_table):
            asks = owner in self._asking_classes and in_table
            guard = self._made.get(owner, CLEAN) | (self._indirect(function) if in_table else CLEAN)
            return guard | hearsay(f"a method of {owner} that queries the device") if asks else guard
        if is_standard(function.name):  # such as what starts a thread, which is named after its lambda
            name = kernel_name(function.name)
            makers = sorted(it for it in (kernel_name(it.name) for it in program.askers) if f"{it}(" in name)
            return hearsay(f"{makers[0]}, which queries the device") if makers else CLEAN
        if unit.is_private(function.name) and program.askers:
            return hearsay("a table of functions")
        return CLEAN

    def _indirect(self, function: Object) -> Taint:
        """What guards the calls through pointers that could be calls of it."""
        flow = self._program.flow(function)
        count = len(flow.function.parameters) if flow else None
        return CLEAN.union(*(guard for call, guard in self._indirect_calls if call.arguments == count))
