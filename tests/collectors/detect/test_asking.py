import shutil

import pytest

from collectors.config.parse import parse_config
from collectors.detect.files import folder_files
from collectors.detect.guess import guess_config
from collectors.errors import ConfigError
from tests.collectors.detect.conftest import CMAKE, architectures
from tests.support import tools
from tests.support.command import boundwatch, check

FORMS = tools.DATA / "builds"
# It configures in no time, since CMake has no compiler to test.
GPU_TARGET = "add_custom_target(k ALL COMMAND nvcc -cubin k.cu)\nif(NEVER_ON)\nfind_package(CUDA)\nendif()\n"


def tried(repo, script):
    repo.write({"CMakeLists.txt": f"{CMAKE}project(p NONE)\nset(NEVER_ON OFF)\n{script}"})
    return boundwatch("init", "--print", "--try", repo.path)


@pytest.mark.parametrize(
    ("script", "added"),
    [
        (
            'option(WITH_MKL "" ON)\nset(OMP INTEL CACHE STRING "")\n'
            'if(OMP STREQUAL "INTEL")\nmessage(FATAL_ERROR no)\nelseif(OMP STREQUAL "GNU")\nset(A 1)\nendif()\n'
            f"if(WITH_MKL)\nfind_package(Absent REQUIRED)\nendif()\n{GPU_TARGET}",
            "-DOMP=GNU -DWITH_MKL=OFF",
        ),
        (
            'option(P_ARCH_VOLTA70 "")\noption(P_ARCH_AMPERE80 "")\n'
            "if(NOT P_ARCH_VOLTA70 AND NOT P_ARCH_AMPERE80)\n"
            f'message(FATAL_ERROR "Pick an ARCH")\nendif()\n{GPU_TARGET}',
            "-DP_ARCH_AMPERE80=ON",
        ),
        (f'option(FAST "On GeForce")\nset(X ${{FAST}})\nif(X)\n{GPU_TARGET}endif()', "-DFAST=ON"),
    ],
)
def test_cmakes_answer_gives_the_options_to_try_next(repo, cmake, script, added):
    result = tried(repo, script)
    assert parse_config(result.stdout).builds[0].configure.endswith(added), result.stderr
    assert repo.git("status", "--porcelain", "--ignored") == "?? CMakeLists.txt"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"find_package(Absent REQUIRED)\n{GPU_TARGET}", "needs the package Absent"),
        (f"if(NEVER_ON)\n{GPU_TARGET}endif()", "none of the commands that it would run compiles GPU code"),
    ],
)
def test_what_no_option_mends_is_named(repo, cmake, script, cause):
    result = tried(repo, script)
    assert (result.returncode, cause in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("form", "built"),
    [
        ("exclusive-backends", ["sm_80"]),
        ("stale-arch-variable", ["sm_80", "sm_90"]),
        ("cargo-ptx-only", ["sm_80", "sm_90"]),
    ],
)
def test_a_project_is_built_for_the_architectures_that_its_config_names(cmake, tmp_path, form, built):
    tools.program("ninja", "Debian's ninja-build")
    folder = shutil.copytree(FORMS / form, tmp_path / form)
    assert architectures(check(folder, env={"CMAKE_GENERATOR": "Ninja"})) == built


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("language-in-variable", "-DTOY_ON_GEFORCE=ON"),
        ("setup-opt-in", 'TOY_KEEP_CUDA_PART = "TRUE"'),
        ("probe-with-fallback", 'architectures = ["sm_80", "sm_90"]'),
        ("findcuda-auto", 'architectures = ["sm_80", "sm_90"]'),
        ("own-arch-variable", 'architectures = ["sm_80", "sm_90"]'),
        ("one-option-per-arch", "-DToy_ENABLE_CUDA=ON"),
    ],
)
def test_the_config_of_a_project_that_hides_its_choices(form, words):
    assert words in guess_config(folder_files(FORMS / form)).text


@pytest.mark.parametrize("form", ["triton-only", "triton-with-setup"])
def test_triton_kernels_that_nothing_launches_ask_for_a_program(form):
    with pytest.raises(ConfigError, match=r"are Triton.*run = "):
        guess_config(folder_files(FORMS / form))
