"""Which of a module's images a device's driver would load."""

import re
from collections.abc import Iterable

from collectors.hardware.amd import AmdLimits
from collectors.hardware.devices import Device, architectures
from collectors.hardware.nvidia import NvidiaLimits

_NVIDIA_IMAGE = re.compile(r"(sm|compute)_(\d{2,3})([af]?)")
_SUFFIX_RANK = {"": 0, "f": 1, "a": 2}
_ORIN_LOADS_DESKTOP_CODE = (13, 2)
_RENAMED = {101: 110}  # CUDA 13 renamed Thor


def chosen_image(images: Iterable[str], device: Device, cuda: tuple[int, int] | None = None) -> str | None:
    """Machine code if any fits, or else the newest PTX that does, which the driver would compile.

    `cuda` is the version that compiled the images, where that is known.
    """
    if device.arch == "sm_87" and cuda and cuda >= _ORIN_LOADS_DESKTOP_CODE:
        images = list(images)
        if fitting := next((it for it in ("sm_87", "sm_86", "sm_80") if it in images), None):
            return fitting
    rank = _amd_rank if device.is_amd else _nvidia_rank
    ranked = [(score, image) for image in images if (score := rank(image, device))]
    return max(ranked)[1] if ranked else None


def own_images(images: list[str]) -> list[str]:
    """The images that are judged when no devices are listed: the machine code, or failing that the PTX."""
    return list(dict.fromkeys([*filter(is_machine_code, images)] or filter(is_ptx, images)))


def is_spirv(image: str) -> bool:
    """ROCm compiles it, when the program starts, for whichever AMD GPU it finds."""
    return "amdgcnspirv" in image


def is_ptx(image: str) -> bool:
    return image.startswith("compute_")


def is_machine_code(image: str) -> bool:
    return image.startswith(("sm_", "gfx"))


def ptxas_target(ptx_image: str, device: Device) -> str:
    """The architecture to compile this PTX for. PTX with a suffix needs a target with the same."""
    return device.arch + (ptx_image[-1] if ptx_image[-1] in "af" else "")


def _nvidia_rank(image: str, device: Device) -> tuple[int, ...] | None:
    if not (match := _NVIDIA_IMAGE.fullmatch(image)):
        return None
    is_cubin, suffix = match[1] == "sm", match[3]
    built, actual = (_RENAMED.get(sm, sm) for sm in (int(match[2]), int(device.arch[3:])))
    same_family = built // 10 == actual // 10
    if built == actual:
        fits = True
    elif built > actual or suffix == "a":
        fits = False
    elif is_cubin:
        # Binary compatibility holds among desktop parts only, and neither to nor from a Tegra.
        ends = (architectures().get(f"sm_{built}"), device.limits)
        fits = same_family and not any(isinstance(end, NvidiaLimits) and end.tegra for end in ends)
    else:
        fits = same_family or not suffix
    return (is_cubin, built, _SUFFIX_RANK[suffix]) if fits else None


def _amd_rank(image: str, device: Device) -> tuple[int, ...] | None:
    assert isinstance(device.limits, AmdLimits)
    target, *features = image.split(":")
    if target not in (device.arch, device.limits.generic):
        return None
    opposites = {it[:-1] + ("-" if it.endswith("+") else "+") for it in device.name.split(":")[1:]}
    if opposites.intersection(features):
        return None
    # XNACK is off unless the machine is set up for it.
    return (target == device.arch, image == device.name, "xnack+" not in features, len(features))
