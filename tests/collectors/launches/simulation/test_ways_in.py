"""However a program reaches CUDA or HIP, and however it launches, the stand-in answers and the launch is recorded."""

import pytest

from tests.collectors.launches.simulation.projects import (
    blocks,
    ended_well,
    findings,
    gaps,
    launches,
    simulated,
)
from tests.support import tools

EVERY_LAUNCH = """
#include <pthread.h>
#include <sys/wait.h>
KERNEL(chevrons) KERNEL(by_driver) KERNEL(extended) KERNEL(clustered) KERNEL(together) KERNEL(captured) KERNEL(as_node)
KERNEL(in_branch) KERNEL(in_threads) KERNEL(in_fork) KERNEL(in_child) KERNEL(never_replayed)
__constant__ int table[4];
int main(int count, char** words) {
  if (count > 1) return in_child<<<1, number(11)>>>(nullptr), cudaGetLastError();
  int* none = nullptr;
  void* arguments[] = {&none};
  cudaDeviceProp device;
  EXPECT(!cudaGetDeviceProperties(&device, 0) && device.multiProcessorCount == 132 && device.major == 9);
  EXPECT(device.sharedMemPerBlockOptin == 232448 && device.maxBlocksPerMultiProcessor == 32);
  int in[4] = {1, 2, 3, 4}, out[4];
  EXPECT(!cudaMemcpyToSymbol(table, in, sizeof in) && !cudaMemcpyFromSymbol(out, table, sizeof in) && out[3] == 4);
  chevrons<<<1, number(1)>>>(nullptr);
  CUfunction function;
  EXPECT(!cudaGetFuncBySymbol(&function, (void*)by_driver));
  EXPECT(!cuLaunchKernel(function, 1, 1, 1, number(2), 1, 1, 0, nullptr, arguments, nullptr));
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t config = {4, number(3)};
  EXPECT(!cudaLaunchKernelEx(&config, extended, none));
  config = {4, number(4), 0, nullptr, &cluster, 1};
  EXPECT(!cudaLaunchKernelEx(&config, clustered, none));
  EXPECT(!cudaLaunchCooperativeKernel((void*)together, 132, number(5), arguments));

  cudaStream_t stream;
  cudaGraph_t graph, unused;
  cudaGraphExec_t ready;
  cudaGraphNode_t node;
  cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  captured<<<1, number(6), 0, stream>>>(nullptr);
  EXPECT(!cudaStreamEndCapture(stream, &graph));
  cudaKernelNodeParams parameters = {(void*)as_node, 1, number(7), 0, arguments};
  EXPECT(!cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
  cudaGraphNodeParams branch = {cudaGraphNodeTypeConditional};
  EXPECT(!cudaGraphConditionalHandleCreate(&branch.conditional.handle, graph));
  branch.conditional.size = 1;
#if CUDART_VERSION < 13000
  EXPECT(!cudaGraphAddNode(&node, graph, nullptr, 0, &branch));
#else
  EXPECT(!cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &branch));
#endif
  parameters = {(void*)in_branch, 1, number(8), 0, arguments};
  EXPECT(!cudaGraphAddKernelNode(&node, branch.conditional.phGraph_out[0], nullptr, 0, &parameters));
  EXPECT(!cudaGraphInstantiate(&ready, graph) && !cudaGraphLaunch(ready, stream) && !cudaGraphLaunch(ready, stream));
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  never_replayed<<<1, number(12), 0, stream>>>(nullptr);
  cudaStreamEndCapture(stream, &unused);

  static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
  static int calls;
  pthread_mutex_lock(&held);
  cudaLaunchHostFunc(stream, [](void*) { pthread_mutex_lock(&held), ++calls; }, nullptr);
  pthread_mutex_unlock(&held);
  EXPECT(!cudaStreamSynchronize(stream) && calls == 1);

  pthread_t threads[4];
  auto work = [](void*) -> void* {
    for (int n = 0; n < 500; ++n) in_threads<<<1, number(9)>>>(nullptr);
    return nullptr;
  };
  for (auto& it : threads) pthread_create(&it, nullptr, work, nullptr);
  for (auto& it : threads) pthread_join(it, nullptr);
  if (!fork()) in_fork<<<1, number(10)>>>(nullptr), _exit(0);
  if (!fork()) execl(words[0], words[0], "child", nullptr);
  while (wait(nullptr) > 0) {}
  return cudaGetLastError();
}
"""
NAMES = (
    "chevrons by_driver extended clustered together captured as_node in_branch in_threads in_fork in_child"
)
BLOCKS = {name: [number] for number, name in enumerate(NAMES.split(), 1)}
THREE_LINKS = (
    "nvcc {flags} -c main.cu && nvcc main.o -o static -lcuda && nvcc main.o -o shared -cudart shared -lcuda && "
    "nvcc main.o -o stripped -Xlinker -s,--gc-sections -lcuda"
)


