"""Time the reading of host code, with its peak memory, for one function of some launches and of ten times as many.

python -m benchmarks.host_code [LAUNCHES]
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from collectors.builds.host_dumps import with_host_dumps
from collectors.builds.toolkit import with_compilers
from collectors.collect import read_artifacts
from collectors.config.model import Build
from collectors.hardware.devices import find_device
from collectors.launches.host_code.dumps import temporary_dumps
from collectors.launches.host_code.sites import find_sites
from collectors.report import Report

ROUNDS = 3
BUILD = Build(name="default", devices=(find_device("h100"),))


def source(launches: int) -> str:
    body = "".join(
        f"  if (n > {number}) k<<<(n + {number}) / 64, {32 * (number % 32 + 1)}>>>(p);\n"
        "  if (cudaError_t error = cudaGetLastError()) return error;\n"
        for number in range(launches)
    )
    return f"__global__ void k(float* p) {{ *p = 1; }}\nint run(float* p, int n) {{\n{body}  return 0;\n}}\n"


def measure(launches: int) -> tuple[float, int]:
    """The least processor seconds of some rounds, and the most bytes that were allocated at once."""
    env = with_compilers(dict(os.environ))
    with tempfile.TemporaryDirectory() as folder, temporary_dumps() as dumps:
        root, paths = Path(folder), [Path("main.o")]
        (root / "main.cu").write_text(source(launches))
        command = ["nvcc", "-arch=sm_90", "-c", "main.cu"]
        subprocess.run(command, cwd=root, env=with_host_dumps(env, dumps.folder), check=True)

        def seconds() -> float:
            report = Report(build=BUILD.name)
            read_artifacts(report, root, paths, BUILD, env, root)
            started = time.process_time()
            find_sites(report, root, root, paths, dumps.folder, env, BUILD.devices)
            assert len({site.launch.block for site in report.sites}) == min(launches, 32), report.notes
            return time.process_time() - started

        least = min(seconds() for _ in range(ROUNDS))
        tracemalloc.start()
        seconds()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return least, peak


def main(launches: int) -> None:
    (small_time, small_peak), (large_time, large_peak) = measure(launches), measure(10 * launches)
    print(f"{launches:,} launches: {small_time:.2f} s, {small_peak / 1e6:.1f} MB")
    print(f"{10 * launches:,} launches: {large_time:.2f} s, {large_peak / 1e6:.1f} MB")
    print(f"{large_time / small_time:.1f} times the time, {large_peak / small_peak:.1f} times the memory")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 200)
