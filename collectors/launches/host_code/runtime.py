"""The functions of the runtimes and of the C library that bear on a launch, and how their arguments are laid out."""

import re
from collections.abc import Callable, Iterator
from typing import Literal

from collectors.launches.host_code.arithmetic import UNSIGNED
from collectors.launches.host_code.events import Axes, Shape
from collectors.launches.host_code.memory import read
from collectors.launches.host_code.terms import Number, cast, unknown
from collectors.launches.host_code.values import Address, Record, Span, Steps, Value, scalar

Role = Literal[
    "push", "launch", "cooperative", "extended", "node", "driver_launch", "driver_cooperative", "driver_extended",
    "driver_node", "any_node", "attribute", "query", "last_error", "device", "device_count", "device_memory",
    "handle", "lookup", "copy", "fill", "same", "inert", "allocate", "parallel", "is_guarded", "acquire", "release",
    "other",
]  # fmt: skip
Loader = Callable[[Number, int | None], Value]

LAUNCHING: tuple[Role, ...] = (
    "push", "launch", "cooperative", "extended", "node", "driver_launch", "driver_cooperative", "driver_extended",
    "driver_node", "any_node",
)  # fmt: skip
MAX_DYNAMIC_SHARED, REQUIRED_CLUSTER, NON_PORTABLE_CLUSTER = 8, (11, 12, 13), 14  # cudaFuncAttribute
_COOPERATIVE, _CLUSTER_DIMENSION = 2, 4  # cudaLaunchAttributeID
_KERNEL_NODE = 0  # cudaGraphNodeType
_ATTRIBUTE_BYTES = 72
_MAX_ATTRIBUTES = 32

_ROLES: dict[Role, str] = {
    "push": r"__(?:cuda|hip)PushCallConfiguration",
    "launch": r"(?:cuda|hip|hipExt)LaunchKernel",
    "cooperative": r"(?:cuda|hip)LaunchCooperativeKernel",
    "extended": r"(?:cuda|hip)LaunchKernelExC",
    "node": r"(?:cuda|hip)Graph(?:AddKernelNode|(?:Exec)?KernelNodeSetParams)",
    "any_node": r"(?:cuda|hip|cu)Graph(?:AddNode|(?:Exec)?NodeSetParams)(?:_v2)?",
    "driver_launch": r"(?:cu|hipModule)LaunchKernel",
    "driver_cooperative": r"(?:cu|hipModule)LaunchCooperativeKernel",
    "driver_extended": r"cuLaunchKernelEx",
    "driver_node": r"cuGraph(?:AddKernelNode|(?:Exec)?KernelNodeSetParams)(?:_v2)?",
    "attribute": r"(?:cuda|hip|cu)(?:Func|Kernel)SetAttribute\w*",
    "query": r"(?:cuda|hip|cu)(?:GetDeviceProperties|DeviceGetAttribute|DeviceComputeCapability|DeviceGetName"
    r"|(?:Func|Kernel)GetAttribute|(?:Module)?Occupancy|MemGetInfo|DeviceTotalMem)\w*"
    r"|nvmlDeviceGetCudaComputeCapability",
    "last_error": r"(?:cuda|hip)(?:Get|PeekAt)LastError",
    "device": r"(?:cuda|hip|cuCtx)GetDevice|cuDeviceGet",
    "device_count": r"(?:cuda|hip)GetDeviceCount|cuDeviceGetCount",
    "device_memory": r"(?:cuda|hip)Malloc(?:Async)?|cuMemAlloc(?:_v2)?",
    "handle": r"(?:cuda|hip)Get(?:FuncBySymbol|Kernel)|cuKernelGetFunction",
    "lookup": r"(?:cu|hip)ModuleGetFunction|(?:cu|cuda)LibraryGetKernel",
    "copy": r"(?:__builtin_)?(?:__)?mem(?:cpy|move)(?:_chk)?|llvm\.mem(?:cpy|move)\..*|__asan_mem(?:cpy|move)",
    "fill": r"(?:__builtin_)?(?:__)?memset(?:_chk)?|llvm\.memset\..*|__asan_memset",
    "same": r"llvm\.threadlocal\.address.*|__builtin_expect\w*",
    "inert": r"llvm\.(?:lifetime|dbg|invariant|assume|experimental|stack).*|(?:__builtin_)?(?:__)?(?:f?printf|f?puts)"
    r"(?:_chk)?|__cxa_(?:guard_abort|atexit)|(?:__builtin_)?(?:free|fflush|putchar)|_Zd[la]Pvm?"
    r"|(?:__builtin_)?__(?:asan|ubsan|tsan|sanitizer)_\w+|_ZNSolsE\w+|_ZStlsI\w+",
    "allocate": r"(?:__builtin_)?malloc|_Zn[wa]m",
    "parallel": r"(?:__builtin_)?GOMP_parallel",
    "is_guarded": r"__atomic_load_1",
    "acquire": r"__cxa_guard_acquire",
    "release": r"__cxa_guard_release",
    "other": r"(?:__)?(?:cuda|hip|cu|nccl|nvtx|nvml|nvrtc|(?:cu|hip|roc)(?:blas|dnn|fft|rand|sparse|solver))_?[A-Z]\w*",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{pattern})(?:_ptsz|_spt)?$" for role, pattern in _ROLES.items()))
_BY_NAME = {str(role): role for role in _ROLES}


def role_of(symbol: str) -> Role | None:
    match = _ROLE.match(symbol)
    return _BY_NAME[match.lastgroup or ""] if match else None


def constant(value: Value) -> int | None:
    return int(number) if isinstance(number := scalar(value), int) and number >= 0 else None


