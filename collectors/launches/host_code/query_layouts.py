"""The numbers and offsets by which the runtimes' headers name what a query asks for."""

from collectors.launches.host_code.ir import Unit
from collectors.launches.host_code.values import Span


def _axes(field: str, first: int, stride: int = 1) -> dict[int, str]:
    return {first + stride * axis: f"{field}[{axis}]" for axis in range(3)}


# cudaDeviceAttr and CUdevice_attribute, each with the field of cudaDeviceProp that has the same figure.
ATTRIBUTES: dict[int, str] = {
    1: "maxThreadsPerBlock", **_axes("maxThreadsDim", 2), **_axes("maxGridSize", 5), 8: "sharedMemPerBlock",
    9: "totalConstMem", 10: "warpSize", 12: "regsPerBlock", 13: "clockRate", 15: "deviceOverlap",
    16: "multiProcessorCount", 18: "integrated", 19: "canMapHostMemory", 20: "computeMode", 31: "concurrentKernels",
    39: "maxThreadsPerMultiProcessor", 41: "unifiedAddressing", 75: "major", 76: "minor",
    78: "streamPrioritiesSupported", 81: "sharedMemPerMultiprocessor", 82: "regsPerMultiprocessor",
    83: "managedMemory", 95: "cooperativeLaunch", 97: "sharedMemPerBlockOptin",
    102: "virtualMemoryManagementSupported", 106: "maxBlocksPerMultiProcessor",
    111: "reservedSharedMemPerBlock",
    115: "memoryPoolsSupported", 120: "clusterLaunch",
}  # fmt: skip
HIP_ATTRIBUTES: dict[int, str] = {
    5: "clockRate", 6: "computeMode", 10: "cooperativeLaunch", 23: "major", **_axes("maxThreadsDim", 26),
    56: "maxThreadsPerBlock", 57: "maxThreadsPerMultiProcessor", 61: "minor", 63: "multiProcessorCount",
    74: "sharedMemPerBlock", 87: "warpSize",
}  # fmt: skip
# CUfunction_attribute
FUNCTION_ATTRIBUTES: dict[int, str] = {
    0: "maxThreadsPerBlock",
    1: "sharedSizeBytes",
    4: "numRegs",
    6: "binaryVersion",
}

_WIDE = (
    "sharedMemPerBlock",
    "sharedMemPerBlockOptin",
    "sharedMemPerMultiprocessor",
    "reservedSharedMemPerBlock",
    "sharedSizeBytes",
)
_COMMON = {
    296: "sharedMemPerBlock", 304: "regsPerBlock", 308: "warpSize", 320: "maxThreadsPerBlock",
    **_axes("maxThreadsDim", 324, 4), **_axes("maxGridSize", 336, 4), 360: "major", 364: "minor",
}  # fmt: skip
# cudaDeviceProp, by its size: CUDA 13's, then CUDA 12's.
_CUDA_PROPERTIES = {
    1008: _COMMON | {
        384: "multiProcessorCount", 388: "integrated", 604: "maxThreadsPerMultiProcessor",
        624: "sharedMemPerMultiprocessor", 632: "regsPerMultiprocessor", 668: "cooperativeLaunch",
        672: "sharedMemPerBlockOptin", 688: "maxBlocksPerMultiProcessor", 696: "reservedSharedMemPerBlock",
        748: "clusterLaunch",
    },
    1032: _COMMON | {
        388: "multiProcessorCount", 396: "integrated", 624: "maxThreadsPerMultiProcessor",
        640: "sharedMemPerMultiprocessor", 648: "regsPerMultiprocessor", 688: "cooperativeLaunch",
        696: "sharedMemPerBlockOptin", 712: "maxBlocksPerMultiProcessor", 720: "reservedSharedMemPerBlock",
        772: "clusterLaunch",
    },
}  # fmt: skip
_HIP_5_PROPERTIES = {
    264: "sharedMemPerBlock", 276: "warpSize", 280: "maxThreadsPerBlock", **_axes("maxThreadsDim", 284, 4),
    328: "major", 332: "minor", 336: "multiProcessorCount", 344: "maxThreadsPerMultiProcessor",
}  # fmt: skip
_HIP_6_PROPERTIES = _COMMON | {388: "multiProcessorCount"}  # it begins as CUDA 12's does


def property_offsets(query: str, unit: Unit) -> dict[str, Span]:
    if query.startswith("hip"):
        return _spans(_HIP_6_PROPERTIES if query.endswith("R0600") else _HIP_5_PROPERTIES)
    return _spans(_CUDA_PROPERTIES.get(unit.size_of("cudaDeviceProp") or 0, _COMMON))


def function_offsets(query: str) -> dict[str, Span]:
    if query.startswith("hip"):
        return _spans({28: "maxThreadsPerBlock", 32: "numRegs", 48: "sharedSizeBytes"})
    return _spans({0: "sharedSizeBytes", 24: "maxThreadsPerBlock", 28: "numRegs", 36: "binaryVersion"})


def _spans(fields: dict[int, str]) -> dict[str, Span]:
    return {field: Span(offset, 8 if field in _WIDE else 4) for offset, field in fields.items()}
