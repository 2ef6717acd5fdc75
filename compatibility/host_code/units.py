"""Gather a build's units of host code, and learn which file holds which."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from collectors.binaries.scan import display_name
from collectors.builds.host_dumps import DUMP_SUFFIX
from collectors.grouping import group_by
from collectors.launches.host_code.bitcode import Disassembler
from compatibility.host_code.gimple import GimpleUnit
from compatibility.host_code.ir import Unit
from compatibility.host_code.llvm import LlvmUnit
from compatibility.host_code.objects import HostFile, read_host_files
from compatibility.host_code.program import Program, Unseen
from compatibility.host_code.runtime import role_of

_USES_RUNTIME = re.compile(
    rb"__(?:hip|cuda)Register|(?:hip|cuda)(?:Launch|GetDeviceProp|DeviceGetAttr|Func|Occupancy)"
)


class HostCode(NamedTuple):
    program: Program
    linked: dict[str, list[Unit]]  # by file, in the order of the link


def read_host_code(root: Path, paths: Iterable[Path], dumps: Path, env: Mapping[str, str]) -> HostCode:
    dumped = [GimpleUnit(it) for it in sorted(dumps.glob(f"*{DUMP_SUFFIX}")) if it.stat().st_size]
    # With --keep, two compiles can have one name.
    by_tag = {tag: own[0] for tag, own in group_by(dumped, lambda unit: unit.tag).items() if len(own) == 1}
    files = [(display_name(path), file) for path in paths for file in read_host_files(root / path)]
    embedded = _disassembled({module for _, file in files for module in file.modules}, env)
    linked: dict[str, list[Unit]] = {}
    for name, file in files:
        for tag in file.units.keys() & by_tag:
            by_tag[tag].data |= file.units[tag]
        own: list[Unit] = [by_tag[tag] for tag in file.units if tag in by_tag]
        for unit in own + [embedded[it] for it in file.modules if it in embedded]:
            unit.artifacts.add(name)
            linked.setdefault(name, []).append(unit)
    units: list[Unit] = [*dumped, *embedded.values()]
    values = group_by((it for _, file in files for it in file.constants.items()), lambda it: it[0])
    constants = {
        symbol: own[0][1]
        for symbol, own in values.items()
        if len(set(own)) == 1
        and (isinstance(own[0][1], int) or all(unit.may_be_dim3(symbol) for unit in dumped))
    }
    return HostCode(Program(units, _unseen([file for _, file in files], units), constants), linked)


def _disassembled(modules: set[bytes], env: Mapping[str, str]) -> dict[bytes, LlvmUnit]:
    """Those that use the runtime, and those that call their functions. A module's symbols are plain text in it."""
    units: dict[bytes, LlvmUnit] = {}
    wanted = sorted(it for it in modules if _USES_RUNTIME.search(it))
    if wanted:
        disassembler = Disassembler(env)
        units = {it: LlvmUnit(disassembler.text(it)) for it in wanted}
        launchers = {it.name.encode() for it in Program(units.values(), Unseen()).launchers} - {b"main"}
        callers = sorted(it for it in modules - units.keys() if any(name in it for name in launchers))
        units |= {it: LlvmUnit(disassembler.text(it)) for it in callers}
    return units


def _unseen(files: list[HostFile], units: list[Unit]) -> Unseen:
    """A .cpp file that goes straight to g++ leaves no dump, yet may hold the guard of a launch."""
    # Every program has a `main`, and so do a build system's probes.
    defined = {symbol for unit in units for symbol in unit.mentions}
    called = {symbol for unit in units for names in unit.mentions.values() for symbol in names}
    objects = [
        it
        for it in files
        if it.is_object and not (it.defined & defined) - {"main"} and not it.units and not it.modules
    ]
    explained = called.union(*(it.used for it in objects))
    seen = Program(units if objects else [], Unseen())  # only those objects' calls into it matter
    launchers = {it.name for it in seen.launchers}
    wanted = set().union(*(it.used for it in objects))
    asking = {
        it.name for it in seen.askers - seen.launchers if it.name in wanted and seen.returns_a_value(it)
    }
    near_queries: set[str] = set()
    candidates = [(it, it.used) for it in objects] + [
        (it, it.used - explained) for it in files if not it.is_object
    ]
    sets_attributes = any("attribute" in map(role_of, used) for _, used in candidates)
    # One file may query, and another choose by its answer.
    while found := [
        it for it in candidates if "query" in map(role_of, it[1]) or (it[0].is_object and it[1] & asking)
    ]:
        candidates = [it for it in candidates if not any(it is other for other in found)]
        for file, _ in found:
            asking |= set() if file.used & launchers else file.defined
            near_queries |= file.defined | (file.used & defined)
    return Unseen(
        frozenset(near_queries - {"main"}),
        sets_attributes,
        frozenset().union(*(it.in_tables for it in files)),
    )
