import json
import subprocess

import pytest

from collectors.config.parse import parse_config
from collectors.portable.limits import limits_of
from collectors.rules.assess import assess
from tests.collectors.advice.projects import HUNGRY, config
from tests.support import tools
from tests.support.command import boundwatch
from tests.support.figures import amd_kernel, config_text, kernel, report

KERNELS = (
    HUNGRY
    + """
extern "C" __global__ void hungry(double* x) { work(x, x[0]); }
template <char C> __global__ void __launch_bounds__(128) tiled(double* x) {
  __shared__ double tile[128];
  tile[threadIdx.x] = C;
  __syncthreads();
  *x = tile[int(*x)];
}
template __global__ void tiled<'?'>(double*);
"""
)
USER = """
#include <cstdio>
#include "limits.h"
constexpr const boundwatch::Limits& tiled = *boundwatch::find("tiled<(char)63>", "sm_86");
static_assert(tiled.allows(128, 48 * 1024 - 1024) && !tiled.allows(129) && !tiled.allows(0), "the bound");
static_assert(!tiled.allows(128, 48 * 1024) && tiled.allows({8, 16, 1}, 100352, true), "the opt-in");
static_assert(!tiled.allows(128, 100353, true) && !tiled.allows({1, 1, 128}), "the device");
static_assert(!boundwatch::find("hungry", "gfx90a"), "no such device");
int main() { std::printf("%u", boundwatch::find("hungry", "h100")->max_block); }
"""


def test_a_program_compiles_against_the_header_and_reads_what_the_json_says(repo, nvcc, tmp_path):
    command = "nvcc -gencode arch=compute_86,code=sm_86 -gencode arch=compute_90,code=sm_90 -fatbin main.cu"
    repo.commit({"main.cu": KERNELS, "boundwatch.toml": config(command, ["h100", "sm_86"])})

    result = boundwatch("export", repo.path, "--header", tmp_path / "limits.h")

    limits = {(it["kernel"], it["device"]): it for it in json.loads(result.stdout)["limits"]}
    strict = ("g++", "-std=c++14", "-Wall", "-Wextra", "-pedantic", "-Werror")
    program = tools.compiled(tmp_path, USER, "user", *strict, name="user.cpp")
    assert len(limits) == 4
    assert 512 <= int(tools.run(program)) == limits["hungry", "h100"]["max_block"] < 1024


def test_the_limit_suits_every_copy_of_a_kernel():
    copies = [kernel(registers=it, module=it, needs_cluster=True, source="k.cuh", line=1) for it in (32, 128)]
    deep, amd = kernel("deep", stack_bytes=400_000, module=1), amd_kernel("amd", shared_bytes=1000, module=2)
    parsed = parse_config(config_text(devices=("h100", "gfx90a")))

    limits = {it.kernel: it for it in limits_of([assess(report(*copies, deep, amd), parsed)])}

    assert (limits["k"].max_block, limits["deep"].max_block) == (512, 0)
    assert limits["amd"].max_dynamic_shared == limits["amd"].max_dynamic_shared_opt_in == 64536


def test_a_file_without_kernels_is_an_error_and_no_empty_table(tmp_path):
    (tmp_path / "empty.so").write_text("")

    result = boundwatch("export", tmp_path / "empty.so", "--header", tmp_path / "limits.h")

    assert (result.returncode, json.loads(result.stdout)["status"]) == (2, "error")
    assert not (tmp_path / "limits.h").exists()


TUNER = """
#include "main.cu"
#include "limits.h"
bool launches(unsigned threads, unsigned bytes) {
  double* x;
  cudaMalloc(&x, 1 << 20);
  cudaMemset(x, 0, 1 << 20);
  hungry<<<1, threads, bytes>>>(x);
  return !cudaGetLastError() && !cudaDeviceSynchronize();
}
int main() {
  const auto& it = *boundwatch::find("hungry", "h100");
  if (!launches(it.max_block, it.max_dynamic_shared)) return 1;
  if (launches(it.max_block + 1, 0) || launches(32, it.max_dynamic_shared + 1)) return 2;
  const auto attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
  if (cudaFuncSetAttribute(hungry, attribute, it.max_dynamic_shared_opt_in)) return 3;
  if (!launches(it.max_block, it.max_dynamic_shared_opt_in)) return 4;
  return cudaFuncSetAttribute(hungry, attribute, it.max_dynamic_shared_opt_in + 1) ? 0 : 5;
}
"""


@pytest.mark.gpu
def test_the_gpu_takes_each_limit_and_refuses_one_more(repo, nvcc):
    tools.h100()
    repo.commit({"main.cu": KERNELS, "boundwatch.toml": config()})
    boundwatch("export", repo.path, "--header", repo.path / "limits.h")

    program = tools.compiled(repo.path, TUNER, "tuner", nvcc, "-arch=sm_90", name="tuner.cu")

    assert subprocess.run([program]).returncode == 0
