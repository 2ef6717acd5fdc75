"""Findings whose way out is not simply a bound of the block's size."""

import json

import pytest

from collectors.errors import BoundwatchError
from tests.collectors.advice.projects import HUNGRY, advice_for, apply, config, device_code_only, patched
from tests.support import tools
from tests.support.command import boundwatch, check

LINKED = config(
    "nvcc -arch=sm_90 -rdc=true filter.cu main.cu -o app",
    rest='run = "./app"\n[[launch]]\nkernel = "push"\nblock = [1024]',
)
CUBIN = "nvcc -arch=sm_90 -cubin main.cu"
CALLER = """
#include <cstdio>
extern __device__ double smooth_field(const double* samples, int passes);
__global__ void push(double* x) { x[2048 + threadIdx.x] = smooth_field(x + threadIdx.x, 1); }
int main() {
  double* x;
  if (cudaMallocManaged(&x, 4096 * sizeof *x)) return 1;
  for (int i = 0; i < 2048; i++) x[i] = i;
  push<<<1, 1024>>>(x);
  if (cudaGetLastError() || cudaDeviceSynchronize()) return 1;
  for (int i = 0; i < 1024; i++) if (x[2048 + i] < i + 19 || x[2048 + i] > i + 21) return 1;
}
"""


def _separate_callee(repo):
    callee = (tools.DATA / "cases/link-regcount/bad/filter.cu").read_text()
    repo.commit({"filter.cu": callee, "main.cu": CALLER, "boundwatch.toml": LINKED})


def test_a_bound_that_only_moves_the_failure_to_the_link_is_no_way_out(repo, nvcc):
    _separate_callee(repo)
    device_code_only(repo.path)

    (advice,) = advice_for(repo.path)

    by_kind = {it.kind: it for it in advice.options}
    assert all("smooth_field needs 174" in it.fault for it in advice.options if it.kind == "bound")
    assert advice.best.text == "__launch_bounds__(1024) and __local_maxnreg__(64) on smooth_field"
    assert (by_kind["build-flag"].fault, by_kind["build-flag"].figures[0].registers) == (None, 64)
    assert by_kind["block"].text == "a block of at most 256 threads"
    apply(repo.path, advice.patch)
    assert check(repo.path)["status"] == "pass"


def test_a_library_kernel_that_does_not_link_is_helped_through_its_callee(repo, nvcc, tmp_path):
    _separate_callee(repo)
    library = CALLER.partition("int main")[0].replace("void push", "void __launch_bounds__(1024) push")
    (tmp_path / "library.cuh").write_text(library)
    repo.commit({"main.cu": f'#include "{tmp_path}/library.cuh"\n'})
    device_code_only(repo.path)

    (advice,) = advice_for(repo.path)

    assert advice.rule == "link-registers"
    assert [(it.kind, it.fault) for it in advice.options] == [("callee-cap", None), ("build-flag", None)]
    assert "+__device__ __local_maxnreg__(64) double smooth_field(" in advice.patch


@pytest.mark.gpu
def test_a_capped_callee_gives_the_right_results(repo, nvcc):
    tools.h100()
    _separate_callee(repo)

    apply(repo.path, advice_for(repo.path, use_gpu=True)[0].patch)

    assert check(repo.path, gpu=True)["findings"] == []


SHARED = """
template <class T> __global__ void scores(T* x) { extern __shared__ char bytes[]; x[0] = bytes[threadIdx.x]; }
__global__ void huge(float* x) { extern __shared__ char bytes[]; x[0] = bytes[threadIdx.x]; }
void launch(float* x) {
  const int size = 64 * 1024;
  scores<<<1, 256,
           size>>>(x);
  huge<<<1, 256, 200000>>>(x);
}
int main() { launch(nullptr); }
"""
DECLARED = '[[launch]]\nkernel = "scores*"\nblock = [256]\ndynamic_shared = 65536\nopt_in = false\n'


def test_shared_memory_gets_the_opt_in_call_or_the_size_that_fits(repo, nvcc):
    repo.commit(
        {"main.cu": SHARED, "boundwatch.toml": config("nvcc -arch=sm_86 -c main.cu", ["sm_86"], DECLARED)}
    )

    advice = {it.kernel: it for it in advice_for(repo.path)}

    assert advice["huge"].best.text == "at most 101,376 bytes of dynamic shared memory, with the opt-in"
    assert advice["huge"].patch is None
    patch = advice["scores<float>"].patch
    assert (
        "+  cudaFuncSetAttribute(scores<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, size);" in patch
    )
    apply(repo.path, patch)
    assert [it["kernel"] for it in check(repo.path)["findings"]] == ["huge"]


def test_a_wide_bound_is_narrowed_only_where_every_launch_is_known(repo, nvcc):
    kernels = "".join(
        f"__global__ void __launch_bounds__(1024) {name}(double* x) {{ work(x, x[0]); }}\n"
        for name in ("known", "unknown")
    )
    launch = (
        "void go(double* x, int n) { known<<<1, 256>>>(x); unknown<<<1, 256>>>(x); unknown<<<1, n>>>(x); }"
    )
    repo.commit({"main.cu": HUNGRY + kernels + launch, "boundwatch.toml": config()})

    result = boundwatch("tune", "--wide-bounds", repo.path, "--json")

    (advice,) = json.loads(result.stdout)["advice"]
    assert advice["kernel"] == "known"
    assert advice["summary"].startswith(
        "Its bound of 1024 is wider than any known launch, so use __launch_bounds__(256"
    )
    assert "no spills" in advice["summary"]


def test_a_change_that_lowers_the_largest_block_is_advised_against_its_base(repo, nvcc):
    kernel = "__global__ void k(TYPE* x) { work(x, x[0]); }"
    base = repo.commit(
        {"main.cu": HUNGRY + kernel.replace("TYPE", "float"), "boundwatch.toml": config(CUBIN)}
    )
    repo.commit({"main.cu": HUNGRY + kernel.replace("TYPE", "double")})

    assert patched(repo.path, "--base", base)[0] == 0

    assert "max-block-fell" not in [it["rule"] for it in check(repo.path, "--base", base)["findings"]]


def test_a_patch_that_breaks_another_build_is_withheld(repo, nvcc):
    source = (
        "__global__ void __launch_bounds__(64) k(float* x) { x[0] = 1; }\nvoid go() { k<<<1, 128>>>(0); }\n"
    )
    other = (
        '[[build]]\nname = "strict"\ncommand = "grep -q __.64. main.cu && nvcc -arch=sm_90 -cubin other.cu"\n'
    )
    files = {"main.cu": source, "other.cu": "__global__ void o(int* x) { *x = 1; }"}
    repo.commit(files | {"boundwatch.toml": config(rest='name = "plain"\n' + other)})

    status, errors = patched(repo.path)

    assert (status, repo.git("status", "--porcelain")) == (1, "")
    assert "The rebuild did not bear the change out. It does not build." in errors


def test_what_cannot_be_advised_on_is_an_error(repo, tmp_path):
    repo.commit({"boundwatch.toml": config("echo 'x.cu(1): error: oops' && false")})

    with pytest.raises(BoundwatchError, match="error: oops"):
        advice_for(repo.path)
    result = boundwatch("advise", repo.path, "--build", "defualt", "--json")
    assert (result.returncode, json.loads(result.stdout)["status"]) == (2, "error")
    assert 'Did you mean "default"' in result.stderr
    assert "is not a folder" in boundwatch("advise", tmp_path / "absent").stderr
