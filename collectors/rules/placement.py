"""Which compiled copies each device would run, and where it would find nothing to load."""

from collections.abc import Iterator
from typing import NamedTuple

from collectors.grouping import group_by
from collectors.hardware.devices import Device, bare_device
from collectors.hardware.loading import chosen_image, is_ptx, own_images, ptxas_target
from collectors.kernels import Module
from collectors.report import Report


class Placement(NamedTuple):
    copies: list[tuple[int, Device]]  # indexes into the report's kernels
    unloadable: list[tuple[Module, Device]]
    unknown_archs: set[str]


def place(report: Report, listed: tuple[Device, ...], own: tuple[Device, ...] = ()) -> Placement:
    kernels = report.kernels
    by_image = group_by(
        (n for n, it in enumerate(kernels) if not it.compiled_for),
        lambda n: (kernels[n].module, kernels[n].arch, kernels[n].from_ptx),
    )
    placement, cuda = Placement([], [], set()), report.toolchain.oldest_cuda
    at_run_time = group_by((n for n, it in enumerate(kernels) if it.at_run_time), lambda n: kernels[n].module)
    for module in report.modules:
        if module.index in at_run_time:
            copies = at_run_time[module.index]
            placement.copies.extend(_compiled_copies(report, copies, listed))
            if listed or all(kernels[n].compiled_for for n in copies):
                continue
        choices: list[tuple[Device, str | None]] = [
            (it, chosen_image(module.images, it, cuda)) for it in listed
        ]
        for image in [] if listed else own_images(module.images):
            if device := bare_device(image) or next((it for it in own if chosen_image([image], it)), None):
                choices.append((device, image))
            else:
                placement.unknown_archs.add(image)
        for device, chosen in choices:
            if chosen is None:
                placement.unloadable.append((module, device))
                continue
            arch, ptx = (ptxas_target(chosen, device), chosen) if is_ptx(chosen) else (chosen, None)
            placement.copies.extend((n, device) for n in by_image.get((module.index, arch, ptx), []))
    return placement


def _compiled_copies(
    report: Report, copies: list[int], listed: tuple[Device, ...]
) -> Iterator[tuple[int, Device]]:
    """Each device compiles its own copy. The traced GPU's stands in where no simulation has shown that."""
    shown = {report.kernels[n].compiled_for for n in copies}
    shown.update(simulation.device for simulation in report.simulations if simulation.is_whole)
    for n in copies:
        kernel = report.kernels[n]
        if kernel.compiled_for:
            devices = listed or filter(None, [bare_device(kernel.compiled_for)])
            yield from ((n, it) for it in devices if it.name == kernel.compiled_for)
        else:
            yield from ((n, it) for it in listed if it.is_amd == kernel.is_amd and it.name not in shown)
