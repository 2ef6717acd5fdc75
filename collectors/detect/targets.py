"""The architectures and the toolkit to build with."""

import re

from collectors.config.model import FITTING_CUDA
from collectors.detect.draft import Draft
from collectors.detect.files import Files, without_comments

# The one data-centre part that every HIP compiler in use can build for.
AMD_TARGET = "gfx90a"

# Every toolkit since CUDA 11.8 knows both. Consumer parts are left to the user to list: they have less shared
# memory, and would fail a project that never meant to run on them.
_USUAL = ["80", "90"]
_NEEDS = {
    "100a": ("tcgen05.",),
    "90a": ("wgmma.mma_async", "wgmma.fence", "setmaxnreg."),
    "90": ("__cluster_dims__", "this_cluster(", "cp.async.bulk", "AttributeClusterDimension"),
}
_SWITCH = re.compile(
    r"(?:^|_)(?:(?:USE|WITH|ENABLE)_?)?(CUDA|GPU|HIP|ROCM)(?:_(?:BACKEND|SUPPORT|ENABLED?|ON))?$"
)
NO_SWITCH = re.compile(r"(?:^|_)(?:NO|DISABLE|WITHOUT|SKIP|MULTI|STATIC|DEBUG|PROFILE|TESTS?|FOUND)_")

_OLDEST_IN_CUDA_13 = 75
_MAX_NAMED = 3
_NAMED = re.compile(r"\b(?:sm|compute)_(\d{2,3}[af]?)\b")
_LISTED = re.compile(
    r"""(?:CUDA_ARCHITECTURES|TORCH_CUDA_ARCH_LIST|\bSMS)[\s"',\]?:=]+((?:[\d.]+[af]?(?:-\w+|\+PTX)?[ ;]*)+)"""
)
_ASKS_THE_NODE = re.compile(
    r"(?<!march=)(?<!tune=)\bnative\b|\bAuto\b|nvidia-smi|try_run|get_device_capability"
)

_GONE_IN_13 = re.compile(
    r"(?:\.|->)(?:clockRate|memoryClockRate|computeMode|deviceOverlap|kernelExecTimeoutEnabled)\b"
    r"|\b(?:cudaThread(?:Synchronize|Exit)|cuCtxCreate|cudaMemAdvise|cudaMemPrefetchAsync|cub::(?:Sum|Max|Min))(?=\s*[({])"
    r"|\bthrust::(?:unary_function|binary_function|identity)\b"
)
_KNOWS_OF_13 = re.compile(
    r"(?:CUDA\w*VERSION\w*|__CUDACC_VER_MAJOR__)\)?\s*(?:[<>]=?\s*13|(?:<=|>)\s*12\b)|C(?:UB|CCL)_\w*VERSION"
    r"|cudaMemLocation|CUctxCreateParams"
)
_STANDARD = re.compile(r"(?:c\+\+|_STANDARD\s+|cxx_std_)(\d\d)\b")
_HOST_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".hpp")


def choose_targets(draft: Draft, files: Files, scripts: str) -> None:
    """`scripts` is the text of the project's build files. They only suggest: the compiler is told."""
    if draft.is_amd:
        own = list(dict.fromkeys(re.findall(r"\bgfx(?:9[0-9a]{2}|1[0-2]\d\d)\b", scripts)))
        draft.architectures = own if len(own) == 1 else [AMD_TARGET]
        draft.env["HIP_PLATFORM"] = "amd"
        return
    draft.architectures = [f"sm_{number}" for number in _own_targets(scripts) or cuda_targets(files)]
    choose_toolkit(draft, files, scripts)


def choose_toolkit(draft: Draft, files: Files, scripts: str = "") -> None:
    draft.cuda = FITTING_CUDA
    hosts = [path for path in files.own if path.endswith(_HOST_SUFFIXES)]
    code = files.sources(
        [*files.gpu_paths, *sorted(hosts, key=lambda path: not re.search("(?i)cuda|gpu", path))]
    )
    is_old_cpp = max(map(int, _STANDARD.findall(scripts)), default=17) in (11, 14)
    for path, text in code.items():
        found = (
            _GONE_IN_13.search(text)
            and not _KNOWS_OF_13.search(text)
            and _GONE_IN_13.search(without_comments(text))
        )
        if found or (is_old_cpp and re.search(r"#\s*include <(?:thrust|cub)/", text)):
            what = found[0].lstrip(".->") if found else "Thrust or CUB before C++17"
            draft.cuda = "12"
            draft.reasons.append(f"{path} uses {what}, which CUDA 13 has changed or dropped.")
            return


def _own_targets(scripts: str) -> list[str]:
    """The few that a project names, unless they are only its fallback, or no toolkit of today has them."""
    listed = (
        number.replace(".", "")
        for text in _LISTED.findall(scripts)
        for number in re.findall(r"\d\d?\.?\d[af]?", text)
    )
    named = sorted({*_NAMED.findall(scripts), *listed}, key=lambda number: (int(number.rstrip("af")), number))
    is_current = all(int(number.rstrip("af")) >= _OLDEST_IN_CUDA_13 for number in named)
    return named if is_current and len(named) <= _MAX_NAMED and not _ASKS_THE_NODE.search(scripts) else []


def cuda_targets(files: Files) -> list[str]:
    """Numbers such as 80 or 90a, the newest last. Code that only newer GPUs have rules the older ones out."""
    unguarded = [text for text in files.sources(files.gpu_paths).values() if "__CUDA_ARCH" not in text]
    for number, words in _NEEDS.items():
        if any(word in text and word in without_comments(text) for text in unguarded for word in words):
            return [number]
    return list(_USUAL)


def is_switch(name: str, is_amd: bool) -> bool:
    """Whether an option's name says that it turns this vendor's code on, as USE_CUDA does."""
    match = _SWITCH.search(name.upper())
    words = ("HIP", "ROCM", "GPU") if is_amd else ("CUDA", "GPU")
    return bool(match and match[1] in words and not NO_SWITCH.search(name.upper()))
