"""A device for which an artifact, or one kernel, has no code."""

from collections.abc import Iterator

from collectors.config.model import Config
from collectors.grouping import group_by
from collectors.hardware.devices import Device
from collectors.hardware.loading import is_machine_code, is_ptx, is_spirv
from collectors.kernels import Kernel, Module
from collectors.report import Report
from collectors.rules.alternatives import alternatives_of
from collectors.rules.findings import Finding
from collectors.rules.placement import Placement
from collectors.wording import plural


def missing_images(report: Report, placement: Placement, config: Config) -> Iterator[Finding]:
    built = [it for it in report.kernels if not it.at_run_time]
    built = [it for it in built if not config.ignores(it.name)] if config.ignore else built
    by_module = group_by(built, lambda it: it.module)
    by_artifact = group_by((it for it in report.modules if it.index in by_module), lambda it: it.artifact)
    vendors = {kernel.is_amd for kernel in report.kernels}
    keys = {kernel.key for kernel in built}
    alternatives = alternatives_of(group_by(built, lambda it: it.artifact))
    for device in config.build(report.build).devices:
        unloadable = {module.index for module, other in placement.unloadable if other == device}
        unjudged = {gap.module for gap in report.gaps if gap.arch in (device.arch, None)}
        served = {report.kernels[n].key for n, other in placement.copies if other.name == device.name}
        if not unloadable and keys <= served:
            continue
        loadable = {
            name for name, own in by_artifact.items() if any(it.index not in unloadable for it in own)
        }
        for artifact, modules in by_artifact.items():
            if artifact not in loadable and loadable.intersection(alternatives.get(artifact, ())):
                continue
            kernels = [
                it for module in modules if module.index not in unjudged for it in by_module[module.index]
            ]
            # A build for both vendors makes separate artifacts, each for its own devices.
            if device.is_amd in vendors:
                kernels = [kernel for kernel in kernels if kernel.is_amd == device.is_amd]
            missing = {kernel.key: kernel for kernel in kernels if kernel.key not in served}
            # A cubin or an object may be made for one architecture, with a sibling for each other one.
            is_part = modules[0].role in ("loose", "object")
            has_siblings = is_part and len(missing) < len({it.key for it in kernels})
            if kernels and not has_siblings and all(module.index in unloadable for module in modules):
                yield _artifact_finding(artifact, modules, len({it.key for it in kernels}), device)
            else:
                yield from (_kernel_finding(kernel, device) for kernel in missing.values())


def lost_architectures(base: Report, head: Report) -> Iterator[Finding]:
    """For a build that lists no devices, whose architectures are then all that we know of its users."""
    before, after = _images_by_artifact(base), _images_by_artifact(head)
    everywhere = set().union(*after.values())
    reported: set[str] = set()
    for artifact, images in before.items():
        remaining = after.get(artifact, everywhere)
        for image in sorted(images - remaining - reported):
            if is_ptx(image) and any(is_ptx(other) for other in remaining):
                continue
            reported.add(image)
            what = f"PTX ({image}), which newer GPUs need" if is_ptx(image) else f"code for {image}"
            message = f"{artifact} had {what}. Now there is only {', '.join(sorted(remaining))}."
            yield Finding("no-image", "warn", None, image, "predicted", message, artifact=artifact)


def _images_by_artifact(report: Report) -> dict[str, set[str]]:
    at_run_time = {kernel.artifact for kernel in report.kernels if kernel.at_run_time}
    return {
        artifact: {it for module in modules for it in module.images if is_machine_code(it) or is_ptx(it)}
        for artifact, modules in group_by(report.modules, lambda module: module.artifact).items()
        if artifact not in at_run_time
    }


def _artifact_finding(artifact: str, modules: list[Module], count: int, device: Device) -> Finding:
    if device.is_amd and all(any(map(is_spirv, module.images)) for module in modules):
        message = f"{artifact} holds only SPIR-V for {device.name}, which has no figures until ROCm compiles it there."
        return Finding("not-checked", "warn", None, device.name, "predicted", message, artifact=artifact)
    images = ", ".join(dict.fromkeys(image for module in modules for image in module.images))
    number = device.arch.removeprefix("sm_")
    flag = (
        f"--offload-arch={device.arch}"
        if device.is_amd
        else f"-gencode arch=compute_{number},code=sm_{number}"
    )
    message = (
        f"{artifact} holds {images}, which {device.name} cannot load, "
        f"so {plural(count, 'kernel')} cannot launch. Build with {flag}."
    )
    return Finding("no-image", "fail", None, device.name, "predicted", message, artifact=artifact)


def _kernel_finding(kernel: Kernel, device: Device) -> Finding:
    message = f"{kernel.artifact} has no copy of this kernel that {device.name} would load."
    return Finding.about(kernel, "no-image", "warn", device.name, message)
