"""Flag a build whose architectures depend on the node or on the toolkit.

A binary does not say how its architectures were chosen. So one is flagged where the build is seen to ask for
`native`, or where nothing that the build could have read names it.
"""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

from collectors.builds.log import BuildLog
from collectors.config.model import CONFIG_FILE, Build
from collectors.paths import files_under
from collectors.report import Report

_MAX_FILES = 2000
_MAX_FILE_BYTES = 1 << 20
_NVCC_DEFAULTS = {"11": "sm_52", "12": "sm_52", "13": "sm_75"}

_NATIVE_FLAG = r"""(?<![\w-])(?:-arch|--gpu-architecture|--offload-arch)[= ]["']?native\b"""
_NATIVE = re.compile(rf"""{_NATIVE_FLAG}|(?:CUDA|HIP)(?:_ARCHITECTURES|ARCHS)(?::\w+)?=["']?native\b""")
_NATIVE_COMPILE = re.compile(rf"^(?=.*(?:nvcc|hipcc|clang))(?=.*\.(?:cu|hip|cpp)\b).*?({_NATIVE_FLAG})", re.M)
_NATIVE_WITHOUT_GPU = "Cannot find valid GPU for '-arch=native'"
_ASKS_THE_NODE = re.compile(
    r"(?<!march=)(?<!mcpu=)(?<!mtune=)\bnative\b|nvidia-smi|__nvcc_device_query|get_device_capability"
    r"|CUDAExtension|(?i:cuda_select_nvcc_arch_flags)"
)
# These choose architectures without spelling their numbers.
_NAMES_A_FAMILY = re.compile(r"\b(?:Maxwell|Pascal|Volta|Turing|Ampere|Ada|Hopper|Blackwell)\b")
_BUILD_FILE = re.compile(
    r"(?:^|/)(?:[^/.]+|(?:GNU)?[Mm]akefile[^/]*|CMake[^/]*|meson[^/]*|\.[^/]*rc|\.env)$"
    r"|\.(?:mk|make?|cmake|inc|in|am|ac|m4|sh|bash|py|pl|lua|rs|bzl|bazel|toml|cfg|conf|config|ninja|ya?ml|rsp|opts)$"
)
_BUILD_VARIABLE = re.compile(r"ARCH|FLAGS|TARGET|GPU|CUDA|COMPUTE|^SMS?$")
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.M)


def architecture_notes(
    build: Build, report: Report, log: BuildLog, root: Path, top: Path, env: Mapping[str, str]
) -> list[str]:
    """`report` has its toolchain, and `top` is the checkout that holds the build's `root`."""
    if not report.kernels or build.architectures:
        return []
    settings = [f"{name}={value}" for name, value in env.items() if _BUILD_VARIABLE.search(name)]
    own = [
        build.configure or "",
        build.command or "",
        *build.flags,
        *(f"{name}={value}" for name, value in build.env),
    ]
    given = _COMMENT.sub("", "\n".join(own + [it for it in settings if not re.match(r"\w+=/", it)]))
    paths = [] if build.sources else list(files_under(top))
    single = _single_architectures(report)
    if native := _native(given.replace("\n", " "), log.text(), top, paths, env):
        return [
            _note(f'The build asks for "{native}", so its architectures', "the node", build, native, paths)
        ]

    given += " ".join(f" {device.arch}" for device in build.devices if build.sources)
    unnamed = {arch: artifacts for arch, artifacts in single.items() if not _names(given, arch)}
    scripts = _read(top, _build_files(paths, root.relative_to(top))) if unnamed else ""
    if _NAMES_A_FAMILY.search(scripts + given):
        return []
    # A build that mentions no compiler only copies or fetches binaries that others built.
    if not build.sources and not re.search(r"(?i)nvcc|hip|cuda|\.cu\b", scripts + " ".join(own)):
        return []
    notes = []
    for arch, artifacts in unnamed.items():
        if _names(scripts, arch):
            continue
        more = f" and {len(artifacts) - 1} more" if len(artifacts) > 1 else ""
        subject = f"No architecture is given for {artifacts[0]}{more}, so it got {arch}"
        if arch in _default_architectures(report):
            notes.append(_note(f"{subject}, nvcc's default. Its figures", "the toolkit", build, arch, paths))
        elif arch.startswith("gfx") or _ASKS_THE_NODE.search(scripts + given):  # hipcc asks it unbidden
            notes.append(_note(f"{subject}. Its figures", "the node", build, arch, paths))
    return notes


