"""A program's simulation as an H100 makes the launches that it makes on one."""

import importlib.util
import sys

import pytest

from tests.support import tools
from tests.support.command import check

pytestmark = pytest.mark.gpu

CUB = """
#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/sort.h>
int main() {
  const int count = 1 << 22;
  thrust::device_vector<int> keys(count), sorted(count), counts(257);
  thrust::device_vector<char> scratch(256 << 20);
  int *in = keys.data().get(), *out = sorted.data().get();
  size_t bytes = scratch.size();
  void* room = scratch.data().get();
  cub::DeviceScan::InclusiveSum(room, bytes, in, out, count);
  cub::DeviceReduce::Sum(room, bytes, in, out, count);
  cub::DeviceRadixSort::SortKeys(room, bytes, in, out, count);
  cub::DeviceHistogram::HistogramEven(room, bytes, in, counts.data().get(), 257, 0, 256, count);
  cub::DeviceSelect::Unique(room, bytes, in, out, counts.data().get(), count);
  thrust::sort(keys.begin(), keys.end(), [] __device__(int a, int b) { return a % 7 < b % 7; });
  return cudaDeviceSynchronize();
}
"""
EXTENSION = """
#include <ATen/cuda/CUDAContext.h>
#include <torch/library.h>
__global__ void scale(float* x, int count) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = 2;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) x[i] *= staged[0];
}
TORCH_LIBRARY(own, library) {
  library.def("scale", [](at::Tensor x) {
    const cudaDeviceProp* device = at::cuda::getCurrentDeviceProperties();
    const int threads = device->maxThreadsPerMultiProcessor / 4, bytes = device->sharedMemPerBlockOptin / 2;
    cudaFuncSetAttribute(scale, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    scale<<<device->multiProcessorCount, threads, bytes>>>(x.data_ptr<float>(), x.numel());
  });
}
"""
SETUP = """
from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="own", ext_modules=[CUDAExtension("own", ["own.cu"])], cmdclass={"build_ext": BuildExtension})
"""
SCRIPT = """
import glob, torch, triton, triton.language as tl
torch.ops.load_library(glob.glob("own.*.so")[0])

@triton.jit
def product(a, b, out, steps, T: tl.constexpr):
    at = tl.arange(0, T)[:, None] * T + tl.arange(0, T)[None, :]
    total = tl.zeros((T, T), tl.float32)
    for step in range(steps):
        total += tl.dot(tl.load(a + step * T * T + at), tl.load(b + step * T * T + at))
    tl.store(out + at, total)

x = torch.randn(1024, 1024, device="cuda")
torch.ops.own.scale(x)
y = torch.matmul(x, x)
product[(1,)](x.half(), x.half(), y, 8, 128, num_warps=8, num_stages=3)
print(y.sum().item())
"""


def shapes(result, source):
    assert not result["errors"], result["builds"][0]["log"]
    return {
        (it["key"], *launch["block"], *launch["grid"], launch["dynamic_shared"])
        for it in result["builds"][0]["standings"]
        for launch in it["launches"]
        if launch["source"] == source
    }


def compare(repo, command, run):
    tools.h100()
    build = f'command = "{command}"\nrun = "{run}"\ndevices = ["h100"]\ntimed_runs = 0\nsimulate = true'
    repo.write({"boundwatch.toml": f"[[build]]\n{build}"})
    traced, simulated = check(repo.path, "--in-place", gpu=True), check(repo.path, "--in-place")
    assert (
        traced["builds"][0]["simulations"] == [] and simulated["builds"][0]["simulations"][0]["faults"] == []
    )
    assert shapes(simulated, "simulation") == shapes(traced, "trace")
    return shapes(traced, "trace")


def test_cub_and_thrust(repo, nvcc):
    repo.write({"main.cu": CUB})
    assert len(compare(repo, "nvcc -arch=sm_90 --extended-lambda main.cu -o app", "./app")) > 12


def test_a_pytorch_script_with_an_extension_a_triton_kernel_and_a_matmul(repo, nvcc):
    if not importlib.util.find_spec("torch"):
        pytest.skip("needs PyTorch")
    repo.write({"own.cu": EXTENSION, "setup.py": SETUP, "main.py": SCRIPT})
    command = f"TORCH_CUDA_ARCH_LIST=9.0 {sys.executable} setup.py build_ext --inplace"
    assert {it[0] for it in compare(repo, command, f"{sys.executable} main.py")} == {"scale", "product"}


def test_a_node_with_a_gpu_traces_that_one_and_simulates_the_other(repo, nvcc):
    tools.h100()
    source = """
    __global__ void fill(int* p) { if (p) *p = 1; }
    int main() {
      cudaDeviceProp device;
      cudaGetDeviceProperties(&device, 0);
      fill<<<1, 51200 / device.multiProcessorCount>>>(nullptr);
    }
    """
    command = "nvcc -gencode arch=compute_75,code=sm_75 -gencode arch=compute_90,code=sm_90 main.cu -o app"
    build = f'command = "{command}"\nrun = "./app"\ndevices = ["h100", "t4"]\nsimulate = true'
    repo.write({"main.cu": source, "boundwatch.toml": f"[[build]]\n{build}"})
    result = check(repo.path, gpu=True)
    standings = {it["device"]: (it["block"], it["result"]) for it in result["builds"][0]["standings"]}
    assert standings == {"h100": (387, "launched"), "t4": (1280, "simulated to be refused")}
