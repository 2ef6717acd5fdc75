"""Which simulated refusals fail, which only warn, and what becomes of a program that goes wrong."""

import subprocess

from tests.collectors.launches.simulation.projects import blocks, ended_well, findings, gaps, simulated
from tests.support.command import boundwatch, check

READS = """
int* on_device(int value) {
  int* address;
  cudaMalloc(&address, sizeof value);
  cudaMemcpy(address, &value, sizeof value, cudaMemcpyHostToDevice);
  return address;
}
int read_back(int* address) {
  int value;
  cudaMemcpy(&value, address, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}
KERNEL(count)
int computed(int before = 0) { int* result = on_device(before); count<<<1, 1>>>(result); return read_back(result); }
"""


def test_a_refusal_warns_only_where_it_follows_from_results_that_were_never_computed(repo, nvcc):
    source = """
    #include <sys/wait.h>
    KERNEL(empty_at_once) KERNEL(round_trip) KERNEL(empty) KERNEL(remaining) KERNEL(rounded) KERNEL(least)
    KERNEL(fallback) KERNEL(managed) KERNEL(unrelated) KERNEL(by_float) KERNEL(after_replay)
    int main() {
      empty_at_once<<<number(0), 32>>>(nullptr);
      if (!fork()) {
        cudaStream_t stream; cudaGraph_t graph; cudaGraphExec_t ready;
        int *result = on_device(0), size;
        cudaStreamCreate(&stream);
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        count<<<1, 1, 0, stream>>>(result);
        cudaMemcpyAsync(&size, result, sizeof size, cudaMemcpyDeviceToHost, stream);
        cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&ready, graph), cudaGraphLaunch(ready, stream);
        after_replay<<<size, 32>>>(nullptr);
        _exit(0);
      }
      wait(nullptr);
      round_trip<<<1, read_back(on_device(2048))>>>(nullptr);
      empty<<<computed() / 256, 256>>>(nullptr);
      remaining<<<1, 4096 - computed()>>>(nullptr);
      rounded<<<dim3(1, (100000000 - computed()) / 1024), 32>>>(nullptr);
      least<<<1, computed(5000)>>>(nullptr);
      if (!computed()) fallback<<<1, number(2048)>>>(nullptr);
      int* shared;
      cudaMallocManaged(&shared, 5000 * sizeof(int));
      shared[4999] = 2000;
      count<<<1, 1>>>(shared);
      cudaDeviceSynchronize();
      managed<<<1, shared[4999]>>>(nullptr);
      union { int bits; float value; } width = {computed()};
      by_float<<<1, width.value < 0.5 ? number(2048) : 32>>>(nullptr);
      unrelated<<<1, number(1025)>>>(nullptr);
    }
    """
    result = simulated(repo, READS + source)
    severities = {kernel: severity for kernel, (_, severity) in findings(result).items()}
    assert {it for it in severities if severities[it] == "fail"} == {
        "empty_at_once",
        "round_trip",
        "unrelated",
    }
    doubted = [it for it in result["findings"] if it["severity"] == "warn" and it["evidence"] == "simulated"]
    assert {it["kernel"] for it in doubted} == {
        "empty",
        "remaining",
        "rounded",
        "least",
        "fallback",
        "managed",
        "by_float",
        "after_replay",
    }
    assert all("results that no kernel computed" in it["message"] for it in doubted)


def test_a_refused_opt_in_fails_unless_the_program_gets_round_it(repo, nvcc):
    source = """
    KERNEL(retried) KERNEL(passed_over) KERNEL(other) KERNEL(needed) KERNEL(lowered)
    __global__ void empty() {}
    template <class Kernel> int opt_in(Kernel kernel, int bytes) {
      return cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, number(bytes));
    }
    int main() {
      EXPECT(opt_in(retried, 100000) == cudaErrorInvalidValue && cudaGetLastError() && !cudaGetLastError());
      EXPECT(!opt_in(retried, 60000));
      retried<<<1, 32, number(60000)>>>(nullptr);
      if (opt_in(passed_over, 100000)) other<<<1, 32>>>(nullptr);
      opt_in(lowered, 1000);
      lowered<<<1, 32, number(2000)>>>(nullptr);
      empty<<<1, number(2048)>>>();
      if (opt_in(needed, 70000)) return puts("no room"), 1;
      needed<<<1, 32, number(70000)>>>(nullptr);
    }
    """
    result = simulated(repo, source, "nvcc -arch=sm_75 main.cu -o app", devices=["t4"])
    assert findings(result) == {
        "passed_over": ("shared-memory", "warn"),
        "needed": ("shared-memory", "fail"),
        "lowered": ("launch-failed", "fail"),
        "empty": ("block-shape", "fail"),
    }
    (note,) = (it for it in result["builds"][0]["notes"] if it.startswith("Simulated as t4"))
    assert "2 launches of 2 kernels, and then exited with status 1" in note and note.endswith("no room")