class Arguments:
    """Takes a call's arguments in turn, as the calling function's compiler laid them out."""

    def __init__(self, values: list[Value], load: Loader, counts_bytes: bool) -> None:
        self._values: Iterator[Value] = iter(values)
        self._load, self._counts_bytes = load, counts_bytes

    def value(self) -> Value:
        return next(self._values, unknown())

    def number(self) -> Number:
        return scalar(self.value())

    def configuration(self, has_arguments: bool) -> Shape:
        grid, block = self._dim(), self._dim()
        if has_arguments:
            self.value()
        return Shape(grid, block, self.number())

    def driver_configuration(self) -> Shape:
        grid, block = ((self.number(), self.number(), self.number()) for _ in range(2))
        return Shape(grid, block, self.number())

    def extended_configuration(self, is_drivers: bool) -> Shape:
        """From a cudaLaunchConfig_t or a CUlaunchConfig."""
        config = self._struct(self.number(), 56)
        count = constant(self._part(config, ("numAttrs",), 48, 4))
        is_known, cluster, cooperative = count is not None and count <= _MAX_ATTRIBUTES, None, False
        union = "value" if is_drivers else "val"
        for attribute in self._attributes(
            scalar(self._part(config, ("attrs",), 40, 8)), (count or 0) * is_known
        ):
            kind = constant(self._part(attribute, ("id",), 0, 4))
            if kind == _CLUSTER_DIMENSION:
                cluster = self._axes(self._part(attribute, (union, "clusterDim"), 8, 12))
            elif kind == _COOPERATIVE:
                cooperative = bool(constant(self._part(attribute, (union, "cooperative"), 8, 4)))
            is_known &= kind is not None
        if is_drivers:
            return self._flat(config, 0)._replace(
                cluster=cluster, is_cooperative=cooperative, has_known_attributes=is_known
            )
        grid, block = (
            self._axes(self._part(config, (name,), at, 12)) for name, at in (("gridDim", 0), ("blockDim", 12))
        )
        shared = scalar(self._part(config, ("dynamicSmemBytes",), 24, 8))
        return Shape(grid, block, shared, cluster, cooperative, is_known)

    def node(self, pointer: Number, is_drivers: bool, is_hip: bool) -> tuple[Number, Shape]:
        """The kernel and the launch of a graph node. Its other attributes are set by calls of their own."""
        return self._node(self._struct(pointer, 64), is_drivers, is_hip)

    def any_node(self, pointer: Number, is_drivers: bool, is_hip: bool) -> tuple[Number, Shape] | None:
        """From a cudaGraphNodeParams, if it is a kernel's."""
        node = self._struct(pointer, 256)
        if constant(self._part(node, ("type",), 0, 4)) != _KERNEL_NODE:
            return None
        if self._counts_bytes:
            return self._node(node, is_drivers, is_hip, start=16)
        members = node.parts.values() if isinstance(node, Record) else ()  # its union has no name
        unions = [it for it in members if isinstance(it, Record) and "kernel" in it.parts]
        return self._node(unions[0].parts["kernel"], is_drivers, is_hip) if unions else None

    def _node(self, node: Value, is_drivers: bool, is_hip: bool, start: int = 0) -> tuple[Number, Shape]:
        kernel, grid, block, shared = (start + it for it in ((24, 32, 0, 56) if is_hip else (0, 8, 20, 32)))
        function = scalar(self._part(node, ("func",), kernel, 8))
        if is_drivers:
            return function, self._flat(node, start + 8)._replace(has_known_attributes=False)
        return function, Shape(
            self._axes(self._part(node, ("gridDim",), grid, 12)),
            self._axes(self._part(node, ("blockDim",), block, 12)),
            scalar(self._part(node, ("sharedMemBytes",), shared, 4)),
            has_known_attributes=False,
        )

    def _flat(self, struct: Value, start: int) -> Shape:
        """The driver's structs have a field for each axis."""
        names = [f"{part}Dim{axis}" for part in ("grid", "block") for axis in "XYZ"] + ["sharedMemBytes"]
        a, b, c, x, y, z, shared = (
            scalar(self._part(struct, (it,), start + 4 * n, 4)) for n, it in enumerate(names)
        )
        return Shape((a, b, c), (x, y, z), shared)

    def _attributes(self, first: Number, count: int) -> Iterator[Value]:
        if self._counts_bytes:
            array = self._load(first, count * _ATTRIBUTE_BYTES) if count else 0
            yield from (read(array, (Span(n * _ATTRIBUTE_BYTES, _ATTRIBUTE_BYTES),)) for n in range(count))
            return
        # It may be the address of an array, of its first element, or of a lone attribute.
        if isinstance(first, Address) and first.steps[-1:] == (0,):
            first = first.object.at(first.steps[:-1])
        yield from (read(self._load(first, None), (n,)) for n in range(count))

    def _struct(self, pointer: Number, size: int) -> Value:
        return self._load(pointer, size if self._counts_bytes else None)

    def _dim(self) -> Axes:
        first = self.value()
        if not self._counts_bytes or (isinstance(first, Record) and Span(8, 4) in first.parts):
            return self._axes(first)
        # x86-64 passes x and y in one register, and z in the next.
        x, y, _ = self._axes(first)
        return x, y, cast(self.number(), UNSIGNED)

    def _axes(self, value: Value) -> Axes:
        x, y, z = (
            cast(scalar(self._part(value, (axis,), 4 * n, 4)), UNSIGNED) for n, axis in enumerate("xyz")
        )
        return x, y, z

    def _part(self, value: Value, steps: Steps, start: int, size: int) -> Value:
        return read(value, (Span(start, size),) if self._counts_bytes else steps)
