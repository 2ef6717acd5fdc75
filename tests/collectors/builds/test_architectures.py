import pytest

from collectors.builds.compilers.command import with_architectures
from tests.collectors.builds.test_builds import checked
from tests.support.command import rules

BOTH = "-gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90"


@pytest.mark.parametrize(
    ("kind", "own", "given"),
    [
        (
            "nvcc",
            "-gencode arch=compute_35,code=sm_35 -arch=native -c k.cu",
            f"-c k.cu {BOTH} -gencode=arch=compute_90,code=compute_90",
        ),
        (
            "nvcc",
            "-Xptxas -arch=sm_50 -cubin k.cu",
            "-Xptxas -arch=sm_50 -cubin k.cu -gencode=arch=compute_90,code=sm_90",
        ),
        ("nvcc", "--ptx k.cu --gpu-architecture sm_52", "--ptx k.cu -arch=compute_80"),
        ("nvcc", "-dlto -arch=sm_70 -dc k.cu", f"-dc k.cu {BOTH.replace('sm_', 'lto_')}"),
        ("nvcc", "-dlto -arch=sm_70 -dlink k.o", f"-dlto -dlink k.o {BOTH}"),
        ("nvcc", "--version", "--version"),
        ("clang++", "--offload-arch=native -x hip k.cpp", "-x hip k.cpp --offload-arch=gfx90a"),
        ("clang++", "-c host.cpp", "-c host.cpp"),
    ],
)
def test_a_commands_own_architectures_give_way(kind, own, given):
    assert with_architectures(kind, own.split(), ["sm_90", "sm_80", "gfx90a"]) == given.split()


def test_a_file_that_needs_its_own_architecture_keeps_it_and_is_named(repo, nvcc):
    files = {"new.cu": "__global__ void __cluster_dims__(2) clustered() {}"}
    command = f"{nvcc} -arch=sm_35 -ccbin /opt/none/g++-6 -cubin k.cu && nvcc -arch=sm_90 -cubin new.cu"
    result = checked(repo, f'command = "{command}"\narchitectures = ["sm_80"]', files)
    assert sorted((it["name"], it["arch"]) for it in result["kernels"]) == [
        ("clustered", "sm_90"),
        ("k", "sm_80"),
    ]
    notes = " ".join(result["builds"][0]["notes"])
    assert "kept the project's own architectures: new.cu" in notes and "/opt/none/g++-6" in notes


def test_a_project_that_ignores_the_configs_architectures_is_blamed_before_the_toolkit(repo, nvcc):
    build = 'command = "make CUDA_ARCH=90"'
    result = checked(repo, build, {"Makefile": "k:\n\tnvcc -arch=sm_80 -cubin k.cu"})
    assert "asks for sm_90, but the build made code for sm_80" in result["builds"][0]["notes"][0]
    (error,) = checked(repo, build, {"Makefile": "k:\n\tnvcc -arch=sm_35 -cubin k.cu"})["errors"]
    assert error.startswith("The config asks for sm_90, but the project passes sm_35")
    assert 'architectures = ["sm_90"]' in error and "too new" not in error


def test_a_build_that_fails_at_its_link_is_judged_as_far_as_it_got_and_is_no_pass(repo, nvcc):
    source = "__global__ void __launch_bounds__(64) k(int* p) { *p = 1; }\nint main() { k<<<1, 64>>>(0); }"
    build = 'command = "nvcc -arch=sm_90 -c k.cu && g++ k.o -lnone"\nartifacts = ["a.out"]\ndevices = ["h100", "a100"]'
    result = checked(repo, build, {"k.cu": source})
    assert (result["status"], result["builds"][0]["partial"], len(result["kernels"])) == ("error", True, 1)
    assert (rules(result), "libnone" in result["errors"][0]) == ([], True)
    wide = checked(repo, build, {"k.cu": source.replace("1, 64", "1, 128")})
    assert (wide["status"], [finding["severity"] for finding in wide["findings"]]) == ("error", ["warn"])
    result = checked(repo, f'{build}\n[[launch]]\nkernel = "k"\nblock = 128', {"k.cu": source})
    assert (result["status"], rules(result)) == ("fail", ["launch-bound"])
