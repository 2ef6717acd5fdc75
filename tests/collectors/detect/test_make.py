import pytest

from tests.collectors.detect.conftest import HIP_KERNEL, KERNEL, architectures, checked, flags, guessed


@pytest.mark.parametrize(
    ("makefile", "built"),
    [
        ("cpu:\n\ttrue\nk.o: k.cu\n\tnvcc -arch=native -c k.cu\n", ["sm_80", "sm_90"]),
        ("GPU=0\nifeq ($(GPU), 1)\nk.cubin:\n\t@nvcc -cubin k.cu\nendif\n", ["sm_90"]),
        ("SM := $(shell nvidia-smi)\nk.o:\n\tnvcc -arch=sm_$(SM) -c k.cu\n", ["sm_80", "sm_90"]),
    ],
)
def test_a_makefile_builds_for_explicit_architectures(repo, nvcc, makefile, built):
    result = checked(repo, {"Makefile": makefile, "k.cu": KERNEL})
    assert (architectures(result), flags(result)) == (built, [])


def test_a_hip_makefile_does_not_ask_the_node(repo, hipcc):
    result = checked(
        repo,
        {"gpu code/Makefile": "k.o:\n\thipcc --offload-arch=native -c k.hip\n", "gpu code/k.hip": HIP_KERNEL},
    )
    assert (architectures(result), flags(result)) == (["gfx90a"], [])


def test_a_list_of_architectures_in_an_included_file_is_kept():
    rules = "SMS ?= 80 86\n$(foreach sm,$(SMS),$(eval F += -gencode arch=compute_$(sm),code=sm_$(sm)))"
    build = guessed({"Makefile": "include gpu.mk\nk:\n\t$(NVCC) $(F) k.cu", "gpu.mk": rules})
    assert build.architectures == ("sm_80", "sm_86")