def _native(given: str, log: str, top: Path, paths: list[str], env: Mapping[str, str]) -> str | None:
    if re.search(r"(?<!\S)-arch[= ](?:sm|compute)_", env.get("NVCC_APPEND_FLAGS", "")):  # nvcc takes the last
        return None
    if _NATIVE_WITHOUT_GPU in log:
        return "-arch=native"
    # CMake does not print its commands, but leaves them in these files.
    generated = (path for path in paths if path.endswith(("/flags.make", "/build.ninja")))
    if match := _NATIVE.search(given) or _NATIVE.search(_read(top, generated)):
        return re.sub("[\"']", "", match[0])
    match = _NATIVE_COMPILE.search(log) if "native" in log else None
    return re.sub("[\"']", "", match[1]) if match else None


def _single_architectures(report: Report) -> dict[str, list[str]]:
    """Artifacts by architecture. Code for several was asked for by somebody, such as a library's vendor."""
    with_kernels = {kernel.module for kernel in report.kernels}
    found: dict[str, dict[str, None]] = {}
    for module in report.modules:
        archs = {re.sub(r"^(?:compute|lto)_", "sm_", image).partition(":")[0] for image in module.images}
        if len(archs) == 1 and module.index in with_kernels:
            found.setdefault(archs.pop(), {})[module.artifact] = None
    return {arch: list(artifacts) for arch, artifacts in found.items()}


def _default_architectures(report: Report) -> set[str | None]:
    versions = [it.removeprefix("CUDA ") for it in report.toolchain.producers if it.startswith("CUDA ")]
    versions = versions or [tool.version for tool in report.toolchain.tools if tool.name == "nvcc"]
    return {_NVCC_DEFAULTS.get(version.partition(".")[0]) for version in versions}


def _names(text: str, arch: str) -> bool:
    """In any spelling: sm_75, 75-real, 7.5+PTX, gfx90a or 90a."""
    if arch.startswith("gfx"):
        return bool(re.search(rf"(?<![\d.]){re.escape(arch[3:])}(?![0-9a-f])", text))
    digits = re.sub(r"\D", "", arch)
    return bool(re.search(rf"(?<![\d.]){digits[:-1]}\.?{digits[-1:]}(?!\d|\.\d)", text))


def _build_files(paths: list[str], inside: Path) -> list[str]:
    """Without what CMake generated, which spells the default out, and the config, whose devices choose nothing."""
    present = set(paths)
    caches = [it.removesuffix("CMakeCache.txt") for it in paths if Path(it).name == "CMakeCache.txt"]
    generated = tuple(folder for folder in caches if f"{folder}CMakeLists.txt" not in present)
    chosen = [
        path
        for path in paths
        if _BUILD_FILE.search(path)
        and not path.startswith(generated)
        and not re.search(r"CMakeFiles/|CMakeCache\.txt$|site-packages/|LICEN[CS]E|COPYING|README", path)
        and not path.endswith((CONFIG_FILE, "/build.ninja"))
    ]
    return sorted(chosen, key=lambda path: (not Path(path).is_relative_to(inside), path.count("/")))


def _read(top: Path, paths: Iterable[str]) -> str:
    texts = []
    for path in islice(paths, _MAX_FILES):
        try:
            if (top / path).is_file() and (top / path).stat().st_size <= _MAX_FILE_BYTES:
                texts.append((top / path).read_bytes())
        except OSError:
            continue
    return _COMMENT.sub("", b"\n".join(it for it in texts if b"\0" not in it).decode(errors="replace"))


def _note(subject: str, source: str, build: Build, what: str, paths: list[str]) -> str:
    is_amd = bool(re.search("gfx|offload|HIP", what))
    if build.sources and "native" in what:
        remedy = 'Take it out of "flags", and list "devices"'
    elif build.sources:
        remedy = f'List "devices", such as "{"gfx90a" if is_amd else "h100"}"'
    elif any(Path(path).name == "CMakeCache.txt" for path in paths):
        option = "-DCMAKE_HIP_ARCHITECTURES=gfx90a" if is_amd else '-DCMAKE_CUDA_ARCHITECTURES="80;90"'
        remedy = f"Name them, as in {option}"
    elif re.search(r"setup\.py|pip3? ", build.command or ""):
        variable = 'PYTORCH_ROCM_ARCH = "gfx90a"' if is_amd else 'TORCH_CUDA_ARCH_LIST = "8.0;9.0"'
        remedy = f'Set {variable} in "env"'
    else:
        remedy = f"Name one, as in {'--offload-arch=gfx90a' if is_amd else '-arch=sm_90'}"
    return f"{subject} depend on {source}, and so would its history. {remedy}."
