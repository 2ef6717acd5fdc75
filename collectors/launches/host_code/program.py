"""All the host code of a build: who calls whom, and which functions have to do with launches."""

import re
import zlib
from collections.abc import Iterable
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from collectors.launches.host_code.flow import Flow
from collectors.launches.host_code.ir import Call, Initial, Unit
from collectors.launches.host_code.runtime import LAUNCHING, role_of
from collectors.launches.host_code.symbols import (
    can_be_called_from_outside,
    class_made_by,
    class_of,
    is_costly,
    is_standard,
)
from collectors.launches.host_code.values import Name, Value

_INITIALISER = re.compile(r"_Z41__static_initialization_and_destruction_0|__cxx_global_var_init")
_CONSTRUCTOR = re.compile(r"_ZN.*C2[EI]")
WHOLE_KERNELS = 256  # a dispatcher of more is followed in parts
_PARSED_FUNCTIONS = 1500


class Unseen(NamedTuple):
    """What the build's files say, and no unit does: mostly of objects that were compiled where we could not look."""

    near_queries: frozenset[str] = frozenset()  # defined or used by one that queries the device
    sets_attributes: bool = False
    in_tables: frozenset[str] = frozenset()  # functions whose addresses are in data, as virtual methods' are
    used: frozenset[str] = frozenset()


