import pytest

from collectors.errors import ConfigError
from tests.collectors.detect.conftest import CMAKE, KERNEL, architectures, checked, flags, guessed
from tests.support import tools

OPTIONAL = "if({})\n  enable_language(CUDA)\n  add_library(k k.cu)\nendif()\n"


def test_an_option_turns_cuda_on_and_a_forced_native_gives_way(repo, cmake):
    tools.need(
        tuple(map(int, tools.run(cmake, "--version").split()[2].split(".")[:2])) >= (3, 24), "CMake 3.24"
    )
    result = checked(
        repo,
        {
            "CMakeLists.txt": CMAKE + 'project(p NONE)\noption(FAST "On a GPU" OFF)\nif(FAST)\n'
            "set(CMAKE_CUDA_ARCHITECTURES native)\nenable_language(CUDA)\nadd_subdirectory(gpu)\nendif()\n",
            "gpu/CMakeLists.txt": "add_library(k k.cu)\n",
            "gpu/k.cu": KERNEL,
        },
    )
    assert (architectures(result), flags(result)) == (["sm_80", "sm_90"], [])


@pytest.mark.parametrize(
    ("script", "option"),
    [
        (OPTIONAL.format("USE_CUDA"), "-DUSE_CUDA=ON"),
        ('option(CPU_ONLY "" ON)\n' + OPTIONAL.format("NOT CPU_ONLY AND NOT WIN32"), "-DCPU_ONLY=OFF"),
        ('set(API cpu CACHE STRING "")\n' + OPTIONAL.format('API STREQUAL "cuda"'), "-DAPI=cuda"),
        ('option(A_HIP "" ON)\nif(A_HIP)\nelse()\nenable_language(CUDA)\nendif()', "-DA_HIP=OFF"),
        ('project(p CUDA)\noption(WITH_GPU "")\nif(WITH_GPU)\nadd_library(k k.cu)\nendif()', "-DWITH_GPU=ON"),
        ("project(p CXX)\nfind_package(hip)", "-DCMAKE_CXX_COMPILER=hipcc"),
        ("project(p HIP)", "-DCMAKE_HIP_ARCHITECTURES=gfx90a"),
    ],
)
def test_the_command_sets_what_the_gpu_code_needs(script, option):
    assert option in guessed({"CMakeLists.txt": script}).configure.split()


def test_a_backend_behind_a_computed_path_is_found_by_name():
    backend = {"src/cuda/setup.cmake": "enable_language(CUDA)"}
    options = (
        'option(P_CUDA_GRAPHS "")\noption(P_CUDA "")\noption(P_NO_CUDA "")\ninclude(src/${it}/setup.cmake)'
    )
    assert "Release -DP_CUDA=ON -DCMAKE" in guessed({"CMakeLists.txt": options, **backend}).configure
    choice = 'if(NOT DEFINED API)\nmessage(FATAL_ERROR "Pick")\nendif()\ninclude(src/${API}/setup.cmake)'
    assert "-DAPI=cuda" in guessed({"CMakeLists.txt": choice, **backend}).configure


@pytest.mark.parametrize(
    ("line", "chosen"),
    [
        ("set(CMAKE_CUDA_ARCHITECTURES 86-real)", ("sm_86",)),
        ("add_compile_options(-gencode arch=compute_86,code=sm_86)", ("sm_86",)),
        ("set(CC 86)\nset_target_properties(a PROPERTIES CUDA_ARCHITECTURES ${CC})", ("sm_86",)),
        ("set(CMAKE_CUDA_ARCHITECTURES 52 86)", ("sm_80", "sm_90")),
    ],
)
def test_the_few_architectures_that_a_project_names_are_kept_unless_they_are_stale(line, chosen):
    assert guessed({"CMakeLists.txt": f"project(p CUDA) # not native\n{line}"}).architectures == chosen


def test_a_variable_that_must_be_set_to_something_unknown_is_asked_for():
    script = 'project(p CUDA)\nif(NOT DEFINED SDK)\nmessage(FATAL_ERROR "Where?")\nendif()'
    with pytest.raises(ConfigError, match=r"command = .*-DSDK=VALUE"):
        guessed({"CMakeLists.txt": script})
