"""All the host code of a build: who calls whom, and which functions have to do with launches."""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple, cast

from collectors.identity.names import kernel_name
from compatibility.host_code.flow import Flow
from compatibility.host_code.ir import OPAQUE, UNKNOWN_EXPR, Unit
from compatibility.host_code.runtime import role_of
from compatibility.host_code.symbols import (
    can_be_called_from_outside,
    is_library_code,
    is_standard,
    sounds_like_a_device,
)
from compatibility.host_code.values import CLEAN, Cause, Object, Taint, Value, hearsay

_LAUNCHING = ("push", "launch", "cooperative", "extended")
# They take no argument, and say nothing of the device all the same.
_PLAIN_FUNCTIONS = {"rand", "random", "clock", "getpid", "getchar", "drand48", "lrand48", "__errno_location"}


class Unseen(NamedTuple):
    """What the build's files say, and no unit does: mostly of objects that were compiled where we could not look."""

    near_queries: frozenset[str] = frozenset()  # defined or used by one that queries the device
    sets_attributes: bool = False
    in_tables: frozenset[str] = frozenset()  # functions whose addresses are in data, as virtual methods' are


class Program:
    def __init__(
        self, units: Iterable[Unit], unseen: Unseen, constants: dict[str, Value] | None = None
    ) -> None:
        self.constants = constants or {}  # read-only globals that several units can share
        self.too_large: set[str] = set()  # functions that were given up on
        self.units, self.unseen = list(units), unseen
        self._definers: dict[str, list[Unit]] = {}
        for unit in self.units:
            for symbol in {*unit.mentions, *unit.kernels}:
                if not unit.is_private(symbol):
                    self._definers.setdefault(symbol, []).append(unit)
        self.resolve = cache(self._resolve)
        self.flow = cache(self._flow)
        self.role = cache(role_of)
        self.is_changed = cache(self._is_changed)
        self.users: dict[Object, set[Object]] = {}
        for unit in self.units:
            for symbol, names in unit.mentions.items():
                if symbol not in unit.kernels:
                    for name in names - {symbol}:
                        self.users.setdefault(self.resolve(unit, name), set()).add(
                            Object("global", symbol, unit)
                        )
        outside = [it for it in self.users if not self.has_body(it) and not self.kernel(it)]
        self.launchers = self.users_of(it for it in outside if self.role(it.name) in _LAUNCHING)
        self.askers = self.users_of(it for it in outside if self._tells_of_the_device(it.name))
        self.direct_askers = {
            user for it in outside if self.role(it.name) == "query" for user in self.users[it]
        }
        setters = self.users_of(it for it in outside if self.role(it.name) == "attribute")
        self.relevant = self.launchers | self.askers | setters

    def users_of(self, things: Iterable[Object]) -> set[Object]:
        """The functions that name one of them, and those that name such a function."""
        return _closure(things, self.users)

    def entry_points(self) -> list[Object]:
        """The relevant functions that nothing names; and, of each ring that only names itself, the exported ones."""
        named: dict[Object, set[Object]] = {it: set() for it in self.relevant}
        for function in self.relevant:
            for user in self.users.get(function, ()):
                named[user].add(function)
        entries = [it for it in self.relevant if not self.users.get(it)]
        reached = _closure(entries, named).union(entries)
        for function in sorted(self.relevant - reached, key=lambda it: it.name):
            if function not in reached and (ring := self.users_of([function])) <= _closure([function], named):
                entries += [it for it in ring if can_be_called_from_outside(it.name)] or [function]
                reached |= ring | _closure(ring, named)
        return entries

    def may_launch(self, function: Object) -> bool:
        return function in self.launchers or self.role(function.name) in _LAUNCHING

    def has_body(self, thing: Object) -> bool:
        unit = unit_of(thing)
        return unit is not None and thing.name in unit.mentions and thing.name not in unit.kernels

    def returns_a_value(self, function: Object) -> bool:
        flow = self.flow(function)
        blocks = flow.function.blocks.values() if flow else ()
        return any(block.returned not in (None, UNKNOWN_EXPR) for block in blocks)

    def kernel(self, thing: Object) -> str | None:
        """The device symbol, if it stands for a kernel."""
        unit = unit_of(thing)
        return unit.kernels.get(thing.name) if unit else None

    def answer_of(self, function: Object, has_arguments: bool) -> Taint:
        """What the result of a function that we cannot see into may depend on."""
        if function.name in ("", OPAQUE) or self.has_body(function) or is_standard(function.name):
            return CLEAN
        name = kernel_name(function.name)
        if sounds_like_a_device(name):
            return frozenset([Cause("query", f"{name}()")])
        knows_only_globals = (
            not has_arguments and name not in _PLAIN_FUNCTIONS and not name.startswith("__builtin")
        )
        if knows_only_globals or function.name in self.unseen.near_queries:
            return hearsay(f"{name}()")
        return CLEAN

    def _tells_of_the_device(self, symbol: str) -> bool:
        if role := self.role(symbol):
            return role == "query"
        if is_standard(symbol) or is_library_code(symbol) or symbol.startswith(("_ZT", "_ZG")):
            return False
        return symbol in self.unseen.near_queries or sounds_like_a_device(kernel_name(symbol))

    def _resolve(self, unit: Unit, symbol: str) -> Object:
        """As the linker would. Where several programs define it and none is this unit's, it is not followed."""
        if symbol in unit.mentions or symbol in unit.kernels or unit.is_private(symbol):
            return Object("global", symbol, unit)
        definers = self._definers.get(symbol, [])
        linked = [other for other in definers if other.artifacts & unit.artifacts] or definers
        return Object("global", symbol, linked[0] if len(linked) == 1 else None)

    def _flow(self, function: Object) -> Flow | None:
        parsed = cast(Unit, function.owner).function(function.name)
        return Flow(parsed) if parsed.blocks else None

    def _is_changed(self, variable: Object) -> bool:
        return any(unit.is_changed(variable.name) for unit in self.units)


def unit_of(thing: Object) -> Unit | None:
    return cast(Unit | None, thing.owner) if thing.kind == "global" else None


def _closure(start: Iterable[Object], edges: dict[Object, set[Object]]) -> set[Object]:
    """All that one or more edges lead to."""
    found: set[Object] = set()
    waiting = list(start)
    while waiting:
        new = edges.get(waiting.pop(), set()) - found
        found |= new
        waiting += new
    return found
