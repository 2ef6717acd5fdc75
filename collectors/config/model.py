"""A project's config, once it has been read and found valid."""

from typing import Literal

import msgspec

from collectors.config.globs import name_matches
from collectors.facts.launch import Launch
from collectors.hardware.devices import Device

CONFIG_FILE = "boundwatch.toml"
DEFAULT_QUEUE = "default"
DEFAULT_TIMEOUT_SECONDS = 3600
DEFAULT_TIMED_RUNS = 3
DEFAULT_SIMULATION_SECONDS = 600
ANY_RULE = "*"
FITTING_CUDA = "auto"  # the node's toolkit, or one like it that has the libraries that the project includes

Severity = Literal["fail", "warn"]


class Setup(msgspec.Struct, frozen=True):
    """What is installed before a build, once."""

    command: str = ""
    conda: tuple[str, ...] = ()
    is_optional: bool = False  # if it fails, the build is tried with what the node has


class Build(msgspec.Struct, frozen=True):
    name: str
    command: str | None = None
    sources: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    artifacts: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ()  # none: each artifact's own architectures
    env: tuple[tuple[str, str], ...] = ()
    run: str | None = None
    queue: str = DEFAULT_QUEUE
    timeout_seconds: int = DEFAULT_TIMEOUT_SECONDS
    timed_runs: int = DEFAULT_TIMED_RUNS  # 0: one run, with no timing
    paths: tuple[str, ...] = ()  # all that it depends on; none: the whole commit
    simulate: bool = False
    simulate_timeout_seconds: int = DEFAULT_SIMULATION_SECONDS
    simulate_jobs: int | None = None  # how many devices at once; None: as many as suit the node
    folder: str = ""  # where it runs, below the config's own. `run` and `artifacts` already allow for it.
    configure: str | None = None
    architectures: tuple[str, ...] = ()  # set at the compiler; none: those that the build asks for
    cuda: str | None = None
    family: str = ""  # the name of its [[build]], where that lists several toolkits
    image: str | None = None
    setup: Setup | None = None

    @property
    def simulation_seconds(self) -> int:
        """How long the program may run as one device."""
        return min(self.simulate_timeout_seconds, self.timeout_seconds)


class Scope(msgspec.Struct, frozen=True):
    """What a launch, budget or waiver applies to."""

    label: str  # such as "[[launch]] 2", by which reports name the entry
    kernel: str
    builds: tuple[str, ...] = ()
    devices: tuple[Device, ...] = ()

    def covers(self, build: str, kernel_name: str, device: Device | None) -> bool:
        if self.builds and build not in self.builds:
            return False
        if self.devices and not (device and any(_includes(listed, device) for listed in self.devices)):
            return False
        return name_matches(self.kernel, kernel_name)


class DeclaredLaunch(msgspec.Struct, frozen=True):
    scope: Scope
    launch: Launch


class Budget(msgspec.Struct, frozen=True):
    scope: Scope
    registers: int | None = None
    shared_bytes: int | None = None
    stack_bytes: int | None = None
    spill_bytes: int | None = None
    min_block: int | None = None
    min_occupancy: float | None = None


class RequiredInput(msgspec.Struct, frozen=True):
    """A size that must work."""

    scope: Scope
    name: str
    max: int


class Waiver(msgspec.Struct, frozen=True):
    scope: Scope
    rule: str
    reason: str
    ceiling: int | None = None
    artifact: str | None = None
    launch_source: str | None = None  # only for launches that are known so


class Config(msgspec.Struct, frozen=True):
    builds: tuple[Build, ...]
    launches: tuple[DeclaredLaunch, ...] = ()
    budgets: tuple[Budget, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    ignore: tuple[str, ...] = ()
    severities: dict[str, Severity | Literal["off"]] = {}
    devices: tuple[Device, ...] = ()  # the user's own
    inputs: tuple[RequiredInput, ...] = ()
    min_coverage: float | None = None  # the share of each build's kernels that must be judged

    @property
    def scopes(self) -> list[Scope]:
        """Those of the launches and budgets, each of which should apply to some kernel."""
        return [it.scope for it in self.launches] + [it.scope for it in self.budgets]

    def build(self, name: str) -> Build:
        return next(build for build in self.builds if build.name == name)

    def simulated(self, simulate: bool = True) -> "Config":
        """With `simulate` set on every build, as by `--simulate`."""
        builds = tuple(msgspec.structs.replace(build, simulate=simulate) for build in self.builds)
        return msgspec.structs.replace(self, builds=builds)

    def ignores(self, kernel_name: str) -> bool:
        return any(name_matches(glob, kernel_name) for glob in self.ignore)


def _includes(listed: Device, device: Device) -> bool:
    """A bare architecture includes its products."""
    return listed.name in (device.name, device.arch)
