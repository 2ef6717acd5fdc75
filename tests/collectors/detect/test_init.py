import pytest

from collectors.config.parse import parse_config
from collectors.detect.files import Files, commit_files, folder_files
from collectors.detect.guess import guess_config
from tests.collectors.detect.conftest import KERNEL
from tests.support.command import boundwatch, check

MAKEFILE = "X := $(shell touch ran)\nk.cubin:\n\tnvcc -cubin {}\n"


def test_init_runs_nothing_and_overwrites_only_when_forced(repo):
    repo.write({"Makefile": MAKEFILE.format("k.cu")})
    config = repo.path / "boundwatch.toml"
    printed = boundwatch("init", "--print", cwd=repo.path).stdout
    assert not config.exists()
    config.write_text("mine")
    refused = boundwatch("init", repo.path)
    assert (refused.returncode, config.read_text()) == (2, "mine")
    assert "--force" in refused.stderr
    assert boundwatch("init", repo.path, "--force").returncode == 0
    assert config.read_text() == printed
    assert not (repo.path / "ran").exists()


def test_a_folder_and_its_commit_give_the_same_config(repo):
    sha = repo.commit({"a b/k.cu": '#include "n.h"', "inc/n.h": "", ".gitignore": "old", "old/x.cu": ""})
    repo.git("clone", "--bare", ".", "../mirror")
    assert guess_config(commit_files(repo.path.parent / "mirror", sha)) == guess_config(
        folder_files(repo.path)
    )


def test_check_works_out_the_base_from_its_own_files_and_writes_nothing(repo, nvcc):
    base = repo.commit({"gpu/old.cu": KERNEL})
    repo.git("mv", "gpu/old.cu", "gpu/k.cu")
    repo.commit({"gpu/Makefile": MAKEFILE.format("k.cu")})
    result = check(repo.path / "gpu", "--base", base)
    notes = " ".join(result["builds"][0]["notes"])
    assert "the build was worked out (Make)" in notes
    assert "gave nothing to compare with" not in notes
    assert repo.git("status", "--porcelain", "--ignored") == ""


CUDA_PROJECT = "cmake_minimum_required(VERSION 3.24)\nproject(p CUDA)\nadd_executable(app k.cu)\n"
TESTS = "enable_testing()\nadd_test(NAME t COMMAND app)\n"


@pytest.mark.parametrize(
    ("files", "run"),
    [
        ({"CMakeLists.txt": CUDA_PROJECT + TESTS}, "ctest --test-dir boundwatch-build"),
        (
            {"CMakeLists.txt": f'{CUDA_PROJECT}option(TESTS "" ON)\nif(TESTS)\n{TESTS}endif()'},
            "ctest --test-dir boundwatch-build",
        ),
        ({"CMakeLists.txt": f'{CUDA_PROJECT}option(TESTS "" OFF)\nif(TESTS)\n{TESTS}endif()'}, None),
        ({"CMakeLists.txt": CUDA_PROJECT}, None),
        (
            {"Makefile": "app: k.cu\n\tnvcc -arch=sm_90 k.cu -o app\ncheck: app\n\t./app\n"},
            "make check",
        ),
        ({"Makefile": "app: k.cu\n\tnvcc -arch=sm_90 k.cu -o app\nrun: app\n\t./app\n"}, None),
        ({"setup.py": "CUDAExtension('k', ['k.cu'])", "tests/test_k.py": ""}, "python3 -m pytest"),
        ({"setup.py": "CUDAExtension('k', ['k.cu'])"}, None),
        ({"Makefile": "test: k.cu\n\tnvcc -arch=sm_90 k.cu -o $@\n"}, None),
    ],
)
def test_a_projects_tests_are_simulated_within_a_stated_time(files, run):
    files = {"k.cu": "__global__ void k() {}", **files}
    (build,) = parse_config(guess_config(Files(files, lambda path: files[path].encode())).text).builds
    assert (build.run, build.simulate) == (run, bool(run))
    assert not run or build.simulation_seconds == 300
