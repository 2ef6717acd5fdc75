import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from collectors.builds.environment import expanded, prepared
from collectors.builds.failure import why_it_failed
from collectors.builds.libraries import included_libraries
from collectors.builds.log import BuildLog
from collectors.builds.setup import may_read_the_checkout
from collectors.config.model import Build, Setup
from collectors.errors import ToolError
from tests.support import tools
from tests.support.command import boundwatch, check, rules


@pytest.mark.parametrize(
    ("name", "value", "result"),
    [
        ("PATH", "/opt/cuda/bin:$PATH", "/opt/cuda/bin:/bin"),
        ("CPATH", "${PWD}/include:$CPATH", "/project/include"),
        ("X", "${FIRST}b ${UNSET:-c}", "ab c"),
        ("LDFLAGS", "-Wl,-rpath,$ORIGIN $$PATH $(nproc)", "-Wl,-rpath,$ORIGIN $$PATH $(nproc)"),
    ],
)
def test_env_expands_the_variables_that_are_set(name, value, result):
    assert expanded([("FIRST", "a"), (name, value)], {"PATH": "/bin"}, Path("/project"))[name] == result


def test_a_large_library_behind_a_switch_is_not_fetched(tmp_path):
    (tmp_path / "a.cuh").write_text(
        "#ifndef A\n#define A\n#include <nccl.h>\n#if X\n#include <cudnn.h>\n#include <curand_kernel.h>\n#endif\n#endif"
    )
    (tmp_path / "Makefile").write_text("app:\n\tnvcc a.cu -lcublasLt")
    assert included_libraries(tmp_path) == ["cublas", "curand", "nccl"]


def test_the_nodes_toolkit_is_found_behind_a_script(tmp_path, nvcc):
    (tmp_path / "nvcc").write_text(f'#!/bin/sh\nexec {nvcc} "$@"\n')
    (tmp_path / "nvcc").chmod(0o755)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with prepared(Build("default", cuda="auto"), tmp_path, env, BuildLog()) as own:
        assert Path(own["CUDA_HOME"], "bin/nvcc.profile").exists()


def test_a_list_of_toolkits_gives_a_build_for_each_side_by_side(repo, nvcc, channel, own_cache):
    channel.add_toolkit("12.9", tools.cuda12())
    own = re.search(r"release (\d+\.\d+)", tools.run(nvcc, "--version"))[1]
    tools.need(own != "12.9", "CUDA 13")
    shutil.copy(tools.DATA / "cases/regs-double/bad/main.cu", repo.path)
    repo.write(
        {
            "boundwatch.toml": f'[[build]]\ncommand = "nvcc -arch=sm_90 -cubin main.cu"\ncuda = ["12.9", "{own}"]'
        }
    )
    env = own_cache | {"BOUNDWATCH_CONDA_CHANNEL": channel.url}
    result = check(repo.path, env=env)
    built = [(build["name"], build["toolchain"]["producers"][0][:9]) for build in result["builds"]]
    assert built == [("cuda12.9", "CUDA 12.9"), (f"cuda{own}", f"CUDA {own}")]
    assert [(it["before"], it["after"], it["kernels"]) for it in result["comparisons"]] == [
        ("cuda12.9", f"cuda{own}", 1)
    ]

    repo.write(
        {"boundwatch.toml": f'[[build]]\ncommand = "{nvcc} -arch=sm_90 -cubin main.cu"\ncuda = "12.9"'}
    )
    refused = boundwatch("check", repo.path, env=env)
    assert (refused.returncode, "The config asks for CUDA 12.9, but the build ran /" in refused.stdout) == (
        2,
        True,
    )

    repo.commit_case("regs-jetson", "bad")
    config = (repo.path / "boundwatch.toml").read_text()
    repo.write({"boundwatch.toml": config.replace("[[build]]", '[[build]]\ncuda = "12.9"')})
    assert "registers" in rules(check(repo.path, env=env))
    assert channel.downloads.count("cuda-nvcc-tools-1-0.tar.bz2") == 1


