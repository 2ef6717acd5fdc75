"""The errors that the stand-in gives, and their names. CUDA's two interfaces and HIP number them alike."""

import re
from collections.abc import Collection

INVALID_VALUE, OUT_OF_MEMORY, INVALID_CONFIGURATION, NO_DEVICE = 1, 2, 9, 100
INVALID_IMAGE, NO_IMAGE, INVALID_PTX, NOT_FOUND = 200, 209, 218, 500
OUT_OF_RESOURCES, LAUNCH_FAILURE, COOPERATIVE_TOO_LARGE, NOT_SUPPORTED, INVALID_CLUSTER = (
    701,
    719,
    720,
    801,
    912,
)

# The runtime's name and message, and the driver's name where it is another.
_ERRORS = {
    0: ("Success", "no error", None),
    INVALID_VALUE: ("InvalidValue", "invalid argument", None),
    OUT_OF_MEMORY: ("MemoryAllocation", "out of memory", "OutOfMemory"),
    INVALID_CONFIGURATION: ("InvalidConfiguration", "invalid configuration argument", None),
    12: ("InvalidPitchValue", "invalid pitch argument", None),
    13: ("InvalidSymbol", "invalid device symbol", None),
    52: ("MissingConfiguration", "__global__ function call is not configured", None),
    98: ("InvalidDeviceFunction", "invalid device function", None),
    NO_DEVICE: ("NoDevice", "no CUDA-capable device is detected", None),
    101: ("InvalidDevice", "invalid device ordinal", None),
    INVALID_IMAGE: ("InvalidKernelImage", "device kernel image is invalid", "InvalidImage"),
    NO_IMAGE: (
        "NoKernelImageForDevice",
        "no kernel image is available for execution on the device",
        "NoBinaryForGpu",
    ),
    215: ("UnsupportedLimit", "limit is not supported on this architecture", None),
    INVALID_PTX: ("InvalidPtx", "a PTX JIT compilation failed", None),
    301: ("FileNotFound", "file not found", None),
    400: ("InvalidResourceHandle", "invalid resource handle", "InvalidHandle"),
    401: ("IllegalState", "the operation cannot be performed in the present state", None),
    NOT_FOUND: ("SymbolNotFound", "named symbol not found", "NotFound"),
    600: ("NotReady", "device not ready", None),
    OUT_OF_RESOURCES: ("LaunchOutOfResources", "too many resources requested for launch", None),
    712: ("HostMemoryAlreadyRegistered", "part or all of the requested memory range is already mapped", None),
    LAUNCH_FAILURE: ("LaunchFailure", "unspecified launch failure", "LaunchFailed"),
    COOPERATIVE_TOO_LARGE: ("CooperativeLaunchTooLarge", "too many blocks in cooperative launch", None),
    NOT_SUPPORTED: ("NotSupported", "operation not supported", None),
    901: ("StreamCaptureInvalidated", "operation failed due to a previous error during capture", None),
    910: ("GraphExecUpdateFailure", "the graph update was not performed", None),
    INVALID_CLUSTER: (
        "InvalidClusterSize",
        "a kernel launch error has occurred due to cluster misconfiguration",
        None,
    ),
}
_UNKNOWN = ("Unknown", "unknown error", None)

# NVIDIA's were measured on an H100. No AMD GPU has confirmed the others.
_NVIDIA_REFUSALS = {
    "registers": OUT_OF_RESOURCES,
    "stack-memory": OUT_OF_MEMORY,
    "cooperative": COOPERATIVE_TOO_LARGE,
    "cluster": INVALID_CLUSTER,
}
_AMD_REFUSALS = {
    "block-shape": INVALID_CONFIGURATION,
    "grid-shape": INVALID_CONFIGURATION,
    "launch-bound": LAUNCH_FAILURE,
    "cooperative": COOPERATIVE_TOO_LARGE,
}


def refusal_code(rules: Collection[str], is_amd: bool) -> int:
    """For a launch that breaks these rules, of which the first decides."""
    return (_AMD_REFUSALS if is_amd else _NVIDIA_REFUSALS).get(next(iter(rules), ""), INVALID_VALUE)


def runtime_name(code: int, is_amd: bool = False) -> str:
    return f"{'hip' if is_amd else 'cuda'}{'Error' if code else ''}{_ERRORS.get(code, _UNKNOWN)[0]}"


def message(code: int) -> str:
    return _ERRORS.get(code, _UNKNOWN)[1]


def driver_name(code: int) -> str:
    name, _, own = _ERRORS.get(code, _UNKNOWN)
    return ("CUDA_ERROR" if code else "CUDA") + re.sub("(?=[A-Z])", "_", own or name).upper()
