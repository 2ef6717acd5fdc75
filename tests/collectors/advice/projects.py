"""Small projects to advise on."""

import re
import subprocess

from collectors.advice.advise import advise
from collectors.config.parse import read_config
from tests.support.command import COMMAND

# Inlined with doubles, it takes more than the 64 registers that a block of 1,024 may have.
HUNGRY = """
template <class T, int N = 32> __device__ __forceinline__ void work(T* x, int steps) {
  T a[N];
#pragma unroll
  for (int i = 0; i < N; i++) a[i] = x[threadIdx.x * N + i];
#pragma unroll 1
  for (int t = 0; t < steps; t++)
#pragma unroll
    for (int i = 0; i < N; i++) a[i] = a[i] * a[(i + 1) % N] + a[(i + N - 1) % N];
#pragma unroll
  for (int i = 0; i < N; i++) x[threadIdx.x * N + i] = a[i];
}
"""


def config(command="nvcc -arch=sm_90 -c main.cu", devices=("h100",), rest=""):
    return f"[[build]]\ncommand = {command!r}\ndevices = {list(devices)!r}\n{rest}\n"


def device_code_only(folder):
    """Where the config gives the launches, a build without the host code takes half the time."""

    def shortened(match):
        flags, sources = match["flags"], match["sources"]
        if "hipcc" in flags:
            return f'"{flags.removesuffix(" -c")} --genco {sources} -o main.hsaco"'
        link = f" && {flags} -dlink -cubin *.cubin -o app" if "-rdc" in flags else ""
        return f'"{flags} -cubin {sources}{link}"'

    file = folder / "boundwatch.toml"
    file.write_text(
        re.sub(
            r"""["'](?P<flags>.*?) (?P<sources>(?:\w+\.(?:cu|hip) ?)+) -o \S+["']""",
            shortened,
            file.read_text(),
        )
    )


def advice_for(folder, **options):
    parsed = read_config(folder / "boundwatch.toml")
    return advise(folder, parsed, parsed.builds[0].name, **{"use_gpu": False} | options)


def apply(folder, patch):
    patch = patch if isinstance(patch, bytes) else patch.encode()
    result = subprocess.run(["git", "apply"], cwd=folder, input=patch, capture_output=True)
    assert result.returncode == 0, result.stderr


def patched(folder, *arguments):
    """Apply what `advise --patch` prints. It is read as bytes, since text mode would drop a CR."""
    result = subprocess.run(
        [*COMMAND, "advise", folder, "--patch", "--no-gpu", *arguments], capture_output=True
    )
    if result.stdout:
        apply(folder, result.stdout)
    return result.returncode, result.stderr.decode()


def bounds(document):
    return {kernel["name"]: kernel["launch_bound"] for kernel in document["kernels"]}