@pytest.mark.parametrize(
    ("toolkit", "flags"),
    [
        (13, "-arch=sm_90"),
        (12, "-arch=sm_90 -default-stream per-thread"),
        (13, "-arch=compute_80 -code=compute_80"),
    ],
)
def test_every_way_to_launch_is_counted_with_a_static_shared_or_stripped_runtime(repo, nvcc, toolkit, flags):
    command = THREE_LINKS.format(flags=flags)
    if toolkit == 12:
        command = command.replace("nvcc", f"{tools.cuda12()}/nvcc")
        command = command.replace(
            "-cudart shared", f"-cudart shared -Xlinker -rpath={tools.cuda12().parent}/lib"
        )
    result = simulated(repo, EVERY_LAUNCH, command, "./static && ./shared && ./stripped")
    assert ended_well(result) and blocks(result) == BLOCKS
    counts = {key: sum(it["count"] for it in own) for key, own in launches(result).items()}
    assert (counts["chevrons"], counts["captured"], counts["in_threads"]) == (3, 6, 6000)
    assert (
        launches(result)["clustered"][0]["cluster"] == [2, 1, 1]
        and launches(result)["together"][0]["cooperative"]
    )


def test_each_device_answers_for_itself_and_cub_chooses_by_the_answer(repo, nvcc):
    source = """
    #include <cub/device/device_scan.cuh>
    KERNEL(by_occupancy)
    namespace Kokkos { __global__ void query_cuda_kernel_arch(int* arch) { *arch = 1; } }
    int main() {
      int *asked, arch;
      cudaMalloc(&asked, sizeof arch);
      Kokkos::query_cuda_kernel_arch<<<1, 1>>>(asked);
      EXPECT(!cudaMemcpy(&arch, asked, sizeof arch, cudaMemcpyDefault) && (arch == 800 || arch == 900));
      int grid, block;
      EXPECT(!cudaOccupancyMaxPotentialBlockSize(&grid, &block, by_occupancy));
      by_occupancy<<<grid, block>>>(nullptr);
      size_t bytes = 0;
      int *scratch, *values;
      cudaMalloc(&values, 1 << 24);
      cub::DeviceScan::InclusiveSum(nullptr, bytes, values, values, 1 << 22);
      cudaMalloc(&scratch, bytes);
      return cub::DeviceScan::InclusiveSum(scratch, bytes, values, values, 1 << 22);
    }
    """
    command = "nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 main.cu -o app"
    result = simulated(repo, source, command, devices=["h100", "a100", "RTX 4090"])
    assert ended_well(result)
    shapes = {it: launches(result, it)["by_occupancy"][0] for it in ("h100", "rtx-4090")}
    assert [(it["grid"][0], it["block"][0]) for it in shapes.values()] == [(264, 1024), (256, 768)]
    scans = {
        it: next(v for k, v in blocks(result, it).items() if "DeviceScanKernel" in k)
        for it in ("h100", "a100", "rtx-4090")
    }
    # The RTX 4090 loads the A100's code, and so takes its tuning.
    assert scans["a100"] == scans["rtx-4090"] != scans["h100"]


def test_ptx_is_compiled_and_linked_as_a_driver_would(repo, nvcc):
    repo.write(
        {
            "kernels.cu": 'extern "C" __global__ void __launch_bounds__(128) loaded(int* p) { *p = 1; }\n'
            'extern "C" __global__ void linked(int* p) { *p = 2; }\n__device__ int table[10];'
        }
    )
    source = """
    int main() {
      static char ptx[1 << 16];
      fread(ptx, 1, sizeof ptx - 1, fopen("kernels.text", "r"));
      CUmodule module; CUfunction function; CUlinkState link; CUdeviceptr table; void* image; size_t size;
      EXPECT(!cuInit(0) && !cuModuleLoadData(&module, ptx) && !cuModuleGetFunction(&function, module, "loaded"));
      EXPECT(!cuModuleGetGlobal(&table, &size, module, "table") && size == 40);
      EXPECT(cuLaunchKernel(function, 1, 1, 1, 256, 1, 1, 0, 0, 0, 0) == CUDA_ERROR_INVALID_VALUE);
      EXPECT(cuModuleGetFunction(&function, module, "absent") == CUDA_ERROR_NOT_FOUND);
      EXPECT(!cuLinkCreate(0, 0, 0, &link));
      EXPECT(!cuLinkAddData(link, CU_JIT_INPUT_PTX, ptx, strlen(ptx) + 1, "", 0, 0, 0));
      EXPECT(!cuLinkComplete(link, &image, &size) && !cuModuleLoadData(&module, image));
      EXPECT(!cuModuleGetFunction(&function, module, "linked"));
      EXPECT(!cuLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, 0, 0, 0));
    }
    """
    command = "nvcc -ptx kernels.cu && gzip kernels.ptx && nvcc main.cu -o app -lcuda"
    result = simulated(repo, source, command, "gunzip -c kernels.ptx.gz > kernels.text && ./app")
    assert ended_well(result) and blocks(result) == {"loaded": [256], "linked": [64]}
    assert findings(result) == {"loaded": ("launch-bound", "fail")}


