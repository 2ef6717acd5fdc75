"""Figures for a device that would load PTX: compile it with ptxas, as that device's driver would."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from collectors.binaries.containers import READ_FAULTS, cause_of
from collectors.binaries.cubin import Cubin
from collectors.binaries.images import Image
from collectors.binaries.ptx import has_kernels
from collectors.binaries.scan import reopen
from collectors.builds.cache import Cache
from collectors.builds.memory import remembered
from collectors.builds.ptxas import Ptxas
from collectors.builds.selection import Selection
from collectors.errors import ToolError
from collectors.hardware.devices import Device, bare_device
from collectors.hardware.loading import chosen_image, is_ptx, own_images, ptxas_target
from collectors.kernels import Kernel, Module
from collectors.report import Gap


def estimate(
    root: Path,
    selection: Selection,
    devices: tuple[Device, ...],
    env: Mapping[str, str],
    cache: Cache | None = None,
) -> tuple[list[Kernel], list[Gap]]:
    """With no devices, only modules that hold nothing but PTX are compiled, for their own architecture."""
    kernels: list[Kernel] = []
    gaps: list[Gap] = []
    compiler = _Compiler(env, cache)
    for module in selection.modules:
        inputs = selection.link_inputs.get(module.index, [])
        # With -rdc=true, the driver falls back on the PTX that went into the link.
        module.images += sorted({image for it in inputs for image in it.images if is_ptx(image)})
        targets = devices or tuple(filter(None, map(bare_device, own_images(module.images))))
        for device in {device.arch: device for device in targets}.values():
            image = chosen_image(module.images, device)
            if image is None or not is_ptx(image):
                continue
            try:
                compiled = compiler.kernels(root, inputs or [module], device, image, link=bool(inputs))
            except ToolError as error:
                gaps.append(Gap(module.index, device.arch, f"{device.arch} would load its PTX, but {error}"))
                continue
            used = {kernel.symbol for kernel in selection.kernels if kernel.module == module.index}
            kernels += [
                replace(kernel, artifact=module.artifact, module=module.index, from_ptx=image)
                for kernel in compiled
                if kernel.symbol in used or not inputs
            ]
    return kernels, gaps


class _Compiler:
    def __init__(self, env: Mapping[str, str], cache: Cache | None) -> None:
        self._ptxas, self._cache = Ptxas(env), cache
        self._done: dict[bytes, list[Kernel]] = {}

    def kernels(
        self, root: Path, modules: list[Module], device: Device, image: str, link: bool
    ) -> list[Kernel]:
        target = ptxas_target(image, device)
        try:
            texts = [text for _, images in reopen(root, modules) if (text := _ptx_for(images, device))]
            if not any(has_kernels(text) for text, _ in texts):
                return []
            digest = hashlib.sha256(repr((target, link, texts)).encode()).digest()

            def compiled() -> list[Kernel]:
                parts = [self._ptxas.compile(*it, target, link or modules[0].relocatable) for it in texts]
                cubin = self._ptxas.link([(it, ".cubin") for it in parts], target) if link else parts[0]
                return Cubin(memoryview(cubin)).kernels(target, fingerprints=True)

            if digest not in self._done:
                tool = self._cache and self._cache.digest_of(self._ptxas.program)
                inputs = ("estimate", digest, modules[0].relocatable, tool)
                self._done[digest] = remembered(self._cache, inputs, list[Kernel], compiled)
        except READ_FAULTS as error:
            raise ToolError(f"that cannot be read: {cause_of(error)}.") from None
        return self._done[digest]


def _ptx_for(images: list[Image], device: Device) -> tuple[bytes, str] | None:
    by_arch = {image.arch: image for image in images if image.kind == "ptx"}
    if chosen := chosen_image(by_arch, device):
        return bytes(by_arch[chosen].load()).rstrip(b"\0"), by_arch[chosen].ptxas_options
    return None
