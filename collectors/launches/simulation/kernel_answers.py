"""What a device says of a kernel: its attributes and its occupancy, from the catalogue's arithmetic."""

from bisect import bisect_left

from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES, PORTABLE_CLUSTER, NvidiaLimits
from collectors.kernels import Kernel

_NO_CARVEOUT = -1
_CLUSTERED_BLOCKS_PER_SM = 8  # as an H100 answers


def attributes(kernel: Kernel, virtual_sm: int, device: Device) -> list[int]:
    """In the order of CUfunction_attribute."""
    cluster = kernel.cluster or (0, 0, 0)
    return [
        *(device.max_block(kernel), kernel.shared_bytes, 0, kernel.stack_bytes or 0, kernel.registers),
        *(virtual_sm, 0 if kernel.is_amd else int(kernel.arch[3:].rstrip("af")), 0),
        *(default_dynamic_shared(kernel, device), _NO_CARVEOUT),
        *(int(bool(kernel.needs_cluster or kernel.cluster)), *cluster, 0, 0),
    ]


def default_dynamic_shared(kernel: Kernel, device: Device) -> int:
    needs_opt_in = not device.is_amd and kernel.shared_bytes <= DEFAULT_SHARED_BYTES
    most = device.limits.shared_per_block
    return max((min(DEFAULT_SHARED_BYTES, most) if needs_opt_in else most) - kernel.shared_bytes, 0)


def active_blocks(kernel: Kernel, device: Device, limit: int, threads: int, shared: int) -> int:
    """`limit` is the kernel's on dynamic shared memory. Like the driver, this leaves the launch bound aside."""
    if not 0 < threads <= device.limits.max_block(kernel) or not 0 <= shared <= limit:
        return 0
    return device.limits.blocks_per_sm(kernel, threads, shared)


def available_shared(kernel: Kernel, device: Device, limit: int, threads: int, blocks: int) -> int | None:
    """The most dynamic shared memory with which that many blocks are resident."""
    too_much = bisect_left(
        range(limit + 1), True, key=lambda size: active_blocks(kernel, device, limit, threads, size) < blocks
    )
    # The driver's answer leaves out the memory that it reserves for each block.
    reserved = device.limits.reserved_shared if isinstance(device.limits, NvidiaLimits) else 0
    return min(too_much - 1 + reserved, limit) if too_much else None


def largest_cluster(kernel: Kernel, device: Device, is_non_portable: bool) -> int:
    most = device.limits.max_cluster if is_non_portable else min(device.limits.max_cluster, PORTABLE_CLUSTER)
    return min(most, kernel.max_cluster or most)


def active_clusters(blocks_per_sm: int, sm_count: int, size: int) -> int:
    """An upper bound: a real GPU loses a few SMs, since a cluster cannot span two of its partitions."""
    return sm_count // size * min(blocks_per_sm, _CLUSTERED_BLOCKS_PER_SM)
