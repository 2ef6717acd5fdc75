from collectors.facts.launch import Launch, shape_text
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.rules.findings import Violation


def launch_bound(kernel: Kernel, launch: Launch, device: Device) -> Violation | None:
    if launch.block is None or launch.threads is None:
        return None
    words = device.words
    # A block of one thread asks the driver for the required one.
    if kernel.required_block and launch.block not in (kernel.required_block, (1, 1, 1)):
        return Violation(
            f"It requires a {words.block} of exactly {shape_text(kernel.required_block)}, "
            f"but it is launched with {shape_text(launch.block)}.",
            launch.threads,
        )
    # A bound of 1,024 or more forbids nothing that block-shape does not.
    if not kernel.launch_bound or kernel.launch_bound >= min(launch.threads, device.limits.max_threads):
        return None
    raise_it = (
        f", or raise the bound to {launch.threads}" if launch.threads <= device.limits.max_threads else ""
    )
    return Violation(
        f"Its launch bound is {kernel.launch_bound} {words.threads} per {words.block}, "
        f"but it is launched with {launch.threads}. Launch at most {kernel.launch_bound}{raise_it}.",
        launch.threads,
    )
