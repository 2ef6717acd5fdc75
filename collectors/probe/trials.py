"""Turn launches into trials, and the driver's answers into outcomes."""

import math

from collectors.facts.launch import UNKNOWN, Launch
from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES, PORTABLE_CLUSTER
from collectors.kernels import Dim, Kernel
from collectors.probe.protocol import Answer, Trial
from collectors.report import Outcome
from collectors.rules.launch import judge_launch, refusals

# Even empty blocks take time: the largest grid would run for years.
_MAX_BLOCKS = 1 << 18
_LARGEST_ARGUMENT = 2**31 - 1
# The errors by which the driver refuses a launch. Any other is a fault of the node.
_REFUSALS = (
    "INVALID_VALUE",
    "LAUNCH_OUT_OF_RESOURCES",
    "INVALID_CLUSTER_SIZE",
    "COOPERATIVE_LAUNCH_TOO_LARGE",
)


def trial_for(kernel: Kernel, launch: Launch | None, device: Device) -> Trial | None:
    """With no launch, or no block, at the largest block that it should take. None if it cannot be asked."""
    launch = launch or UNKNOWN
    block = launch.block or kernel.required_block or (max(device.max_block(kernel), 1), 1, 1)
    cluster = launch.cluster or kernel.cluster
    if kernel.needs_cluster and not cluster and launch.non_portable_cluster is None:
        cluster = (min(2, kernel.max_cluster or 2), 1, 1)
    grid = launch.grid or cluster or (1, 1, 1)
    if max(*block, *grid, *(cluster or ()), launch.dynamic_bytes) > _LARGEST_ARGUMENT:
        return None
    if launch.cooperative and not (launch.grid and launch.block):
        return None
    if math.prod(grid) > _MAX_BLOCKS and not launch.cooperative:
        faults = refusals(judge_launch(kernel, launch, device))
        grid = grid if "grid-shape" in faults or "cluster" in faults else _longest_axis(grid, cluster)
    needs_non_portable = math.prod(cluster or ()) > PORTABLE_CLUSTER
    needs_opt_in = kernel.shared_bytes + launch.dynamic_bytes > DEFAULT_SHARED_BYTES
    # Where we do not know whether the program opts in, a refusal must not be of our making.
    return Trial(
        symbol=kernel.symbol,
        block=block,
        grid=grid,
        cluster=cluster if cluster != kernel.cluster else None,
        dynamic_shared=launch.dynamic_bytes,
        opt_in=needs_opt_in and launch.opt_in is not False,
        opt_in_bytes=min(launch.opt_in_bytes or 0, _LARGEST_ARGUMENT) or None,
        cooperative=launch.cooperative,
        non_portable_cluster=needs_non_portable and launch.non_portable_cluster is not False,
    )


def outcome_of(
    index: int, kernel: Kernel, launch: Launch | None, trial: Trial, answer: Answer, gpu: Device
) -> Outcome:
    if not answer.was_tried:
        return Outcome(index, launch, trial.block, "inconclusive", answer.error)
    if answer.error is None:
        return Outcome(index, launch, trial.block, "launched", None, answer.max_block)
    # Memory also runs out when another program holds it, which is no fault of the kernel.
    is_stack = "OUT_OF_MEMORY" in answer.error and "stack-memory" in refusals(
        judge_launch(kernel, UNKNOWN, gpu)
    )
    is_refusal = is_stack or answer.error.endswith(_REFUSALS)
    if not is_refusal:
        return Outcome(index, launch, trial.block, "inconclusive", answer.error)
    return Outcome(index, launch, trial.block, "refused", answer.error, answer.max_block)


def _longest_axis(grid: Dim, cluster: Dim | None) -> Dim:
    """A legal grid, cut down. It keeps the longer of y and z, whose limits are the ones in reach."""
    x, y, z = cluster or (1, 1, 1)
    return (x, grid[1], z) if grid[1] >= grid[2] else (x, y, grid[2])
