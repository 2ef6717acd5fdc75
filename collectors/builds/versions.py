"""Recognise a build that failed because its toolkit is too new or too old for it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from collectors.builds.asked import set_at_the_compiler
from collectors.builds.log import BuildLog
from collectors.hardware.devices import architectures
from collectors.report import Tool

Version = tuple[int, int]


class _Removal(NamedTuple):
    since: Version
    pattern: str  # what its groups capture fills the braces of the two texts
    fact: str
    remedy: str


# The first release without each architecture, and the first with it.
_DROPPED: dict[str, Version] = {
    **dict.fromkeys(("20", "21"), (9, 0)),
    "30": (11, 0),
    **dict.fromkeys(("32", "35", "37"), (12, 0)),
    **dict.fromkeys(("50", "52", "53", "60", "61", "62", "70", "72", "101"), (13, 0)),
}
_ADDED: dict[str, Version] = {
    "80": (11, 0),
    "86": (11, 1),
    "87": (11, 4),
    **dict.fromkeys(("89", "90"), (11, 8)),
    **dict.fromkeys(("100", "101", "120"), (12, 8)),
    **dict.fromkeys(("103", "121"), (12, 9)),
    **dict.fromkeys(("88", "110"), (13, 0)),
}
_ADDED_SUFFIX: dict[str, Version] = {"a": (12, 0), "f": (12, 9)}

_INSTEAD = 'choose others at the compiler with architectures = ["sm_80", "sm_90"]'
_REFUSED_NVIDIA = re.compile(
    r"(?:Unsupported gpu architecture '|fatal *: Value '(?=\w+' is not defined for option 'gpu-))"
    r"(?:sm|compute|lto)_(\d{2,3})([af]?)'"
)
_REFUSED_AMD = re.compile(r"error: (?:invalid target ID '|cannot find ROCm device library for )(gfx\w+)")
_CMAKES_NVCC = re.compile(r"CUDA compiler identification is NVIDIA (\d{1,3})\.(\d{1,3})")
_NEWER_HOST = re.compile(r"unsupported GNU version! gcc versions later than (\d+)")
_TORCH_MISMATCH = re.compile(
    r"detected CUDA version.{0,200}?(\d+\.\d+)\W{1,6}(?:mis.{0,80}\()?(\d+\.\d+)", re.S
)


def _undefined(names: str) -> str:
    """As nvcc's front end says it, and as g++ does."""
    return rf"""error: (?:identifier )?["'‘]({names})["'’] (?:is undefined|was not declared)"""


_DEVICE_FIELDS = (
    "clockRate|memoryClockRate|computeMode|deviceOverlap|kernelExecTimeoutEnabled|maxTexture1DLinear"
    "|singleToDoublePrecisionPerfRatio|cooperativeMultiDeviceLaunch"
)
_LONGER_CALLS = "cuCtxCreate|cudaGraphGetEdges|cudaGraph(?:Add|Remove)Dependencies|cudaGraphAddNode"
_REMOVALS = (
    _Removal(
        (13, 0),
        rf"""error: .{{0,40}}cudaDeviceProp.{{0,60}} has no member (?:named )?["'‘]({_DEVICE_FIELDS})["'’]""",
        "cudaDeviceProp has no {}",
        "ask cudaDeviceGetAttribute",
    ),
    _Removal(
        (13, 0),
        r"""error: .{0,200}["'‘]int["'’] to ["'‘]cudaMemLocation["'’]""",
        "cudaMemAdvise and cudaMemPrefetchAsync take no device number",
        "pass a cudaMemLocation",
    ),
    _Removal(
        (13, 0),
        _undefined(r"cudaThread(?:Synchronize|Exit|[GS]etLimit|[GS]etCacheConfig)"),
        "there is no {}",
        "call its cudaDevice counterpart",
    ),
    _Removal(
        (13, 0),
        _undefined(
            r"cudaLaunchCooperativeKernelMultiDevice|cudaSetDoubleFor(?:Device|Host)|cudaStreamGetCaptureInfo_v2"
        ),
        "there is no {}",
        "do without it",
    ),
    _Removal(
        (13, 0),
        rf"error: too few arguments (?:in function call\n|to function ).{{0,200}}?\b({_LONGER_CALLS})(?:_v\d)?\(",
        "{} takes one more argument",
        "pass it",
    ),
    _Removal(
        (13, 0),
        r"#error:? \"?(Thrust|CUB|libcu\+\+) requires at least C\+\+ ?17",
        "{} needs C++17",
        "compile with -std=c++17",
    ),
    _Removal(
        (13, 0),
        r'error: namespace "(cub)" has no member "(Sum|Max|Min|LaneId)"'
        r'|error: namespace "(thrust)" has no member (?:class )?"(unary_function|binary_function|identity)"',
        "there is no {}::{}",
        "move to its replacement in CCCL 3",
    ),
    _Removal(
        (12, 9),
        r"error: '?nvToolsExt\.h(?:: No such file|' file not found)|cannot find -lnvToolsExt",
        "there is no nvToolsExt",
        "include <nvtx3/nvToolsExt.h>, which needs no library",
    ),
    _Removal(
        (12, 0),
        r'error: "?(texture|surface)"? is not a template',
        "there are no {} references",
        "use {} objects",
    ),
    _Removal(
        (12, 0),
        _undefined(r"cuda(?:Bind|Unbind)(?:Texture|Surface)\w{0,20}"),
        "there is no {}",
        "use texture and surface objects",
    ),
    _Removal(
        (12, 0),
        r'error: calling a __host__ function\("cudaDeviceSynchronize"\) from a __(?:global|device)__',
        "a kernel cannot call cudaDeviceSynchronize",
        "launch what follows into cudaStreamTailLaunch",
    ),
)


