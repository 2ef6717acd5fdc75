from collectors.facts.launch import Launch, shape_text
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.rules.findings import Violation


def block_shape(kernel: Kernel, launch: Launch, device: Device) -> Violation | None:
    if launch.block is None or launch.threads is None:
        return None
    words, limits = device.words, device.limits
    start = f"It is launched with a {words.block} of {shape_text(launch.block)}"
    if not launch.threads:
        return Violation(f"{start}, but each axis must be at least 1.")
    if launch.threads > limits.max_threads:
        return Violation(
            f"{start}: {launch.threads} {words.threads}, where the most is {limits.max_threads}."
        )
    for axis, size, most in zip("xyz", launch.block, limits.max_block_dims, strict=True):
        if size > most:
            return Violation(f"{start}, but its {axis} axis can be at most {most}.")
    return None
