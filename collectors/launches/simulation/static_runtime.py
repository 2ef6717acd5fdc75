"""Find the functions of a CUDA runtime that was linked into a file, with or without its symbols."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from collectors.binaries import archive, elf
from collectors.binaries.containers import READ_FAULTS, contents
from collectors.binaries.elf import Elf
from collectors.builds.toolkit import find_cuda_tool, toolkit_folder
from collectors.launches.simulation.functions import operation_of

_RUNTIME_FUNCTION = re.compile(r"_{0,2}cuda[A-Z]\w+")

_MARK = re.compile(rb"cudaErrorInsufficientDriver")  # every copy of the runtime holds its errors' names
_ARCHIVES = ("lib64", "lib", "targets/*/lib", "lib/x86_64-linux-gnu")
_NAMED_NVCC = re.compile(r"(/[\w./+-]+)/bin/nvcc\b")
_RELOCATION = struct.Struct("<Q16x")
_LINKERS_REACH = 16  # it may rewrite the instructions on either side of a relocation


class _Original(NamedTuple):
    """The runtime's code before any link. It is one section, which a linker copies whole."""

    pieces: list[tuple[int, bytes]]  # those that no link changes, by offset, the longest first
    functions: dict[str, int]


def static_functions(file: Elf, archives: Iterable[Path]) -> dict[str, int]:
    """The address of each. There are none if the file holds no runtime, or a stripped one of another toolkit."""
    sections = dict(file.named_sections())
    if (
        ".text" not in sections
        or ".rodata" not in sections
        or not _MARK.search(file.body(sections[".rodata"]))
    ):
        return {}
    if named := _functions(file):
        return named
    code = file.body(sections[".text"])
    for original in filter(None, map(_original, archives)):
        offset, longest = original.pieces[0]
        for match in re.finditer(re.escape(longest[:256]), code):
            start = match.start() - offset
            if start >= 0 and all(
                code[start + at : start + at + len(it)] == it for at, it in original.pieces
            ):
                return {
                    name: sections[".text"].address + start + at for name, at in original.functions.items()
                }
    return {}


def runtime_archives(command: str, env: Mapping[str, str]) -> list[Path]:
    """The libcudart_static.a of each toolkit that the build may have used."""
    ptxas = find_cuda_tool("ptxas", env)
    homes = [
        *([ptxas.resolve().parents[1]] if ptxas else []),
        *map(Path, _NAMED_NVCC.findall(" ".join([command, *env.values()]))),
        *(Path(env[name]) for name in ("CUDA_HOME", "CUDA_PATH", "CUDAToolkit_ROOT") if env.get(name)),
        *Path("/usr/local").glob("cuda*"),
        toolkit_folder(env) / "nvidia/cu13",
    ]
    found = (path for home in homes for it in _ARCHIVES for path in home.glob(f"{it}/libcudart_static.a"))
    return list(dict.fromkeys(path.resolve() for path in found))


def _functions(file: Elf) -> dict[str, int]:
    symbols = (it for table in file.of_type(elf.SHT_SYMTAB) for it in file.symbols(table))
    named = {it.name: it.value for it in symbols if it.is_function and _RUNTIME_FUNCTION.fullmatch(it.name)}
    if "__cudaRegisterFatBinary" not in named:
        return {}
    # The project may have a cudaCheck of its own, which lies outside the runtime's code.
    known = [address for name, address in named.items() if operation_of(name)]
    first, last = min(known), max(known)
    return {name: address for name, address in named.items() if first <= address <= last}


@cache
def _original(path: Path) -> _Original | None:
    try:
        members = (Elf(body) for _, body in archive.ar_members(contents(path)) if body[:4] == elf.MAGIC)
        member = next(it for it in members if _functions(it))
        sections = dict(member.named_sections())
        code = member.body(sections[".text"])
        places = sorted(it for (it,) in _RELOCATION.iter_unpack(member.body(sections[".rela.text"])))
    except (*READ_FAULTS, KeyError, StopIteration):
        return None
    return _Original(sorted(_between(code, places), key=lambda it: -len(it[1])), _functions(member))


def _between(code: memoryview, places: list[int]) -> Iterator[tuple[int, bytes]]:
    for before, after in pairwise(places):
        if before + _LINKERS_REACH < after - _LINKERS_REACH:
            yield before + _LINKERS_REACH, bytes(code[before + _LINKERS_REACH : after - _LINKERS_REACH])
