from collectors.facts.launch import Launch
from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.kernels import Kernel
from collectors.rules.findings import Violation


def shared_memory(kernel: Kernel, launch: Launch, device: Device) -> Violation | None:
    static, dynamic = kernel.shared_bytes, launch.dynamic_bytes
    total, most = static + dynamic, device.limits.shared_per_block
    # Only sm_90a and its like compile more static memory than the default, and the driver opts such a kernel in.
    needs_opt_in = not device.is_amd and static <= DEFAULT_SHARED_BYTES < total
    asked = launch.opt_in_bytes
    is_opt_in_wrong = asked is not None and not dynamic <= asked <= most - static
    if total <= most and not (needs_opt_in and (launch.opt_in is False or is_opt_in_wrong)):
        return None
    parts = f" ({static:,} static, {dynamic:,} dynamic)" if static and dynamic else ""
    start = f"It needs {total:,} bytes of {device.words.shared} per {device.words.block}{parts}"
    if total > most:
        fits = f" {most - static:,} dynamic bytes would fit." if dynamic and static < most else ""
        return Violation(f"{start}, but the device allows {most:,}.{fits}", total)
    if asked is not None and is_opt_in_wrong:
        fault = (
            "which is too few"
            if asked < dynamic
            else f"which is refused where a block may have {most:,} in all"
        )
        return Violation(f"{start}, but it opts in to {asked:,}, {fault}. Opt in to {dynamic}.", total)
    return Violation(
        f"{start}, but {DEFAULT_SHARED_BYTES:,} is the most without opting in. "
        f"Set cudaFuncAttributeMaxDynamicSharedMemorySize to {dynamic}; the device allows {most:,} in all.",
        total,
    )
