"""What a device answers when a program asks what it is."""

from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES, WARP, NvidiaLimits


def properties(device: Device) -> dict[str, int]:
    """By the field of cudaDeviceProp or hipDeviceProp_t. What the catalogue cannot tell is left out."""
    limits = device.limits
    fields = {
        "maxThreadsPerBlock": limits.max_threads,
        "sharedMemPerBlockOptin": limits.shared_per_block,
        "computeMode": 0,
        **{f"maxThreadsDim[{axis}]": most for axis, most in enumerate(limits.max_block_dims)},
    }
    if not isinstance(limits, NvidiaLimits):
        number = device.arch.removeprefix("gfx")
        fields |= {"warpSize": limits.wavefront, "sharedMemPerBlock": limits.shared_per_block}
        fields |= {"major": int(number[:-2]), "minor": int(number[-2], 16)} if number[:-2].isdigit() else {}
        # RDNA counts work-group processors, or CUs in CU mode.
        return fields | (
            {"multiProcessorCount": device.sm_count} if device.sm_count and not limits.is_rdna else {}
        )
    major, minor = divmod(int(device.arch.removeprefix("sm_")), 10)
    fields |= {
        "major": major,
        "minor": minor,
        "warpSize": WARP,
        "sharedMemPerBlock": DEFAULT_SHARED_BYTES,
        "sharedMemPerMultiprocessor": limits.shared_per_sm,
        "reservedSharedMemPerBlock": limits.reserved_shared,
        "regsPerBlock": limits.registers_per_block,
        "regsPerMultiprocessor": limits.registers_per_sm,
        "maxThreadsPerMultiProcessor": limits.threads_per_sm,
        "maxBlocksPerMultiProcessor": limits.max_blocks_per_sm,
        "totalConstMem": 65536,
        "cooperativeLaunch": int(major >= 6),
        "clusterLaunch": int(limits.max_cluster > 0),
        **dict.fromkeys(_ON_EVERY_DEVICE, 1),
        **{f"maxGridSize[{axis}]": most for axis, most in enumerate(limits.max_grid_dims)},
    }
    fields |= {"multiProcessorCount": device.sm_count} if device.sm_count else {}
    fields |= (
        {}
        if limits.tegra or major < 6
        else {"memoryPoolsSupported": 1, "virtualMemoryManagementSupported": 1}
    )
    # GB10 shares its memory with the host too, though it loads desktop code.
    return fields | {"integrated": int(limits.tegra or device.arch == "sm_121")}


_ON_EVERY_DEVICE = (
    "canMapHostMemory",
    "concurrentKernels",
    "deviceOverlap",
    "managedMemory",
    "streamPrioritiesSupported",
    "unifiedAddressing",
)
