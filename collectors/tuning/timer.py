"""Run a build's program on one GPU, and time its kernels."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Protocol

from msgspec.structs import replace

from collectors.advice.rebuilder import Copy, Echo
from collectors.builds.log import BuildLog
from collectors.config.model import Build
from collectors.errors import ToolError
from collectors.launches.trace.gpu import ask_for_gpu
from collectors.launches.trace.library import tracing_environment
from collectors.launches.trace.run import trace_with
from collectors.processes import plain_temporary_folder
from collectors.report import Gpu, Report
from collectors.wording import plural


class Timer(Protocol):
    gpu: Gpu

    def run(self, copy: Copy, report: Report) -> Report:
        """The report, with the trace of one run of the program that was built in `copy`."""


class _Tracer:
    def __init__(self, gpu: Gpu, build: Build, env: Mapping[str, str], echo: Echo | None) -> None:
        self.gpu, self._build, self._env, self._echo = gpu, replace(build, timed_runs=1), env, echo

    def run(self, copy: Copy, report: Report) -> Report:
        # A trace adds the kernels that the program compiles.
        traced = replace(report, gpu=self.gpu, kernels=list(report.kernels), modules=list(report.modules))
        root, top = copy.root.resolve(), copy.top.resolve()
        trace_with(root, top, traced, self.gpu, self._build, self._env, BuildLog(self._echo))
        return traced


@contextlib.contextmanager
def open_timer(build: Build, number: int, env: Mapping[str, str], echo: Echo | None) -> Iterator[Timer]:
    """`env` is the one that was prepared for the build."""
    env = with_gpu(env, number)
    if not (gpu := ask_for_gpu(False, env)):
        which = f"GPU {number}" if number else "GPU"
        raise ToolError(f"Tuning times the program on an NVIDIA GPU, and this machine has no {which}.")
    with plain_temporary_folder() as folder:
        yield _Tracer(gpu, build, tracing_environment(folder, env, False), echo)


def with_gpu(env: Mapping[str, str], number: int) -> dict[str, str]:
    """GPUs are counted as CUDA counts them: among those that CUDA_VISIBLE_DEVICES leaves."""
    if number < 0:
        raise ToolError(f"There is no GPU {number}: they are counted from 0.")
    if "CUDA_VISIBLE_DEVICES" not in env:
        return {**env, "CUDA_VISIBLE_DEVICES": str(number)}
    visible = [it.strip() for it in env["CUDA_VISIBLE_DEVICES"].split(",") if it.strip()]
    if number >= len(visible):
        raise ToolError(
            f"There is no GPU {number}: CUDA_VISIBLE_DEVICES leaves {plural(len(visible), 'GPU')}."
        )
    return {**env, "CUDA_VISIBLE_DEVICES": visible[number]}