class Program:
    def __init__(self, units: Iterable[Unit], device_symbols: Iterable[str] = ()) -> None:
        """`device_symbols` are those of all the build's kernels, which the driver API can look up by name."""
        self.units, self.unseen, self._device_symbols = _numbered(units), Unseen(), set(device_symbols)
        self._definers: dict[str, list[int]] = {}
        for number, unit in self.units.items():
            for symbol in {*unit.mentions, *unit.kernels, *unit.globals}:
                if not unit.is_private(symbol):
                    self._definers.setdefault(symbol, []).append(number)
        self.resolve, self.role = cache(self._resolve), cache(role_of)
        self.flow = lru_cache(_PARSED_FUNCTIONS)(self._flow)
        self.writers, self.field_writers = cache(self._writers), cache(self._field_writers)
        self.initial, self.constant = cache(self._initial), cache(self._constant)
        self.class_made_by, self.launches_after_throw = (
            cache(_class_made_by),
            cache(self._launches_after_throw),
        )
        self.walks_containers, self.uses_containers = (
            cache(self._walks_containers),
            cache(self._uses_containers),
        )
        self.code_digest, self.readers_of = cache(self._code_digest), lru_cache(16)(self.users_of)
        self._indirect_writers = cache(lambda name: self.users_of(self.writers(name)) | self.writers(name))
        self.users: dict[Name, list[Name]] = {}
        for number, unit in self.units.items():
            for symbol, names in unit.mentions.items():
                if symbol not in unit.kernels:
                    user = Name(symbol, number)
                    for name in names:
                        if name != symbol:
                            self.users.setdefault(self._resolve(number, name), []).append(user)
        roles = {it: self.role(it.symbol) for it in self.users if it.unit is None}
        self.launchers = self.users_of(it for it, role in roles.items() if role in LAUNCHING)
        self.setters = self.users_of(it for it, role in roles.items() if role == "attribute")
        self.direct_askers = {
            user for it, role in roles.items() if role == "query" for user in self.users[it]
        }
        self.askers = self.direct_askers | self.users_of(self.direct_askers)
        self.relevant = self.launchers | self.askers | self.setters

    def users_of(self, things: Iterable[Name]) -> set[Name]:
        """The functions that name one of them, and those that name such a function."""
        return _closure(things, self.users)

    def entry_points(self) -> list[Name]:
        """The relevant functions that nothing names; and, of each ring that only names itself, the exported ones."""
        named: dict[Name, list[Name]] = {it: [] for it in self.relevant}
        for function in self.relevant:
            for user in self.users.get(function, ()):
                named[user].append(function)
        entries = [it for it in self.relevant if not self.users.get(it)]
        reached = _closure(entries, named).union(entries)
        for function in sorted(self.relevant - reached):
            if function not in reached and (ring := self.users_of([function])) <= _closure([function], named):
                entries += [it for it in ring if can_be_called_from_outside(it.symbol)] or [function]
                reached |= ring | _closure(ring, named)
        return sorted(entries)

    @cached_property
    def kernels(self) -> dict[Name, int]:
        """Each that some function names, with a bit of its own."""
        named = (
            it
            for it in self.users
            if self.kernel(it) and any(map(self.launchers.__contains__, self.users[it]))
        )
        return {name: 1 << number for number, name in enumerate(named)}

    @cached_property
    def reach(self) -> dict[Name, int]:
        """For each launcher, the bits of the kernels that it or its callees name."""
        reach = dict(self.kernels)
        waiting = dict.fromkeys(reach)
        while waiting:
            names, waiting = waiting, {}
            for name in names:
                for user in self.users.get(name, ()):
                    if (bits := reach.get(user, 0) | reach[name]) != reach.get(user):
                        reach[user], waiting[user] = bits, None
        return reach

    @cached_property
    def launching_classes(self) -> dict[str, set[Name]]:
        """The classes with a method that launches and that nothing names, each with the functions that make one."""
        classes: dict[str, set[Name]] = {
            class_of(it.symbol): set() for it in self.launchers if it not in self.users
        }
        for name, users in self.users.items():
            if (
                name.symbol.startswith(("_ZN", "_ZSt11make_"))
                and (made := self.class_made_by(name)) in classes
                and made
            ):
                classes[made].update(users)
        return classes

    @cached_property
    def asking_getters(self) -> set[int]:
        """How many arguments those take that query the device, and could be a virtual method such as is_hopper()."""
        flows = (
            self.flow(it)
            for it in self.askers - self.launchers
            if it.symbol in self.unseen.in_tables and it.symbol.startswith("_ZN")
        )
        return {len(flow.function.parameters) for flow in flows if flow} & {1, 2}

    @property
    def is_large(self) -> bool:
        return len(self.kernels) > WHOLE_KERNELS

    def unit(self, name: Name) -> Unit:
        assert name.unit is not None
        return self.units[name.unit]

    def named_by(self, function: Name) -> list[Name]:
        return [
            self.resolve(function.unit, it) for it in sorted(self.unit(function).mentions[function.symbol])
        ]

    def has_body(self, name: Name) -> bool:
        if name.unit is None:
            return False
        unit = self.units[name.unit]
        return name.symbol in unit.mentions and name.symbol not in unit.kernels

    def is_code(self, name: Name | None) -> bool:
        if name is None or name.unit is None:
            return bool(name and (self.role(name.symbol) or self.kernel(name)))
        unit = self.units[name.unit]
        return name.symbol in unit.mentions or name.symbol in unit.kernels

    def is_read_only(self, name: Name) -> bool:
        return bool((start := self.initial(name)) and start.is_read_only)

    def is_in_a_program(self, name: Name) -> bool:
        """Whether it is linked with a `main`, so that nothing outside the build calls it."""
        unit = self.unit(name)
        return "main" in unit.mentions or not unit.artifacts.isdisjoint(self._programs)

    def lines(self, function: Name) -> int:
        return self.unit(function).lines(function.symbol)

    def kernel(self, name: Name) -> str | None:
        """The device symbol, if it stands for a kernel."""
        if name.unit is None:
            return name.symbol[1:] if name.symbol.startswith('"') else None
        return self.units[name.unit].kernels.get(name.symbol)

    def kernel_named(self, symbol: str) -> Name | None:
        return Name(f'"{symbol}', None) if symbol in self._device_symbols else None

    def may_opt_in(self, kernel: Name) -> bool:
        """Whether a function that names it sets an attribute of some kernel."""
        return not self.setters.isdisjoint(self.users.get(kernel, ()))

    def may_write(self, function: Name, variable: Name) -> bool:
        return function in self._indirect_writers(variable)

    @cached_property
    def _programs(self) -> set[str]:
        mains = (unit for unit in self.units.values() if "main" in unit.mentions)
        return {artifact for unit in mains for artifact in unit.artifacts}

    def _resolve(self, user: int | None, symbol: str) -> Name:
        """As the linker would. Where several programs define it and none is this unit's, it is not followed."""
        assert user is not None
        unit = self.units[user]
        if (
            symbol in unit.mentions
            or symbol in unit.kernels
            or symbol in unit.globals
            or unit.is_private(symbol)
        ):
            return Name(symbol, user)
        definers = self._definers.get(symbol, [])
        linked = [other for other in definers if self.units[other].artifacts & unit.artifacts]
        # Within one program, several definitions are copies of one template or inline function.
        is_one = len(definers) == 1 or (
            linked and all(self.units[it].artifacts & self.units[linked[0]].artifacts for it in linked)
        )
        return Name(symbol, (linked or definers)[0] if is_one else None)

    def _flow(self, function: Name) -> Flow | None:
        def matters(call: Call) -> bool:
            if not call.symbol:
                return True
            callee = self.resolve(function.unit, call.symbol)
            return (
                callee in self.launchers or bool(self.kernel(callee)) or self.role(call.symbol) in LAUNCHING
            )

        parsed = self.unit(function).function(function.symbol)
        return Flow(parsed, matters) if parsed.blocks else None

    def _launches_after_throw(self, function: Name) -> bool:
        flow = self.flow(function)
        symbols = {call.symbol for call in flow.handler_calls} if flow else set()
        return any(
            self.role(it) in LAUNCHING or self.resolve(function.unit, it) in self.launchers for it in symbols
        )

    def _code_digest(self, function: Name) -> tuple[str, list[str]]:
        """All that its flow follows from: its text, and which of its calls matter."""
        launching = [it.symbol for it in self.named_by(function) if it in self.launchers or self.kernel(it)]
        return self.unit(function).digest(function.symbol), launching

    def _uses_containers(self, function: Name) -> bool:
        return sum(map(is_costly, self.unit(function).mentions[function.symbol])) > 2

    def _walks_containers(self, function: Name) -> bool:
        """Whether it loops over the standard library's containers, of whose content nothing would be known."""
        flow = self.flow(function) if self.uses_containers(function) else None
        return bool(
            flow
            and any(is_costly(call.symbol) for loop in flow.loops.values() for call in flow.calls(loop.body))
        )

    def _writers(self, variable: Name) -> frozenset[Name]:
        units = {user.unit for user in self.users.get(variable, ()) if user.unit is not None}
        return frozenset(
            Name(it, unit) for unit in units for it in self.units[unit].writers(variable.symbol, False)
        )

    def _field_writers(self, field: str) -> frozenset[Name]:
        return frozenset(
            Name(it, number) for number, unit in self.units.items() for it in unit.writers(field, True)
        )

    def _initial(self, name: Name) -> Initial | None:
        return None if name.unit is None else self.unit(name).initial(name.symbol)

    def _constant(self, name: Name) -> Value | None:
        """The content of a global that nothing changes."""
        if not (start := self.initial(name)):
            return None
        if start.is_read_only:
            return start.content
        return start.content if self._is_closed(name) and not self.writers(name) else None

    def initialiser(self, name: Name) -> Name | None:
        """The function that sets a global before `main`, if nothing else changes it."""
        writers = self.writers(name) if name.unit is not None else ()
        if len(writers) != 1 or not self._is_closed(name):
            return None
        return next((it for it in writers if _INITIALISER.match(it.symbol)), None)

    def _is_closed(self, name: Name) -> bool:
        return self.unit(name).is_private(name.symbol) or (
            self.is_in_a_program(name) and name.symbol not in self.unseen.used
        )


def _numbered(units: Iterable[Unit]) -> dict[int, Unit]:
    """A unit's number comes from its source's name, so that it lasts from build to build."""
    numbered: dict[int, Unit] = {}
    for unit in units:
        number = zlib.crc32(unit.source.encode(errors="replace"))
        while number in numbered:
            number += 1
        numbered[number] = unit
    return numbered


def _class_made_by(function: Name) -> str | None:
    if _CONSTRUCTOR.match(function.symbol) and not is_standard(function.symbol):
        return class_of(function.symbol)
    return class_made_by(function.symbol)


def _closure(start: Iterable[Name], edges: dict[Name, list[Name]]) -> set[Name]:
    """All that one or more edges lead to."""
    found: set[Name] = set()
    waiting = list(start)
    while waiting:
        new = set(edges.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
