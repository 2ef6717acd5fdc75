"""Probe every kernel of a report that this machine's GPU can load."""

import contextlib
import importlib.util
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.binaries.containers import READ_FAULTS
from collectors.binaries.cubin import Cubin
from collectors.binaries.scan import reopen
from collectors.config.globs import name_matches
from collectors.config.model import Config
from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite
from collectors.grouping import group_by
from collectors.hardware.devices import Device, bare_device
from collectors.hardware.loading import chosen_image
from collectors.probe.session import Session
from collectors.probe.trials import outcome_of, trial_for
from collectors.processes import python_command
from collectors.report import Gpu, Outcome, Report
from collectors.rules.evidence import as_device
from collectors.rules.known_launches import Launches, known_launches


class Prober(NamedTuple):
    session: Session
    gpu: Gpu
    device: Device

    def probe(self, root: Path, report: Report, config: Config) -> None:
        report.gpu = self.gpu
        report.outcomes = list(
            _outcomes(root, report, config, as_device(self.gpu, self.device), self.session)
        )


@contextlib.contextmanager
def find_gpu(own_devices: tuple[Device, ...] = ()) -> Iterator[Prober | str]:
    """This machine's GPU, or the reason why there is none to use."""
    if not importlib.util.find_spec("cupy"):
        yield "CuPy is not installed"
        return
    with contextlib.closing(Session(python_command("collectors.probe.child"))) as session:
        hello = session.start()
        if not (gpu := hello.gpu):
            yield hello.reason or "there is no GPU"
        elif device := bare_device(gpu.arch) or next((it for it in own_devices if it.arch == gpu.arch), None):
            yield Prober(session, gpu, device)
        else:
            yield f"the limits of {gpu.name} ({gpu.arch}) are not known"


def probe(root: Path, report: Report, config: Config) -> None:
    """Fill in the report's GPU and outcomes, or the reason why there are none."""
    if all(kernel.is_amd for kernel in report.kernels):
        report.no_gpu_reason = "AMD kernels are never launched"
        return
    with find_gpu(config.devices) as found:
        if isinstance(found, str):
            report.no_gpu_reason = found
        else:
            found.probe(root, report, config)


def _outcomes(root: Path, report: Report, config: Config, gpu: Device, session: Session) -> Iterator[Outcome]:
    kernels = report.kernels
    compiled = (index for index, kernel in enumerate(kernels) if kernel.linked and not kernel.from_ptx)
    sites = Launches(report).sites
    by_image = group_by(compiled, lambda index: (kernels[index].module, kernels[index].arch))
    for module, images in reopen(root, report.modules):
        arch = chosen_image(module.images, gpu)
        asked = [
            (index, launch, trial)
            for index in by_image.get((module.index, arch or ""), [])
            for launch in _launches(report, index, config, sites.get(index, []))
            if (trial := trial_for(kernels[index], launch, gpu))
        ]
        if not asked:
            continue
        try:
            cubin = Cubin(next(image for image in images if image.arch == arch).load()).with_bodies_skipped()
        except READ_FAULTS:
            continue  # they stay predicted
        answers = session.run(cubin, [trial for _, _, trial in asked])
        for (index, launch, trial), answer in zip(asked, answers, strict=True):
            yield outcome_of(index, kernels[index], launch, trial, answer, gpu)


def _launches(report: Report, index: int, config: Config, sites: list[LaunchSite]) -> list[Launch | None]:
    """All that any listed device may ask about: the judge picks those that are its own."""
    kernel = report.kernels[index]
    if kernel.is_stub:
        return [None]  # its launches are not judged
    declared = [
        entry
        for entry in config.launches
        if report.build in (entry.scope.builds or [report.build])
        and name_matches(entry.scope.kernel, kernel.name)
    ]
    launches: list[Launch | None] = [*known_launches(declared, kernel)]
    launches += [site.launch for site in sites if not site.guard]
    if all(entry.scope.devices for entry in declared):
        launches += known_launches([], kernel)
    has_block = any(site.launch.block and not site.guard for site in sites) or kernel.required_block
    if not has_block and all(entry.scope.devices or not entry.launch.block for entry in declared):
        launches.append(None)
    return list(dict.fromkeys(launches))
