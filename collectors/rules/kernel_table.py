"""Each kernel of a build on each device."""

from collectors.rules.assess import Assessment
from collectors.rules.kernel_on_device import KernelOnDevice

Table = dict[str, dict[str, KernelOnDevice]]  # by key, then by device


def points_by_key(assessment: Assessment, like: tuple[Assessment, Table] | None = None) -> Table:
    """A kernel that no listed device can load is still there, with no points. `like` only saves time."""
    points: Table = {kernel.key: {} for kernel in assessment.report.kernels}
    standings, table = (like[0].standings, like[1]) if like else ({}, {})
    for where, standing in assessment.standings.items():
        key, device = where
        earlier = table[key].get(device) if standings.get(where) is standing else None
        # An earlier release may have stored the table, by its own rules.
        is_current = earlier and (earlier.result, earlier.reason) == (standing.result, standing.reason)
        points[key][device] = earlier if earlier and is_current else standing.on_device
    return points
