"""Time an empty kernel's launch in simulation, beside a real one where there is a GPU, and measure the memory of a
simulated program that allocates 60 GB.

python -m benchmarks.simulation_cost
"""

import os
import statistics
import subprocess
from pathlib import Path

from benchmarks.trace_overhead import PROGRAM, ROUNDS
from collectors.builds.toolkit import with_compilers
from collectors.check import CheckOptions, check
from collectors.launches.trace.gpu import ask_for_gpu
from collectors.processes import plain_temporary_folder

ALLOCATING = """
#include <cstdio>
#include <vector>
#include <sys/resource.h>
__global__ void work(char* data) { *data = 1; }
int main() {
  std::vector<char> input(64 << 20, 1);
  for (int n = 0; n < 60; ++n) {
    char* data;
    if (cudaMalloc(&data, 1000000000) || cudaMemset(data, n % 2, 1000000000)) return 1;
    if (cudaMemcpy(data, input.data(), input.size(), cudaMemcpyHostToDevice)) return 1;
    work<<<1, 32>>>(data);
    if (cudaMemcpy(input.data(), data, input.size(), cudaMemcpyDeviceToHost)) return 1;
  }
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%f", usage.ru_maxrss / 1024.0);
}
"""


def simulated(folder: Path, program: str) -> float:
    """What the program prints, simulated as an H100."""
    build = f'command = "true"\nrun = "./{program} > figure"\ndevices = ["h100"]\nsimulate = true'
    (folder / "boundwatch.toml").write_text(f"[[build]]\n{build}")
    check(folder, CheckOptions(use_gpu=False, in_place=True))
    return float((folder / "figure").read_text())


def main() -> None:
    env = with_compilers(os.environ)
    has_gpu = ask_for_gpu(False, env)
    with plain_temporary_folder() as folder:
        for name, source in (("empty", PROGRAM), ("allocating", ALLOCATING)):
            (folder / f"{name}.cu").write_text(source)
            subprocess.run(
                ["nvcc", "-O2", "-arch=sm_90", f"{name}.cu", "-o", name], cwd=folder, env=env, check=True
            )
        real, stand_in = [], []
        for _ in range(ROUNDS):
            stand_in.append(simulated(folder, "empty"))
            real += [float(subprocess.check_output([folder / "empty"], env=env))] if has_gpu else []
        print(f"simulated: {statistics.median(stand_in):.3f} µs a launch")
        if real:
            ratios = sorted(mine / base for mine, base in zip(stand_in, real, strict=True))
            print(
                f"real: {statistics.median(real):.2f} µs; simulated is {statistics.median(ratios):.3f} times that "
                f"({ratios[0]:.3f} to {ratios[-1]:.3f})"
            )
        print(f"60 GB allocated, filled and copied to: {simulated(folder, 'allocating'):.0f} MiB at the peak")


if __name__ == "__main__":
    main()
