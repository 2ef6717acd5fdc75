"""Say in one line why a build failed."""

import os
import re
from pathlib import Path

from collectors.builds.asked import asked_architectures
from collectors.builds.dependencies import missing_dependency
from collectors.builds.log import BuildLog
from collectors.builds.toolchain import find_tool
from collectors.builds.versions import version_mismatch
from collectors.config.model import Build
from collectors.report import Tool

_MISSING_PROGRAM = re.compile(
    r"(?:sh: (?:line )?\d+|bash|make(?:\[\d+\])?|env): '?‘?([\w./+-]+)’?'?: (?:(?:command )?not found|No such file)"
    r"|No CMAKE_(CUDA|HIP)_COMPILER could be found|Failed to find (nvcc)"
)
_INSTALL_ADVICE = {
    "nvcc": "Install the CUDA toolkit, or run `boundwatch toolkit`.",
    "hipcc": "Install ROCm, or Debian's hipcc.",
    "hipconfig": "Install ROCm, or Debian's hipcc.",
    **{name: f'Install it, or add setup = {{ pip = ["{name}"] }}.' for name in ("cmake", "meson")},
}
_COMPILER_ERROR = re.compile(r"\b(?:error|fatal)\b[^:]{0,12}:|CMake Error", re.IGNORECASE)
_CAUSES = {
    r'CUDA_ARCHITECTURES is set to "native", but no GPU': (
        'The build asks for the "native" architecture, and this node has no GPU. '
        'Name the architectures, as in -DCMAKE_CUDA_ARCHITECTURES="80;90", or run `boundwatch init`.'
    ),
    r"error: (?:invalid target ID 'native'|cannot determine (?:amdgcn|AMDGPU) architecture)": (
        'The build asks for the "native" architecture, which hipcc cannot find on this node. '
        "Name one, as in --offload-arch=gfx90a."
    ),
    r"error: unknown file type '\.cu'": (
        "setuptools cannot compile a .cu file by itself. setup.py needs "
        'cmdclass={{"build_ext": BuildExtension}}, from torch.utils.cpp_extension.'
    ),
    r"OSError: CUDA_HOME environment variable is not set": (
        "PyTorch finds no CUDA toolkit. Install a PyTorch that was built for CUDA, not the CPU, and set CUDA_HOME."
    ),
}


def why_it_failed(
    status: int, log: BuildLog, nvcc: Tool | None, build: Build | None = None, other_nvcc: Path | None = None
) -> str:
    """`other_nvcc` is one that the build ran in place of the one on PATH."""
    if other_nvcc:
        nvcc = find_tool("nvcc", {**os.environ, "PATH": f"{other_nvcc.parent}:{os.defpath}"})
    mismatch = version_mismatch(log, nvcc, asked_architectures(build) if build else ())
    if mismatch and other_nvcc:
        mismatch += f" The build names its own nvcc, {other_nvcc}: have it use the one in $CUDA_HOME."
    return (
        missing_program(log)
        or mismatch
        or _known_cause(log)
        or missing_dependency(log)
        or _failure(status, log)
    )


def missing_program(log: BuildLog) -> str | None:
    for line in log.notable_lines:
        if match := _MISSING_PROGRAM.search(line):
            name = match[1] or match[3] or {"CUDA": "nvcc", "HIP": "hipcc"}[match[2]]
            advice = _INSTALL_ADVICE.get(Path(name).name, "")
            # A script often tries an optional program, such as nvidia-smi, and goes on without it.
            if advice or not any(map(_COMPILER_ERROR.search, log.notable_lines)):
                return f"The build needs {name}, which is not installed or not on PATH. {advice}".strip()
    return None


def _known_cause(log: BuildLog) -> str | None:
    text = log.text()
    for pattern, cause in _CAUSES.items():
        if match := re.search(pattern, text):
            return cause.format(*match.groups())
    return None


def _failure(status: int, log: BuildLog) -> str:
    how = f"was killed by signal {-status}" if status < 0 else f"failed with exit status {status}"
    cause = next(filter(_COMPILER_ERROR.search, log.notable_lines), None)
    if cause and cause.startswith("CMake Error"):  # its first line holds only the place
        cause += log.text().partition(cause)[2].partition("\n\n")[0]
    return f"The build {how}: {' '.join(cause.split())[:300]}" if cause else f"The build {how}."