def settings(tmp_path, channel):
    return os.environ | {"BOUNDWATCH_CACHE": str(tmp_path / "cache"), "BOUNDWATCH_CONDA_CHANNEL": channel.url}


def tool_in(tmp_path, channel, **fields):
    """What the package's program prints, in the environment of a build that asks for it."""
    env = settings(tmp_path, channel)
    with prepared(
        Build("default", **{"setup": Setup(conda=("tool",))} | fields), tmp_path, env, BuildLog()
    ) as env:
        return Path(shutil.which("tool", path=env["PATH"])).read_text()


def test_packages_are_fetched_once_by_jobs_that_start_together_and_again_when_damaged(tmp_path, channel):
    channel.add("tool", {"bin/tool": "whole"})
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: tool_in(tmp_path, channel), range(2))) == ["whole", "whole"]
    assert len(channel.downloads) == 1
    next(tmp_path.glob("cache/installed/*/bin/tool")).write_text("")
    assert (tool_in(tmp_path, channel), len(channel.downloads)) == ("whole", 2)


def test_a_download_that_fails_or_does_not_match_its_checksum_installs_nothing(tmp_path, channel):
    channel.add("tool", {"bin/tool": "whole"})
    package = channel.add("tool", {"bin/tool": "changed since it was listed"})
    with pytest.raises(ToolError, match=r"could not install tool: .*(hash|checksum)"):
        tool_in(tmp_path, channel)
    package.unlink()
    with pytest.raises(ToolError, match=r"could not install tool: .*404"):
        tool_in(tmp_path, channel)
    with pytest.raises(ToolError, match=r"does not have CUDA 12\.7"):
        tool_in(tmp_path, channel, cuda="12.7")
    with prepared(
        Build("default", setup=Setup(conda=("tool",), is_optional=True)),
        tmp_path,
        settings(tmp_path, channel),
        log := BuildLog(),
    ):
        assert "What the node has may still do" in log.text()
    assert [path for path in tmp_path.glob("cache/installed/*") if path.is_dir()] == []


@pytest.mark.parametrize(
    ("output", "words"),
    [
        ("k.cu:1:10: fatal error: cublasLt.h: No such file or directory", ["cublasLt.h", 'cuda = "auto"']),
        ("a.cpp:1:10: fatal error: opencv2/core.hpp: No such file or directory", ['conda = ["libopencv"]']),
        ("/usr/bin/ld: cannot find -lnccl: No such file or directory", ["libnccl", 'conda = ["nccl"]']),
        (
            "CMake Error at x.cmake:230 (message):\n  Could NOT find Boost (missing: x)",
            ["Boost", "libboost-devel"],
        ),
        (
            'CMake Error at x:1 (f):\n  so package "boost_x" is\n  considered to be NOT FOUND.',
            ["another boost_x"],
        ),
        ("error: unknown file type '.cu' (from 'k.cu')", ['{"build_ext": BuildExtension}']),
        ("ModuleNotFoundError: No module named 'torch'", ['pip = ["torch"]']),
        (
            "fatal: unable to access 'https://example.invalid/a.git/': x",
            ["network", "example.invalid/a.git."],
        ),
    ],
)
def test_a_missing_dependency_is_named_with_how_to_supply_it(output, words):
    log = BuildLog()
    log.say(output)
    error = why_it_failed(1, log, None)
    assert [word for word in words if word not in error] == []


@pytest.mark.parametrize("link", ["gpu/requirements.txt", "gpu"])
def test_a_link_that_leads_nowhere_outside_a_sandbox_still_counts_as_a_file_of_the_checkout(tmp_path, link):
    setup = Setup(command="pip install -r requirements.txt")
    assert not may_read_the_checkout(setup, tmp_path, "gpu")
    (tmp_path / link).parent.mkdir(exist_ok=True)
    (tmp_path / link).symlink_to(tmp_path.parent / "absent")
    assert may_read_the_checkout(setup, tmp_path, "gpu")
