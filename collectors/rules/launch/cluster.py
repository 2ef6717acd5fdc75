import math

from collectors.facts.launch import Launch, shape_text
from collectors.hardware.devices import Device
from collectors.hardware.nvidia import PORTABLE_CLUSTER, NvidiaLimits
from collectors.kernels import Kernel
from collectors.rules.findings import NotChecked, Violation


def cluster(kernel: Kernel, launch: Launch, device: Device) -> Violation | NotChecked | None:
    shape = launch.cluster or kernel.cluster
    if shape is None:
        # Only a launch whose attributes are all known says that no cluster is given.
        is_omitted = kernel.needs_cluster and launch.non_portable_cluster is not None
        return (
            Violation("It was compiled for clusters, but is launched with no cluster shape.")
            if is_omitted
            else None
        )
    size, most = math.prod(shape), device.limits.max_cluster
    start = f"It runs in clusters of {shape_text(shape)} blocks"
    if not size:
        return Violation(f"{start}, but each axis must be at least 1.", size)
    if kernel.cluster and shape != kernel.cluster:
        return Violation(f"{start}, but was compiled for clusters of {shape_text(kernel.cluster)}.", size)
    if not most:
        return Violation(f"{start}, but the device has no clusters.", size) if size > 1 else None
    if size > most:
        return Violation(f"{start}, but the device allows at most {most}.", size)
    if kernel.max_cluster and size > kernel.max_cluster:
        return Violation(f"{start}, but its launch bound allows {kernel.max_cluster}.", size)
    grid = None if kernel.grid_counts_clusters else launch.grid
    if grid and any(blocks % width for blocks, width in zip(grid, shape, strict=True)):
        return Violation(f"{start}, which do not divide its grid of {shape_text(grid)}.", size)
    if size > PORTABLE_CLUSTER and not launch.non_portable_cluster:
        return Violation(
            f"{start}, but {PORTABLE_CLUSTER} is the most unless the program sets "
            "cudaFuncAttributeNonPortableClusterSizeAllowed.",
            size,
            certain=launch.non_portable_cluster is False,
        )
    if (
        size > PORTABLE_CLUSTER
        and isinstance(device.limits, NvidiaLimits)
        and device.limits.is_cluster_assumed
    ):
        return NotChecked(f"{start}, and only {PORTABLE_CLUSTER} are known to fit {device.name}.")
    return None