def test_a_program_that_loops_crashes_or_hangs_is_ended_and_keeps_its_launches(repo, nvcc):
    source = """
    KERNEL(before_loop) KERNEL(before_crash) KERNEL(before_hang)
    int main(int, char** words) {
      if (*words[1] == 'l') {
        before_loop<<<1, 1>>>(nullptr);
        for (int* done = on_device(0); !read_back(done);) count<<<1, 1>>>(done);
      }
      if (*words[1] == 'c') { before_crash<<<1, number(4096)>>>(nullptr); *(volatile int*)nullptr = 1; }
      cudaIpcMemHandle_t handle;
      EXPECT(cudaIpcGetMemHandle(&handle, on_device(0)) == cudaErrorNotSupported);
      EXPECT(cudaGetLastError() == cudaErrorNotSupported);
      before_hang<<<1, 3>>>(nullptr);
      pause();
    }
    """
    result = simulated(
        repo, READS + source, run="./app crash; ./app loop; ./app hang", rest="simulate_timeout = 12"
    )
    assert blocks(result) == {"before_loop": [1], "count": [1], "before_crash": [4096], "before_hang": [3]}
    assert findings(result) == {"before_crash": ("block-shape", "fail")}
    assert all(
        it in gaps(result)
        for it in ("kept reading results", "ended after 12 s", "app crashed (SIGSEGV)", "cudaIpcGetMemHandle")
    )


def test_a_run_that_launches_nothing_is_no_pass_and_no_gpu_alone_runs_nothing(repo, nvcc, tmp_path):
    run = f"echo $BOUNDWATCH_SIMULATED_DEVICE >> {tmp_path}/runs"
    command = "nvcc -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90 -c main.cu"
    result = simulated(repo, "KERNEL(unused)", command, run, devices=())
    assert result["status"] == "warn" and gaps(result).count("It launched no kernel") == 2
    config = repo.path / "boundwatch.toml"
    config.write_text(config.read_text().replace("simulate = true", ""))
    assert check(repo.path)["builds"][0]["simulations"] == []
    assert sorted((tmp_path / "runs").read_text().split()) == ["sm_80", "sm_90"]


def test_devices_are_simulated_side_by_side_and_their_memory_costs_nothing(repo, nvcc):
    source = """
    #include <sys/resource.h>
    KERNEL(work)
    int main() {
      const size_t size = size_t(30) << 30;
      char *first, *second, *third;
      EXPECT(!cudaMalloc(&first, size) && !cudaMalloc(&second, size));
      EXPECT(cudaMalloc(&third, size) == cudaErrorMemoryAllocation);
      EXPECT(!cudaMemset(first, 0, size) && !cudaMemset(second, 1, size));
      EXPECT(!cudaMemcpy(second, first, size, cudaMemcpyDeviceToDevice));
      work<<<1, 32>>>((int*)first);
      rusage usage;
      getrusage(RUSAGE_SELF, &usage);
      EXPECT(usage.ru_maxrss < 1 << 20);
    }
    """
    meeting = "touch $BOUNDWATCH_SIMULATED_DEVICE; until [ -e h100 -a -e h100-pcie ]; do sleep 0.1; done"
    result = simulated(
        repo, source, run=f"{meeting}; ./app", devices=["h100", "h100-pcie"], rest="simulate_timeout = 60"
    )
    assert ended_well(result) and result["status"] == "pass"


def test_a_patch_is_proved_against_the_simulated_launch(repo, nvcc):
    source = """
    __global__ void stage(float* out) { extern __shared__ float rows[]; rows[threadIdx.x] = 1; *out = rows[3]; }
    int main() {
      int bytes = 0;
      fscanf(fopen("settings", "r"), "%d", &bytes);
      stage<<<1, 128, bytes>>>(nullptr);
    }
    """
    repo.write({"settings": "65536"})
    assert findings(simulated(repo, source, "nvcc -arch=sm_90 main.cu -o app")) == {
        "stage": ("shared-memory", "fail")
    }
    advice = boundwatch("advise", repo.path, "--no-gpu", "--patch")
    assert advice.returncode == 0 and "cudaFuncSetAttribute(stage" in advice.stdout, advice.stderr
    subprocess.run(["git", "apply"], cwd=repo.path, input=advice.stdout, text=True, check=True)
    assert check(repo.path)["status"] == "pass"


def test_a_worked_out_config_simulates_the_projects_tests(repo, nvcc):
    repo.write(
        {
            "CMakeLists.txt": "cmake_minimum_required(VERSION 3.24)\nproject(p CUDA)\nadd_executable(app main.cu)\n"
            "set_target_properties(app PROPERTIES CUDA_ARCHITECTURES 90)\n"
            "enable_testing()\nadd_test(NAME wide COMMAND app 2048)\n",
            "main.cu": "#include <cstdlib>\n__global__ void fill(int* p) { *p = 1; }\n"
            "int main(int, char** words) { fill<<<1, atoi(words[1])>>>(nullptr); }",
        }
    )
    assert findings(check(repo.path)) == {"fill": ("block-shape", "fail")}
