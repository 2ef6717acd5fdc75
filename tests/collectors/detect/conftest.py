import pytest

from collectors.config.parse import parse_config
from collectors.detect.files import Files
from collectors.detect.guess import guess_config
from tests.support import tools
from tests.support.command import check

KERNEL = "__global__ void k(int* p) { *p = 1; }\n"
HIP_KERNEL = "#include <hip/hip_runtime.h>\n" + KERNEL
CMAKE = "cmake_minimum_required(VERSION 3.18)\n"


@pytest.fixture
def cmake(nvcc):
    return tools.program("cmake", "Debian's cmake")


def guessed_config(files):
    return parse_config(guess_config(Files(files, lambda path: files[path].encode())).text)


def guessed(files):
    """The first build of the config that these files give."""
    return guessed_config(files).builds[0]


def checked(repo, files, env=None):
    repo.write(files)
    return check(repo.path, env=env)


def architectures(result):
    assert result["errors"] == []
    return sorted({kernel["arch"] for kernel in result["kernels"]})


def flags(result):
    """The notes about architectures."""
    return [note for note in result["builds"][0]["notes"] if "its history" in note]
