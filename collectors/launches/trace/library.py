"""Build the tracer, and give the variables that put it into a program."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from collectors.builds.toolkit import find_cuda_tool
from collectors.errors import ToolError

NATIVE = Path(__file__).with_name("native")
_FLAGS = ("-std=c++14", "-O2", "-shared", "-fPIC", "-fno-exceptions", "-fno-rtti", "-pthread")
_CUPTI_FOLDERS = ("extras/CUPTI/lib64", "lib64", "lib", "targets/*/lib")


def tracing_environment(folder: Path, env: Mapping[str, str], is_amd: bool) -> dict[str, str]:
    name = "hip" if is_amd else "cuda"
    library = compile_library(NATIVE / f"{name}.cpp", folder / f"libboundwatch-{name}.so", env, "tracer")
    if is_amd:
        return {**env, "LD_PRELOAD": f"{env.get('LD_PRELOAD', '')} {library}".strip()}
    return {
        **env,
        "CUDA_INJECTION64_PATH": str(library),
        "BOUNDWATCH_TRACE_CUPTI": ":".join(_cupti_paths(env)),
    }


def compile_library(source: Path, library: Path, env: Mapping[str, str], what: str, *flags: str) -> Path:
    """On the node, so that it suits its C library. That takes a second or two."""
    if not (
        compiler := shutil.which("g++", path=env.get("PATH")) or shutil.which("c++", path=env.get("PATH"))
    ):
        raise ToolError(f"The {what} is built with g++, which is not installed.")
    command = [compiler, *_FLAGS, *flags, str(source), "-o", str(library), "-ldl"]
    result = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    if result.returncode:
        cause = next((line for line in result.stderr.splitlines() if "error" in line), result.stderr)
        raise ToolError(f"g++ could not build the {what}: {cause.strip()[:300]}")
    return library


def _cupti_paths(env: Mapping[str, str]) -> Iterator[str]:
    """The toolkit's, then a wheel's, then whichever the loader finds."""
    if ptxas := find_cuda_tool("ptxas", env):
        for folder in _CUPTI_FOLDERS:
            yield from map(str, ptxas.resolve().parents[1].glob(f"{folder}/libcupti.so.??"))
    for entry in filter(os.path.isdir, sys.path):
        yield from map(str, Path(entry).glob("nvidia/*/lib/libcupti.so.??"))
    yield from ("libcupti.so.13", "libcupti.so.12", "libcupti.so")
