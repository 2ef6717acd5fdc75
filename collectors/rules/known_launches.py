"""The launches that are known for each kernel, and how they are known."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from collectors.config.model import Config, DeclaredLaunch
from collectors.facts.launch import Launch
from collectors.facts.launch_site import InputLimit, LaunchSite, Place
from collectors.facts.observed import Observed
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.report import Report

Source = Literal[
    "config", "kernel", "host code", "trace", "simulation", "base's trace", "base's simulation", "base"
]


class KnownLaunch(NamedTuple):
    launch: Launch
    source: Source
    places: tuple[Place, ...] = ()
    doubt: str | None = None  # a sentence on why the device may never get this launch
    observed: Observed | None = None
    simulated_as: str | None = None  # the one device that a simulated launch is for
    limits: tuple[InputLimit, ...] = ()
    is_largest: bool = False  # smaller blocks, or less shared memory, are launched there too
    inputs: tuple[str, ...] = ()  # the names of those that its sizes depend on


# Launches that a fork's kernel takes over from the base, by its key and the device's name.
Kept = dict[tuple[str, str], list[KnownLaunch]]


def declared_launches(config: Config, build: str, kernel: Kernel, device: Device) -> list[DeclaredLaunch]:
    return [entry for entry in config.launches if entry.scope.covers(build, kernel.name, device)]


def known_launches(declared: list[DeclaredLaunch], kernel: Kernel) -> list[Launch]:
    if declared:
        return list(dict.fromkeys(entry.launch for entry in declared))
    if not kernel.required_block:
        return []
    # The driver takes such a kernel with this block and no other.
    size = kernel.dynamic_shared_bytes
    return [Launch(block=kernel.required_block, dynamic_shared=size or 0, opt_in=True if size else None)]


class Launches:
    """A report's sites and observations, by the index of each copy."""

    def __init__(self, report: Report) -> None:
        self._read_as = report.sites_read_as
        self.sites: dict[int, list[LaunchSite]] = {}
        self.observed: dict[int, list[Observed]] = {}
        for site in report.sites:
            for index in site.kernels:
                self.sites.setdefault(index, []).append(site)
        for seen in report.trace.launches if report.trace else ():
            for index in seen.kernels:
                self.observed.setdefault(index, []).append(seen)
        self.simulated: dict[tuple[int, str], list[Observed]] = {}  # by index and device name
        for simulation in report.simulations:
            for seen in simulation.launches:
                for index in seen.kernels:
                    self.simulated.setdefault((index, simulation.device), []).append(seen)

    def sites_on(self, index: int, device: str | None) -> list[LaunchSite]:
        """For a device as which the host code was not read, those of the others, each with that doubt."""
        sites = self.sites.get(index, [])
        if device is None:
            return sites
        if self._read_as is None or device in self._read_as:
            return [site for site in sites if not site.devices or device in site.devices]
        guard = f"the device's answers, and the host code was not read as {device}"
        return [replace(site, guard=guard, limits=()) for site in sites]

    def of(
        self, index: int, kernel: Kernel, declared: list[DeclaredLaunch], device: str | None = None
    ) -> list[KnownLaunch]:
        """All count: a list in the config may have gone stale in the very commit that breaks."""
        sites = self.sites_on(index, device)
        known = [
            KnownLaunch(launch, "config" if declared else "kernel", places_of(launch, sites))
            for launch in known_launches(declared, kernel)
        ]
        known += [
            KnownLaunch(
                site.launch,
                "host code",
                site.places,
                _doubt(site),
                limits=site.limits,
                is_largest=site.is_largest,
                inputs=site.inputs,
            )
            for site in sites
        ]
        return known + [
            KnownLaunch(seen.launch, "trace", places_of(seen.launch, sites), observed=seen)
            for seen in self.observed.get(index, [])
        ]

    def simulated_on(self, index: int, device: str) -> list[KnownLaunch]:
        sites = self.sites_on(index, device)
        return [
            KnownLaunch(seen.launch, "simulation", places_of(seen.launch, sites), seen.doubt, seen, device)
            for seen in self.simulated.get((index, device), [])
        ]


def places_of(launch: Launch, sites: list[LaunchSite]) -> tuple[Place, ...]:
    """Of the one site that can have made this launch."""
    candidates = [site.places for site in sites if site.allows(launch)]
    if len(set(candidates)) > 1:
        candidates = [places[:1] for places in candidates]
    return candidates[0] if len(set(candidates)) == 1 else ()


def _doubt(site: LaunchSite) -> str | None:
    return site.guard and f"The way to this launch depends on {site.guard}, so a device may never get it."
