import pytest

from collectors.errors import ConfigError
from tests.collectors.detect.conftest import HIP_KERNEL, KERNEL, architectures, checked, flags, guessed
from tests.support import tools
from tests.support.command import rules

EXTENSION = 'if os.getenv("FORCE_CUDA"):\n    setup(ext_modules=[CUDAExtension("e", ["k.cu"])])\n'


def test_loose_files_are_built_with_their_headers_whatever_they_are_called(repo, nvcc, hipcc):
    files = {
        "it's src/main.cu": '#include "lib/n.cuh"\n#include "part.cu"\n',
        "it's src/part.cu": "__global__ void k(int* p) { *p = N; }",
        "include/lib/n.cuh": "#define N 1",
        "amd/k.hip": HIP_KERNEL,
        "third_party/broken.cu": "oops",
    }
    result = checked(repo, files)
    assert (architectures(result), flags(result)) == (["gfx90a", "sm_80", "sm_90"], [])
    assert [build["name"] for build in result["builds"]] == ["default", "hip"]


def test_files_that_call_each_other_are_linked(repo, nvcc):
    case = tools.DATA / "cases/link-regcount/bad"
    assert "link-registers" in rules(checked(repo, {it.name: it.read_text() for it in case.glob("*.cu")}))


def test_code_that_needs_a_newer_gpu_is_not_built_for_an_older_one():
    build = guessed({"k.cu": "__global__ void __cluster_dims__(2) k() {}"})
    assert [device.name for device in build.devices] == ["h100"]


@pytest.mark.parametrize("name", ['a"\n[[launch]]\n#', "a'''b", "a\\b", "\x7f\x1b", "\udcff", " $(x)"])
def test_a_file_name_stays_text(name):
    build = guessed({f"{name}/k.cu": '#include "n.h"', f"{name}/in/n.h": ""})
    assert (len(build.sources), len(build.flags)) == (1, 1)


def test_an_extension_gets_its_switch_and_a_list_of_architectures():
    build = guessed({"setup.py": EXTENSION, "CMakeLists.txt": "project(p CUDA)\nfind_package(Torch)"})
    assert build.command.startswith("python3 setup.py build_ext")
    assert dict(build.env) == {"FORCE_CUDA": "1", "TORCH_CUDA_ARCH_LIST": "8.0;9.0"}


def test_an_extensions_own_list_is_kept():
    script = 'os.environ.setdefault("TORCH_CUDA_ARCH_LIST", "8.6")\n' + EXTENSION
    assert guessed({"setup.py": script}).architectures == ("sm_86",)


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"main.c": ""}, 'command = "make"'),
        ({"SConstruct": "nvcc", "k.cu": KERNEL}, "scons"),
        ({"k.cu": "#include <torch/extension.h>"}, "TORCH_EXTENSIONS_DIR"),
    ],
)
def test_where_it_cannot_tell_it_says_what_to_write(files, advice):
    with pytest.raises(ConfigError, match=advice):
        guessed(files)
