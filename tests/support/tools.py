"""The real programs that tests need. One that is missing skips the test, or in CI fails it."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

from collectors.builds.toolkit import find_nvcc, toolkit_folder, with_compilers
from collectors.probe.session import Session
from collectors.processes import python_command

DATA = Path(__file__).parents[1] / "data"


def need(found, what):
    if not found:
        (pytest.fail if os.environ.get("BOUNDWATCH_TEST_STRICT") else pytest.skip)(f"needs {what}")
    return found


def program(name, package):
    return need(shutil.which(name), f"{name} ({package})")


def nvcc():
    return str(need(find_nvcc(), "nvcc (`boundwatch toolkit`)"))


def cuda12():
    """The folder of an nvcc that still compiles for sm_53."""
    folder = Path(os.environ.get("BOUNDWATCH_TEST_CUDA12") or toolkit_folder().with_name("cuda-12"), "bin")
    need((folder / "nvcc").exists(), "CUDA 12 (set BOUNDWATCH_TEST_CUDA12 to its folder)")
    return folder


def cached(path):
    """A file that `.ci/test-tools` installs."""
    file = toolkit_folder().parent / path
    return need(file.exists() and file, f"{file.name} (run .ci/test-tools)")


def clang19():
    """A HIP compiler that knows the newer targets. It needs no ROCm headers or device library."""
    program("ld.lld-19", "Debian's lld-19")
    program("clang-offload-bundler-19", "Debian's clang-tools-19")
    return [program("clang++-19", "Debian's clang-19"), "-x", "hip", "-nogpuinc", "-nogpulib", "-O3"]


def gpu():
    if not (hello := _hello()).gpu:
        pytest.skip(f"needs a GPU: {hello.reason}")
    return hello.gpu


def h100():
    if "H100 80GB HBM3" not in gpu().name:
        pytest.skip("needs an H100 SXM")
    return gpu()


def run(*command, cwd=None):
    env = {**with_compilers(os.environ), "HIP_PLATFORM": "amd"}
    result = subprocess.run(list(map(str, command)), cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def compiled(folder, source, output, *command, name="kernels.cu"):
    (folder / name).write_text(source)
    run(*command, name, "-o", output, cwd=folder)
    return folder / output


@cache
def _hello():
    session = Session(python_command("collectors.probe.child"))
    try:
        return session.start()
    finally:
        session.close()
