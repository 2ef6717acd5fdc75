"""What one build of one commit gave: facts only. Whoever reads a report judges it for themselves."""

import re
from typing import Literal

import msgspec

from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite
from collectors.facts.observed import Observed, Simulation, Trace
from collectors.kernels import Dim, Kernel, Module, Problem

REPORT_FORMAT = 1


class Tool(msgspec.Struct, frozen=True):
    name: str
    version: str
    sha256: str


class Toolchain(msgspec.Struct, frozen=True):
    producers: tuple[str, ...] = ()  # what the binaries say made them
    tools: tuple[Tool, ...] = ()  # what was on the build's PATH

    @property
    def oldest_cuda(self) -> tuple[int, int] | None:
        found = (re.match(r"(?:CUDA|nvcc|ptxas) (\d+)\.(\d+)", producer) for producer in self.producers)
        return min(((int(match[1]), int(match[2])) for match in found if match), default=None)

    def __str__(self) -> str:
        return ", ".join(self.producers or (f"{tool.name} {tool.version}" for tool in self.tools))


class Diagnostic(msgspec.Struct, frozen=True, omit_defaults=True):
    """A compiler's or linker's message about a limit."""

    rule: Literal["link-registers", "compile-limit", "bound-ignored"]
    message: str
    kernel: str | None = None
    arch: str | None = None
    value: int | None = None
    source: str | None = None
    line: int | None = None
    register_cap: int | None = None  # the kernel's cap, where that is what stopped the build
    callee: str | None = None  # the function that does not fit under it


class Gpu(msgspec.Struct, frozen=True):
    name: str
    arch: str
    sm_count: int
    memory_bytes: int
    driver: str
    uuid: str = ""


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """The driver's answer to one launch of a kernel whose body was skipped."""

    kernel: int  # an index into the report's kernels
    launch: Launch | None  # None: the largest block that the kernel should take
    block: Dim
    result: Literal["launched", "refused", "inconclusive"]
    error: str | None = None
    driver_max_block: int | None = None


class Gap(msgspec.Struct, frozen=True):
    """Code that a device would load, but whose figures we could not get."""

    module: int
    arch: str | None  # None: on any device
    cause: str


class Omissions(msgspec.Struct, omit_defaults=True):
    """What the checkout holds, and a build that ended well has left out. Paths are relative to the checkout."""

    compile_errors: dict[str, str] = {}  # the first message for each file
    unbuilt: dict[str, list[str]] = {}  # by file, the kernels that it defines or launches to no effect
    unread: list[str] = []  # files whose host code no compiler left for us
    unread_kernels: list[int] = []  # indexes of the kernels that such code registers


class Report(msgspec.Struct, kw_only=True):
    format: int = REPORT_FORMAT
    build: str
    error: str | None = None  # why the build gave no figures, or only some
    seconds: float = 0
    toolchain: Toolchain = Toolchain()
    modules: list[Module] = []
    kernels: list[Kernel] = []
    gaps: list[Gap] = []
    problems: list[Problem] = []
    diagnostics: list[Diagnostic] = []
    gpu: Gpu | None = None
    no_gpu_reason: str | None = None
    outcomes: list[Outcome] = []
    notes: list[str] = []
    sites: list[LaunchSite] = []
    sites_read_as: list[str] | None = None  # the devices, where others could get other sites
    unlaunched: list[int] = []  # indexes of the kernels that no host code of the build launches
    trace: Trace | None = None  # None: the build's `run` was not run on a GPU
    simulations: list[Simulation] = []
    omissions: Omissions = msgspec.field(default_factory=Omissions)

    @property
    def seen_launches(self) -> list[Observed]:
        """Those of the trace and of every simulation."""
        runs: list[Trace | Simulation] = [*filter(None, [self.trace]), *self.simulations]
        return [seen for run in runs for seen in run.launches]

    @property
    def has_failed_run(self) -> bool:
        """Whether the program ended badly in a way that its output may explain."""
        got_nowhere = any(it.ending and not it.launches for it in self.simulations)
        return got_nowhere or bool(self.trace and self.trace.failure)

    @property
    def is_partial(self) -> bool:
        """Whether the build failed, and the kernels are only those that it had compiled by then."""
        return self.error is not None and bool(self.kernels)

    @property
    def is_complete(self) -> bool:
        """Whether the build ended well and all its files were read. Only such a report can serve as a base."""
        return self.error is None and not self.problems and bool(self.kernels)
