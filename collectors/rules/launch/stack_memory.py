from collectors.facts.launch import Launch
from collectors.hardware.devices import GIB, Device
from collectors.hardware.nvidia import MAX_STACK_BYTES, NvidiaLimits
from collectors.kernels import Kernel
from collectors.rules.findings import NotChecked, Violation

# Every product in the catalogue has room for this much, so a bare architecture does too.
_ALWAYS_FITS_BYTES = 64 * 1024


def stack_memory(kernel: Kernel, launch: Launch, device: Device) -> Violation | NotChecked | None:
    stack = kernel.stack_bytes
    # AMD's runtime runs fewer waves when scratch is short, and its compiler refuses too large a frame.
    if not stack or not isinstance(device.limits, NvidiaLimits):
        return None
    start = f"It needs {stack:,} bytes of stack per thread"
    if device.sm_count and device.memory_bytes:
        threads = device.sm_count * device.limits.threads_per_sm
        if stack * threads > device.memory_bytes:
            return Violation(
                f"{start}. The driver reserves that for all {threads:,} threads that could be resident: "
                f"{stack * threads / GIB:.1f} GiB, on a device of {device.memory_bytes / GIB:.0f} GiB. "
                f"It must be well under {min(device.memory_bytes // threads, MAX_STACK_BYTES):,} bytes.",
                stack,
            )
    if stack > MAX_STACK_BYTES:
        return Violation(f"{start}, but no device allows more than {MAX_STACK_BYTES:,}.", stack)
    if stack > _ALWAYS_FITS_BYTES and not (device.sm_count and device.memory_bytes):
        return NotChecked(f"{start}, and {device.name} has no SM count and memory size. List a product.")
    return None