def test_hip_host_code_runs_as_each_amd_device(repo, hipcc):
    source = r"""
    #include <hip/hip_runtime.h>
    #include <hip/hiprtc.h>
    #include <vector>
    __global__ void __launch_bounds__(256) by_waves(int* p) { *p = 1; }
    int main() {
      hipDeviceProp_t device;
      int wave = 0;
      if (hipGetDeviceProperties(&device, 0) || hipDeviceGetAttribute(&wave, hipDeviceAttributeWarpSize, 0)) return 2;
      hiprtcProgram program;
      hiprtcCreateProgram(&program, "extern \"C\" __global__ void made(int* p) { *p = 2; }", "made.hip", 0, 0, 0);
      size_t size;
      if (hiprtcCompileProgram(program, 0, nullptr) || hiprtcGetCodeSize(program, &size)) return 3;
      std::vector<char> code(size);
      hiprtcGetCode(program, code.data());
      hipModule_t module;
      hipFunction_t made;
      if (hipModuleLoadData(&module, code.data()) || hipModuleGetFunction(&made, module, "made")) return 4;
      if (hipModuleLaunchKernel(made, 1, 1, 1, device.multiProcessorCount, 1, 1, 0, 0, 0, 0)) return 5;
      by_waves<<<1, 8 * wave>>>(nullptr);
      return (hipGetLastError() == hipSuccess) != (device.warpSize == 32);
    }
    """
    repo.write({"main.hip": source})
    command = "HIP_PLATFORM=amd hipcc -O2 --offload-arch=gfx90a --offload-arch=gfx1030 main.hip -o app"
    result = simulated(repo, command=command, devices=["mi210", "rx-6800"])
    assert ended_well(result)
    assert blocks(result, "mi210") == {"by_waves": [512], "made": [104]}
    assert blocks(result, "rx-6800") == {"by_waves": [256], "made": [30]}
    assert [(it["rule"], it["device"]) for it in result["findings"] if it["severity"] == "fail"] == [
        ("launch-bound", "mi210")
    ]


def test_a_replaced_library_gives_handles_and_sizes_and_is_named(repo, nvcc):
    header = """
    typedef struct Context* cusparseHandle_t;
    extern "C" int cusparseCreate(cusparseHandle_t* handle);
    extern "C" int cusparseSum_bufferSize(cusparseHandle_t handle, double alpha, int a, int b, int c, int d, int e,
                                          const int* sizes, /* out */ size_t* bufferSize);
    extern "C" const char* cusparseGetErrorString(int status);
    extern "C" int cusparseNonzeros(cusparseHandle_t handle, int* found);
    """
    library = """
    #include <cstdlib>
    __attribute__((constructor)) void start() { abort(); }
    extern "C" int cusparseCreate() { abort(); }
    extern "C" int cusparseNonzeros() { abort(); }
    extern "C" int cusparseSum_bufferSize() { abort(); }
    extern "C" const char* cusparseGetErrorString(int) { return "its own"; }
    """
    repo.write({"include/cusparse.h": header, "lib/library.cpp": library})
    source = """
    #include "include/cusparse.h"
    KERNEL(before) KERNEL(after)
    int main() {
      cusparseHandle_t handle = nullptr;
      size_t size = -1;
      const int sizes = 7;
      EXPECT(!cusparseCreate(&handle) && handle && !strcmp(cusparseGetErrorString(0), "its own"));
      EXPECT(!cusparseSum_bufferSize(handle, 1, 2, 3, 4, 5, 6, &sizes, &size) && size == 256 && sizes == 7);
      int* on_device;
      cudaMalloc(&on_device, sizeof(int));
      cusparseNonzeros(handle, on_device);
      before<<<1, number(2048)>>>(nullptr);
      int found = 2048;
      cusparseNonzeros(handle, &found);
      after<<<1, found>>>(nullptr);
    }
    """
    command = (
        "g++ -shared -fPIC lib/library.cpp -o lib/libcusparse.so.12 && "
        "nvcc -arch=sm_90 main.cu -o app -Llib -l:libcusparse.so.12 -Xlinker -rpath=$PWD/lib"
    )
    result = simulated(repo, source, command)
    assert ended_well(result) and not gaps(result)
    assert findings(result) == {"before": ("block-shape", "fail"), "after": ("block-shape", "warn")}
    assert any("cuSPARSE did nothing" in it and "not seen" in it for it in result["builds"][0]["notes"])
