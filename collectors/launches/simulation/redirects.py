"""What native/loader.cpp must change in each file that a process maps, so that its calls reach the stand-in."""

import mmap
import re
import struct
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from collectors.binaries import elf
from collectors.binaries.containers import READ_FAULTS, contents
from collectors.binaries.elf import Elf, Section, Symbol
from collectors.launches.simulation import errors, libraries
from collectors.launches.simulation.functions import Functions, OtherCall, plain_name
from collectors.launches.simulation.static_runtime import static_functions

_JUMP, _SYMBOL, _ZERO, _REMEMBER = range(4)

_RUNTIME_FILE = re.compile(r"lib(cudart|cuda|amdhip64|hiprtc|nvrtc)(?:-\w+)?\.so")
# Before ROCm 6, a few of HIP's functions had C++ names.
_HIP_FUNCTION = re.compile(r"(?:_Z\d+)?((?:__)?hip[A-Z]\w*?)(?:P+\d.*)?")
# These touch no device.
_LEFT_ALONE = re.compile(
    r"hipGetError(?:Name|String)|hipApiName|hipGetCmdName|hipCreateChannelDesc|__hipGetPCH|__cudaGetProcAddress"
)
_COMPILERS = ("nvrtc", "hiprtc")  # these and the next are in the order of native/compilers.h
_COMPILER_FUNCTIONS = ("CompileProgram", "GetProgramLogSize", "GetProgramLog")

_SHT_DYNAMIC, _PT_LOAD = 6, 1
_DYNAMIC = struct.Struct("<qQ")
_CONSTRUCTOR_SIZES = (27, 28)  # DT_INIT_ARRAYSZ and DT_FINI_ARRAYSZ
_VALUE_IN_SYMBOL = 8


class _Change(NamedTuple):
    kind: int
    address: int
    target: int = 0  # an offset into the stand-in


class Redirects:
    """For the devices of one vendor. The other vendor's runtime says that it has no device."""

    def __init__(self, functions: Functions, archives: Sequence[Path], is_amd: bool) -> None:
        self._functions, self._archives, self._is_amd = functions, archives, is_amd
        self._known: dict[tuple[Path, int], list[int]] = {}

    def of(self, path: Path) -> list[int]:
        """Four numbers for each change: its kind, the protection of its page, its address and its target."""
        try:
            key = path, path.stat().st_mtime_ns
            if key not in self._known:
                self._known[key] = list(self._numbers(Elf(contents(path)), path))
        except READ_FAULTS:
            return []  # if it holds a runtime, that asks the driver for its private tables, and is named then
        return self._known[key]

    def target(self, name: str, major: int = 0) -> int:
        """The offset of the code that plays a function of a runtime or of the driver."""
        is_own = name.lstrip("_").startswith("hip") == self._is_amd
        offset = self._functions.modelled(name, major)
        # Registration cannot fail, and an error must still have its name.
        if offset is not None and (is_own or name.startswith("__") or "Error" in name):
            return offset
        return self._functions.other(
            OtherCall(plain_name(name), errors.NOT_SUPPORTED if is_own else errors.NO_DEVICE)
        )

    def _numbers(self, file: Elf, path: Path) -> Iterator[int]:
        segments = [it for it in file.segments() if it.type == _PT_LOAD]
        for change in self._changes(file, path):
            flags = next((it.flags for it in segments if 0 <= change.address - it.address < it.size), 4)
            protection = mmap.PROT_READ | mmap.PROT_WRITE * (flags >> 1 & 1) | mmap.PROT_EXEC * (flags & 1)
            yield from (change.kind, protection, change.address, change.target)

    def _changes(self, file: Elf, path: Path) -> Iterator[_Change]:
        runtime, is_replaced = _RUNTIME_FILE.match(path.name), libraries.is_replaced(path.name)
        if not runtime and not is_replaced:
            yield from self._static_changes(file)
            return
        for table in file.of_type(elf.SHT_DYNSYM):
            exported = [it for it in file.symbols(table) if it.is_function]
            names = {it.name for it in exported}
            major = _hip_major(names) if runtime and runtime[1] == "amdhip64" else _cuda_major(names)
            for symbol in exported:
                yield from self._exported_changes(symbol, table, major, path if is_replaced else None)
        if not runtime or runtime[1] == "cudart":
            yield from _without_constructors(file)

    def _exported_changes(
        self, symbol: Symbol, table: Section, major: int, library: Path | None
    ) -> Iterator[_Change]:
        name, operations, target = symbol.name, self._functions.operations, None
        hip = _HIP_FUNCTION.fullmatch(name)
        for api, compiler in enumerate(_COMPILERS):
            if (function := name.removeprefix(compiler)) in _COMPILER_FUNCTIONS:
                slot = api * len(_COMPILER_FUNCTIONS) + _COMPILER_FUNCTIONS.index(function)
                yield _Change(_REMEMBER, symbol.value, operations["compilers"].for_driver + 8 * slot)
                target = (
                    operations[f"{compiler}_compile"].for_driver if function == "CompileProgram" else None
                )
        if library:
            target = self._functions.other(OtherCall(name, 0, library)) if libraries.title_of(name) else None
        elif (hip or re.match(r"_{0,2}cu(?:da)?[A-Z]", name)) and not _LEFT_ALONE.match(name):
            target = self.target(hip[1] if hip else name, major)
        if target is not None:
            yield _Change(_SYMBOL, table.address + symbol.number * elf.SYMBOL.size + _VALUE_IN_SYMBOL, target)

    def _static_changes(self, file: Elf) -> Iterator[_Change]:
        functions = static_functions(file, self._archives)
        major = _cuda_major(functions)
        for name, address in functions.items():
            if not _LEFT_ALONE.match(name):
                yield _Change(_JUMP, address, self.target(name, major))


def _cuda_major(names: Collection[str]) -> int:
    """Before 12 the properties have a layout that we do not give, so that call is refused."""
    if "cudaGetDeviceProperties_v2" in names:
        return 12
    return 13 if "cudaLibraryLoadData" in names else 11


def _hip_major(names: Collection[str]) -> int:
    return 6 if "hipGetDevicePropertiesR0600" in names else 5


def _without_constructors(file: Elf) -> Iterator[_Change]:
    """They would register the library's kernels with a runtime of its own."""
    for section in file.of_type(_SHT_DYNAMIC):
        for number, (tag, _) in enumerate(_DYNAMIC.iter_unpack(file.body(section))):
            if tag in _CONSTRUCTOR_SIZES:
                yield _Change(_ZERO, section.address + number * _DYNAMIC.size + 8)
