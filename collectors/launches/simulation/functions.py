"""Which code of the stand-in plays each function of CUDA, HIP and the replaced libraries."""

import re
import threading
import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

DATA = Path(__file__).with_name("data")

_ENTRIES, _ENTRY_BYTES = 16384, 16  # as in native/others.h
_PREFIXES = {"*": ("cuda", "hip"), "~": ("cuda", "hip", "cu")}
_OWN_STREAM = re.compile(r"_(?:ptsz|ptds|spt)$")
_VERSION = re.compile(r"_v\d$")


class Operation(NamedTuple):
    """Offsets into the stand-in."""

    for_driver: int
    for_runtime: int


class OtherCall(NamedTuple):
    """A function that no operation plays."""

    name: str
    result: int
    library: Path | None = None  # the replaced library that it belongs to


class Functions:
    """The devices' threads share one."""

    def __init__(self, operations: Mapping[str, Operation]) -> None:
        self.operations = operations
        self.other_calls: list[OtherCall] = []
        self._numbers: dict[OtherCall, int] = {}
        self._lock = threading.Lock()

    def modelled(self, name: str, major: int = 0) -> int | None:
        """The offset of the operation that plays it, in that major version of its runtime."""
        if not (played_by := operation_of(name, major)):
            return None
        operation = self.operations[played_by]
        return operation.for_runtime if is_runtime_function(name) else operation.for_driver

    def other(self, call: OtherCall) -> int:
        """The offset of its numbered entry. Any beyond the last share that one."""
        with self._lock:
            if call not in self._numbers and len(self.other_calls) < _ENTRIES:
                self._numbers[call] = len(self.other_calls)
                self.other_calls.append(call)
            return self.operations["entries"].for_driver + _ENTRY_BYTES * self._numbers.get(
                call, _ENTRIES - 1
            )


def operation_of(name: str, major: int = 0) -> str | None:
    name, by_name = _OWN_STREAM.sub("", name), operations_by_name()
    return by_name.get(f"{name}@{major}") or by_name.get(name) or by_name.get(_VERSION.sub("", name))


def plain_name(name: str) -> str:
    """As the program's source has it."""
    return _VERSION.sub("", _OWN_STREAM.sub("", name))


def is_runtime_function(name: str) -> bool:
    return name.lstrip("_").startswith(("cuda", "hip"))


def versioned_name(name: str, cuda_version: int) -> str:
    """The symbol that cuGetProcAddress means by a bare name."""
    steps = sum(cuda_version >= since for since in _table()["versions"].get(name, ()))
    return f"{name}_v{steps + 1}" if steps else name


@cache
def driver_functions() -> frozenset[str]:
    """Those that cuda.h declares, in CUDA 12.9 or 13.5."""
    return frozenset((DATA / "driver.txt").read_text().split())


@cache
def operations_by_name() -> dict[str, str]:
    return {
        prefix + word.lstrip("*~"): operation
        for operation, words in _table()["operations"].items()
        for word in words.split()
        for prefix in _PREFIXES.get(word[0], ("",))
    }


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads((DATA / "functions.toml").read_text())
