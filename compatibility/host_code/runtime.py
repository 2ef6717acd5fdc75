"""The calls of the CUDA and HIP runtimes that bear on a launch."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

from collectors.facts.launch import Launch
from collectors.kernels import Dim
from compatibility.host_code.memory import read
from compatibility.host_code.values import UNKNOWN, Maybe, Path, Record, Region, Span, Value, as_record

Role = Literal[
    "push",
    "launch",
    "cooperative",
    "extended",
    "attribute",
    "query",
    "copy",
    "fill",
    "same",
    "inert",
    "other",
]
Loader = Callable[[Value, int | None], Value]

MAX_DYNAMIC_SHARED, REQUIRED_CLUSTER, NON_PORTABLE_CLUSTER = 8, (11, 12, 13), 14  # cudaFuncAttribute
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4  # cudaLaunchAttributeID
_ATTRIBUTE_BYTES = 72
_MAX_ATTRIBUTES = 32

_ROLES: dict[Role, str] = {
    "push": r"__(?:cuda|hip)PushCallConfiguration",
    "launch": r"(?:cuda|hip|hipExt)LaunchKernel",
    "cooperative": r"(?:cuda|hip)LaunchCooperativeKernel",
    "extended": r"(?:cuda|hip)LaunchKernelExC",
    "attribute": r"(?:cuda|hip|cu)(?:Func|Kernel)SetAttribute\w*",
    "query": r"(?:cuda|hip|cu)(?:GetDeviceProperties|DeviceGetAttribute|DeviceComputeCapability|DeviceGetName"
    r"|(?:Func|Kernel)GetAttribute|(?:Module)?Occupancy)\w*|nvmlDeviceGetCudaComputeCapability",
    "copy": r"(?:__builtin_)?(?:__)?mem(?:cpy|move)(?:_chk)?|llvm\.mem(?:cpy|move)\..*",
    "fill": r"(?:__builtin_)?(?:__)?memset(?:_chk)?|llvm\.memset\..*",
    "same": r"llvm\.threadlocal\.address.*",
    "inert": r"llvm\.(?:lifetime|dbg|invariant|assume|experimental|stack).*|(?:__builtin_)?(?:__)?(?:f?printf|f?puts)"
    r"(?:_chk)?|__cxa_(?:guard_\w+|atexit)|__atomic_load_1",
    "other": r"(?:__)?(?:cuda|hip|cu|nccl|nvtx|nvml|nvrtc|(?:cu|hip|roc)(?:blas|dnn|fft|rand|sparse|solver))_?[A-Z]\w*",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})(?:_ptsz|_spt)?$" for role, pattern in _ROLES.items()))
_BY_NAME = {str(role): role for role in _ROLES}


def role_of(symbol: str) -> Role | None:
    match = None if symbol.startswith("_Z") else _ROLE.match(symbol)
    return _BY_NAME[match.lastgroup or ""] if match else None


def number(value: Value) -> int | None:
    return value if isinstance(value, int) and value >= 0 else None


class Arguments:
    """Takes a call's arguments in turn, as the calling function's compiler laid them out."""

    def __init__(self, values: list[Value], load: Loader, counts_bytes: bool) -> None:
        self._values: Iterator[Value] = iter(values)
        self._load, self._counts_bytes = load, counts_bytes

    def value(self) -> Value:
        return next(self._values, UNKNOWN)

    def configuration(self, has_arguments: bool) -> Launch:
        grid, block = self._dim(), self._dim()
        if has_arguments:
            self.value()
        return Launch(block=block, grid=grid, dynamic_shared=number(self.value()), non_portable_cluster=False)

    def extended_configuration(self) -> Launch:
        """From a cudaLaunchConfig_t."""
        config = as_record(self._load(self.value(), 56 if self._counts_bytes else None))
        count = number(self._part(config, ("numAttrs",), 48, 4))
        is_known, cluster, cooperative = count is not None and count <= _MAX_ATTRIBUTES, None, False
        for attribute in self._attributes(self._part(config, ("attrs",), 40, 8), (count or 0) * is_known):
            kind = self._part(attribute, ("id",), 0, 4)
            if kind == _CLUSTER_DIMENSION:
                cluster = self._shape(self._part(attribute, ("val", "clusterDim"), 8, 12))
            elif kind == _COOPERATIVE:
                cooperative = bool(number(self._part(attribute, ("val", "cooperative"), 8, 4)))
            is_known &= isinstance(kind, int) and (kind != _CLUSTER_DIMENSION or cluster is not None)
        return Launch(
            block=self._shape(self._part(config, ("blockDim",), 12, 12)),
            grid=self._shape(self._part(config, ("gridDim",), 0, 12)),
            cluster=cluster,
            dynamic_shared=number(self._part(config, ("dynamicSmemBytes",), 24, 8)),
            cooperative=cooperative,
            non_portable_cluster=False if is_known else None,
        )

    def _attributes(self, first: Value, count: int) -> Iterator[Record]:
        if self._counts_bytes:
            array = as_record(self._load(first, count * _ATTRIBUTE_BYTES))
            yield from (
                as_record(read(array, Span(n * _ATTRIBUTE_BYTES, _ATTRIBUTE_BYTES))) for n in range(count)
            )
            return
        # It may be the address of an array, of its first element, or of a lone attribute.
        if isinstance(first, Maybe):
            arrays = {
                (it, at[:-1] if isinstance(at, tuple) and at[-1:] == ("0",) else at)
                for it, at in first.targets
            }
            first = first._replace(targets=frozenset(arrays))
        array = as_record(self._load(first, None))
        is_lone = count == 1 and ("id",) in array.parts
        yield from (array if is_lone else as_record(read(array, (str(n),))) for n in range(count))

    def _dim(self) -> Dim | None:
        first = self.value()
        if not self._counts_bytes or Span(0, 16) in as_record(first).parts:
            return self._shape(first)
        # x86-64 passes x and y in one register, and z in the next.
        pair = first if isinstance(first, Record) else Record({Span(0, 8): first})
        z = self.value()
        return None if isinstance(z, Record) else self._shape(Record({**pair.parts, Span(8, 4): z}))

    def _shape(self, value: Value) -> Dim | None:
        x, y, z = (number(self._part(as_record(value), (axis,), 4 * n, 4)) for n, axis in enumerate("xyz"))
        return None if x is None or y is None or z is None else (x, y, z)

    def _part(self, record: Record, path: Path, start: int, size: int) -> Value:
        region: Region = Span(start, size) if self._counts_bytes else path
        return read(record, region)
