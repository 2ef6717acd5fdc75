import os
import re
import subprocess

import pytest

from collectors.builds.failure import why_it_failed
from collectors.builds.log import BuildLog
from collectors.builds.toolchain import find_tool
from collectors.builds.toolkit import with_compilers
from tests.collectors.detect.conftest import KERNEL, checked
from tests.support import tools

ENV = with_compilers(os.environ)


@pytest.fixture(scope="module")
def cuda13(nvcc):
    tools.need(find_tool("nvcc", ENV).version.startswith("13."), "CUDA 13")


def failure(folder, source, command, env=ENV):
    (folder / "k.cu").write_text(source)
    result = subprocess.run(command.split(), cwd=folder, env=env, capture_output=True)
    log = BuildLog()
    log.write(result.stderr)
    return why_it_failed(result.returncode, log, find_tool("nvcc", env))


def test_a_dropped_architecture_is_blamed_on_the_toolkit(repo, cuda13):
    makefile = "k.o:\n\tnvcc -gencode arch=compute_70,code=sm_70 -c k.cu"
    (error,) = checked(
        repo, {"Makefile": makefile, "k.cu": KERNEL, "boundwatch.toml": '[[build]]\ncommand = "make"'}
    )["errors"]
    assert re.match(r'CUDA 13\.\d+ is too new for this project: it asks for sm_70.* cuda = "12.9"', error)
    assert "its own nvcc" not in error


def test_a_makefile_that_names_its_own_toolkit_is_told_so(repo, cuda13):
    config = f'[[build]]\ncommand = "{tools.cuda12()}/nvcc -arch=sm_110 -c k.cu"'
    (error,) = checked(repo, {"boundwatch.toml": config, "k.cu": KERNEL})["errors"]
    assert re.match(r"CUDA 12\.\d+ is too old.* names its own nvcc, /", error)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("int f(cudaDeviceProp p) { return p.clockRate; }", "", "has no clockRate (k.cu:1)"),
        (
            "#include <cuda_runtime.h>\nint f(cudaDeviceProp p) { return p.computeMode; }",
            "-x c++",
            "computeMode",
        ),
        ("void f() { cudaMemPrefetchAsync(0, 1, 0); }", "", "pass a cudaMemLocation"),
        ("void f() { cudaThreadSynchronize(); }", "", "no cudaThreadSynchronize"),
        ("#include <cuda.h>\nvoid f() { cuCtxCreate(0, 0, 0); }", "", "cuCtxCreate takes"),
        ("#include <nvToolsExt.h>", "", 'cuda = "12.8"'),
        ("texture<float, 1> t;", "", "nvcc of CUDA 11,"),
        ("#include <thrust/detail/config.h>", "-std=c++14", "-std=c++17"),
    ],
)
def test_what_the_toolkit_removed_is_named_with_the_way_out(tmp_path, cuda13, source, options, cause):
    error = failure(tmp_path, source, f"nvcc {options} -c k.cu")
    assert "is too new for this project" in error
    assert cause in error


def test_a_typo_is_not_blamed_on_the_toolkit(tmp_path, cuda13):
    source = "int f(cudaDeviceProp p) { return p.clockRat; }"
    assert failure(tmp_path, source, "nvcc -c k.cu").startswith("The build failed")
    assert failure(tmp_path, KERNEL, "nvcc -arch=sm_99 -c k.cu").startswith("The build failed")


def test_an_architecture_newer_than_the_toolkit_is_named(tmp_path):
    env = ENV | {"PATH": f"{tools.cuda12()}:{ENV['PATH']}"}
    error = failure(tmp_path, KERNEL, "nvcc -arch=sm_110 -c k.cu", env)
    assert re.match(
        r"CUDA 12\.\d+ is too old for this project: it asks for sm_110, which needs CUDA 13", error
    )
