from collectors.facts.launch import Launch
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.rules.findings import Violation


def registers(kernel: Kernel, launch: Launch, device: Device) -> Violation | None:
    allowed = device.limits.max_block(kernel)
    if launch.threads is None or launch.threads <= allowed:
        return None
    words = device.words
    return Violation(
        f"{kernel.registers} {words.registers} allow {allowed} {words.threads} per {words.block}, "
        f"but it is launched with {launch.threads}. "
        f"{device.limits.max_registers(kernel, launch.threads)} {words.registers} would fit.",
        kernel.registers,
    )
