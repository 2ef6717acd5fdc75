"""Compare the architectures and the toolkit that a build made its code with to those that its config asks for."""

import re
from collections.abc import Iterator

from collectors.builds.chosen_toolkit import is_version
from collectors.builds.compilers.interception import Compilers
from collectors.config.model import FITTING_CUDA, Build
from collectors.hardware.devices import split_arch
from collectors.report import Report
from collectors.wording import plural

_SETTING = re.compile(
    r"""\b(?:\w*(?:ARCHITECTURES|ARCHS|ARCH_LIST|_ARCH|GPU_TARGETS?|CAPABILITY|COMPUTE_CAP)|ARCH|SMS?|COMPUTE)"""
    r"""(?::\w+)?=("[^"]*"|'[^']*'|\S+)"""
)
_NAME = re.compile(r"gfx[0-9a-f]+|(?<![A-Za-z\d.])\d{1,2}\.?\d[af]?(?![\w.])")


def asked_architectures(build: Build) -> list[str]:
    """By `architectures`, or else by a variable such as CMAKE_CUDA_ARCHITECTURES in the config."""
    if build.architectures:
        return list(build.architectures)
    text = " ".join(
        [build.configure or "", build.command or "", *(f'{name}="{value}"' for name, value in build.env)]
    )
    names = (name for value in _SETTING.findall(text) for name in _NAME.findall(value))
    return list(dict.fromkeys("".join(parts) for name in names if (parts := split_arch(name))))


def departures(build: Build, report: Report, compilers: Compilers) -> Iterator[str]:
    """A note for each way in which the build has not done as it was asked."""
    built = {_plain(kernel.from_ptx or kernel.arch) for kernel in report.kernels if not kernel.at_run_time}
    vendors = {arch[:2] for arch in built}
    asked = {_plain(arch) for arch in asked_architectures(build) if arch[:2] in vendors}
    if own := sorted(set(compilers.told("own"))):
        yield (
            f"{plural(len(own), 'file')} did not compile for {', '.join(build.architectures)}, and kept the "
            f"project's own architectures: {own[0].rpartition('/')[2]}{' and more' * (len(own) > 1)}."
        )
    elif asked and asked != built and (asked - built or not report.problems) and not report.error:
        remedy = (
            "A command that makes one cubin or PTX file takes only one, and prebuilt code keeps its own."
            if build.architectures
            else f"The project takes them from elsewhere. {set_at_the_compiler(sorted(asked))}"
        )
        yield f"The config asks for {_listed(asked)}, but the build made code for {_listed(built)}. {remedy}"
    for host in sorted(set(compilers.told("host"))):
        yield f"The project names the host compiler {host}, which this node lacks, so nvcc took its usual one."


def wrong_toolkit(build: Build, report: Report, compilers: Compilers) -> str | None:
    """Its figures would be shown under another toolkit's name."""
    made = [it.removeprefix("CUDA ") for it in report.toolchain.producers if it.startswith("CUDA ")]
    if build.cuda in (None, FITTING_CUDA) or not made or any(is_version(it, build.cuda or "") for it in made):
        return None
    nvcc = next(iter(compilers.told("nvcc")), "another nvcc")
    return (
        f"The config asks for CUDA {build.cuda}, but the build ran {nvcc}, of CUDA {made[0]}. "
        "Have it use the nvcc on PATH, or the toolkit in $CUDA_HOME."
    )


def set_at_the_compiler(architectures: list[str]) -> str:
    names = ", ".join(f'"{arch}"' for arch in architectures)
    return f"Add architectures = [{names}] to the build, which sets them at the compiler."


def _plain(image: str) -> str:
    """Projects turn 90 into 90a where that gains them something."""
    return re.sub(r"^(?:sm|compute)_(\d+)[af]?$", r"sm_\1", image.partition(":")[0])


def _listed(architectures: set[str]) -> str:
    return ", ".join(sorted(architectures, key=lambda arch: (len(arch), arch)))