def version_mismatch(log: BuildLog, nvcc: Tool | None, asked: Sequence[str] = ()) -> str | None:
    """`asked` are the architectures that the config asks for."""
    # Some messages name the function only in the next line, which is not among the notable ones.
    text = "\n".join([log.text(), *log.notable_lines[:10_000]])
    version = _cuda_version(text, nvcc)
    return (
        _refused_architecture(text, version, asked) or _removed(text, version) or _other_tools(text, version)
    )


def _cuda_version(text: str, nvcc: Tool | None) -> Version | None:
    """CMake says which nvcc it took, which need not be the one on PATH."""
    match = _CMAKES_NVCC.search(text) or re.match(r"(\d+)\.(\d+)", nvcc.version if nvcc else "")
    return (int(match[1]), int(match[2])) if match else None


def _refused_architecture(text: str, version: Version | None, asked: Sequence[str]) -> str | None:
    if not (match := _REFUSED_NVIDIA.search(text)):
        return None
    number, suffix = match.groups()
    arch = f"sm_{number}{suffix}"
    if asked and not any(it.rstrip("af") == f"sm_{number}" for it in asked):
        return (
            f"The config asks for {', '.join(asked)}, but the project passes {arch} to nvcc, which "
            f"{_toolkit(version)} does not know. {set_at_the_compiler(list(asked))}"
        )
    dropped, added = _DROPPED.get(number), _ADDED.get(number)
    needed = added and max(added, _ADDED_SUFFIX.get(suffix, added))
    if needed and not (dropped and version and version >= dropped):
        # An nvcc on PATH that knows the architecture is not the one that refused it.
        toolkit = _toolkit(version if version and version < needed else None)
        return (
            f"{toolkit} is too old for this project: it asks for {arch}, which needs {_toolkit(needed)}. "
            f'Set cuda = "{max(needed, (12, 0))[0]}.{max(needed, (12, 0))[1]}" in the build, or {_INSTEAD}.'
        )
    if dropped:
        toolkit = _toolkit(version if version and version >= dropped else None)
        return (
            f"{toolkit} is too new for this project: it asks for {arch}, which {_toolkit(dropped)} dropped. "
            f"{_go_back(dropped)}, or {_INSTEAD}."
        )
    if f"sm_{number}" in architectures() and int(number) > 100:
        return f"{_toolkit(version)} is too old for this project: it asks for {arch}. Set a newer `cuda`."
    return None


def _removed(text: str, version: Version | None) -> str | None:
    for since, pattern, fact, remedy in sorted(_REMOVALS, key=lambda it: it.since):
        if version and version >= since and (match := re.search(pattern, text)):
            names = [name for name in match.groups() if name]
            line = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
            place = re.match(r"(?:\S*/)?([^\s/:(]{1,100})[:(](\d{1,9})", line)
            where = f" ({place[1]}:{place[2]})" if place and "/include/" not in line else ""
            return (
                f"{_toolkit(version)} is too new for this project: since {_toolkit(since)}, "
                f"{fact.format(*names)}{where}. {_go_back(since)}, or {remedy.format(*names)}."
            )
    return None


def _other_tools(text: str, version: Version | None) -> str | None:
    if (match := _REFUSED_AMD.search(text)) and match[1] in architectures():
        return (
            f"This ROCm is too old for this project: it cannot compile for {match[1]}. "
            f"Put a newer hipcc first on PATH, or take {match[1]} out of the build's architectures."
        )
    if match := _NEWER_HOST.search(text):
        return (
            f"{_toolkit(version)} is too old for this g++. Set a newer `cuda`, "
            f'or set NVCC_CCBIN to g++-{match[1]} in the build\'s "env".'
        )
    if match := _TORCH_MISMATCH.search(text):
        age = "new" if float(match[1]) > float(match[2]) else "old"
        return (
            f"CUDA {match[1]} is too {age} for this PyTorch, which was built with CUDA {match[2]}. "
            f'Set cuda = "{match[2]}" in the build, or install a PyTorch for CUDA {match[1]}.'
        )
    return None


def _toolkit(version: Version | None) -> str:
    return f"CUDA {version[0]}.{version[1]}" if version else "The build's CUDA toolkit"


def _go_back(since: Version) -> str:
    if since <= (12, 0):  # conda-forge has no older nvcc
        return f"Build with an installed nvcc of CUDA {since[0] - 1}"
    last = f"{since[0]}.{since[1] - 1}" if since[1] else "12.9"
    return f'Set cuda = "{last}" in the build'
