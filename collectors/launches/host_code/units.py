"""Gather a build's units of host code, and learn which file holds which."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from collectors.binaries.scan import display_name
from collectors.grouping import group_by
from collectors.launches.host_code.bitcode import Disassembler
from collectors.launches.host_code.dumps import Dumps
from collectors.launches.host_code.gimple import NVCC_TAG, GimpleUnit
from collectors.launches.host_code.ir import Unit
from collectors.launches.host_code.llvm import LlvmUnit
from collectors.launches.host_code.objects import HostFile, read_host_files
from collectors.launches.host_code.program import Program, Unseen
from collectors.launches.host_code.runtime import LAUNCHING, role_of

_USES_RUNTIME = re.compile(
    rb"__(?:hip|cuda)Register|(?:hip|cuda)(?:Launch|GetDeviceProp|DeviceGetAttr|Func|Occupancy)"
)


class Unread(NamedTuple):
    """A source that was compiled where we could not look."""

    name: str  # nvcc leaves out its suffix
    object_file: str | None


class HostCode(NamedTuple):
    program: Program
    linked: dict[str, list[Unit]]  # by file, in the order of the link
    unread: tuple[Unread, ...] = ()


def read_host_code(
    root: Path, paths: Iterable[Path], dumps: Dumps, env: Mapping[str, str], device_symbols: Iterable[str]
) -> HostCode:
    dumped = dumps.units()
    by_tag = group_by(dumped, lambda unit: unit.tag)
    files = [(display_name(path), file) for path in paths for file in read_host_files(root / path)]
    embedded = _disassembled({module for _, file in files for module in file.modules}, env)
    linked: dict[str, list[Unit]] = {}
    unread = []
    # An object says which unit defines a global, and a linked file does not.
    for name, file in sorted(files, key=lambda it: not it[1].is_object):
        own = [(unit, data) for tag, data in file.units for unit in _held_by(file, by_tag.get(tag, []))]
        for unit, data in own:
            unit.globals = data | unit.globals
        if own:
            known = {symbol for unit, _ in own for symbol in unit.globals}
            own[0][0].globals |= {symbol: it for symbol, it in file.globals.items() if symbol not in known}
        units: list[Unit] = [
            *(unit for unit, _ in own),
            *(embedded[it] for it in file.modules if it in embedded),
        ]
        for held in units:
            held.artifacts.add(name)
            linked.setdefault(name, []).append(held)
        unread += [file] * (file.is_object and not own and not file.modules)
    program = Program([*dumped, *embedded.values()], device_symbols)
    program.unseen = _unseen([file for _, file in files], unread, program)
    return HostCode(program, linked, tuple(_unread_sources(files, set(by_tag))))


def _unread_sources(files: list[tuple[str, HostFile]], dumped: set[str | None]) -> Iterator[Unread]:
    for name, file in files:
        launches = file.is_object and not file.modules and any(role_of(it) in LAUNCHING for it in file.used)
        for tag in (tag for tag, _ in file.units if tag not in dumped):
            by_nvcc = NVCC_TAG.fullmatch(tag)
            if launches or (by_nvcc and not file.is_object):
                yield Unread(by_nvcc[1] if by_nvcc else tag, name if launches else None)


def _held_by(file: HostFile, namesakes: list[GimpleUnit]) -> list[GimpleUnit]:
    """Of the compiles of sources with one name, the one that has most in common with the file."""
    if len(namesakes) < 2:
        return namesakes

    def likeness(unit: GimpleUnit) -> tuple[int, int]:
        # A static runtime puts all its functions in every program.
        called = {name for names in unit.mentions.values() for name in names if not role_of(name)}
        return len((called | unit.mentions.keys()) & (file.functions | file.used)), -len(unit.mentions)

    scores = [likeness(unit) for unit in namesakes]
    return [namesakes[scores.index(max(scores))]] if scores.count(max(scores)) == 1 else []


def _disassembled(modules: set[bytes], env: Mapping[str, str]) -> dict[bytes, LlvmUnit]:
    """Those that use the runtime, and those that call their functions. A module's symbols are plain text in it."""
    units: dict[bytes, LlvmUnit] = {}
    wanted = sorted(it for it in modules if _USES_RUNTIME.search(it))
    if wanted:
        disassembler = Disassembler(env)
        units = {it: LlvmUnit(disassembler.text(it)) for it in wanted}
        launchers = {it.symbol.encode() for it in Program(units.values()).launchers} - {b"main"}
        callers = sorted(it for it in modules - units.keys() if any(name in it for name in launchers))
        units |= {it: LlvmUnit(disassembler.text(it)) for it in callers}
    return units


def _unseen(files: list[HostFile], unread: list[HostFile], program: Program) -> Unseen:
    """An object that left no dump, as one from another compiler does, may hold the guard of a launch."""
    # Every program has a `main`, and so do a build system's probes.
    defined = {symbol for unit in program.units.values() for symbol in unit.mentions}
    objects = [it for it in unread if not (it.defined & defined) - {"main"}]
    wanted = set[str]().union(*(it.used for it in objects))
    explained = wanted | {it.symbol for it in program.users}
    launchers = {it.symbol for it in program.launchers}
    asking = {it.symbol for it in program.askers - program.launchers} & wanted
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
            near_queries |= file.defined | file.globals.keys() | (file.used & defined)
    return Unseen(
        frozenset(near_queries - {"main"}),
        sets_attributes,
        frozenset().union(*(it.in_tables for it in files)),
        frozenset(wanted),
    )
