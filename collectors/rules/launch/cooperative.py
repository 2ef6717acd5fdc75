import math

from collectors.facts.launch import Launch
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.rules.findings import NotChecked, Violation


def cooperative(kernel: Kernel, launch: Launch, device: Device) -> Violation | NotChecked | None:
    if not launch.cooperative:
        return None
    words = device.words
    if not device.is_amd and int(device.arch[3:]) < 60:
        return Violation("It is launched cooperatively, which needs compute capability 6.0.")
    if launch.threads is None or launch.grid is None:
        return NotChecked("Its cooperative launch lacks a block or a grid.")
    blocks = math.prod(launch.grid)
    if not device.sm_count:
        return NotChecked(f"{device.name} has no {words.sm} count. List a product.") if blocks > 1 else None
    resident = device.limits.resident_blocks(kernel, launch.threads, launch.dynamic_bytes, device.sm_count)
    if blocks <= resident:
        return None
    return Violation(
        f"All {blocks:,} {words.block}s of a cooperative launch must be resident, but the device's "
        f"{device.sm_count} {words.sm}s hold {resident:,}, with {kernel.registers} {words.registers} and "
        f"{kernel.shared_bytes + launch.dynamic_bytes:,} bytes of {words.shared} each. "
        f"A grid of {resident:,} would fit.",
        blocks,
    )
