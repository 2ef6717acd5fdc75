"""The commands for a build that lists `sources` and has no command of its own."""

import os
import shlex
from pathlib import Path

from collectors.config.model import Build
from collectors.errors import ConfigError
from collectors.paths import files_under, matching

_OUTPUT = "boundwatch-objects"
_ARCH_FLAGS = (
    "-arch",
    "--gpu-architecture",
    "-gencode",
    "--generate-code",
    "--offload-arch",
    "--amdgpu-target",
)
_SEPARATE_FLAGS = ("-rdc=true", "--relocatable-device-code=true", "-dc", "-dlto")


def sources_command(build: Build, root: Path) -> str:
    everything = list(files_under(root))
    sources: list[str] = []
    for glob in build.sources:
        found = [
            it for it in matching(glob, everything) if it == glob or it.endswith((".cu", ".hip", ".cpp"))
        ]
        if not found:
            raise ConfigError(f'"sources": "{glob}" matches no .cu, .hip or .cpp file.')
        sources += found
    only_amd = bool(build.devices) and all(device.is_amd for device in build.devices)
    makes_images = "-fatbin" in build.flags  # device code alone, for another language to load
    compiles, cuda_objects = [], []
    for source in dict.fromkeys(sources):
        output = f"{_OUTPUT}/{source}.{'fatbin' if makes_images else 'o'}"
        if source.endswith(".hip") or only_amd:
            compiler = ["env", "HIP_PLATFORM=amd", "hipcc", "-O3", *_flags(build, amd=True), "-x", "hip"]
        else:
            compiler = ["nvcc", *_flags(build, amd=False), "-x", "cu"]
            cuda_objects.append(output)
        (root / output).parent.mkdir(parents=True, exist_ok=True)
        compiles.append(
            shlex.join([*compiler, *([] if makes_images else ["-c"]), f"./{source}", "-o", output])
        )
    # On all cores, and on past a file that fails.
    (root / _OUTPUT / "commands").write_bytes(
        b"".join(os.fsencode(f"{line} || exit 1\0") for line in compiles)
    )
    lines = ["set -e", f'xargs -0 -n 1 -P "$(nproc)" sh -xc < {_OUTPUT}/commands || exit 1']
    if cuda_objects and any(
        flag in " ".join(build.flags).replace(" true", "=true") for flag in _SEPARATE_FLAGS
    ):
        flags = [flag for flag in _flags(build, amd=False) if flag != "-dc"]
        lines.append(shlex.join(["nvcc", *flags, "-dlink", *cuda_objects, "-o", f"{_OUTPUT}/linked.o"]))
    return "\n".join(lines)


def _flags(build: Build, amd: bool) -> list[str]:
    """The user's flags, and an architecture for each listed device unless the flags choose them."""
    if any(flag.startswith(_ARCH_FLAGS) for flag in build.flags):
        return list(build.flags)
    devices = [device for device in build.devices if device.is_amd == amd]
    archs = dict.fromkeys(
        it.name if it.name.startswith(it.arch) and not it.sm_count else it.arch for it in devices
    )
    if amd:
        return [*build.flags, *(f"--offload-arch={arch}" for arch in archs)]
    return [*build.flags, *(f"-gencode=arch=compute_{arch[3:]},code={arch}" for arch in archs)]
