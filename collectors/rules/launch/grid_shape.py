from collectors.facts.launch import Launch, shape_text
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.rules.findings import NotChecked, Violation

_AMD_MODULE_GRID = 65536


def grid_shape(kernel: Kernel, launch: Launch, device: Device) -> Violation | NotChecked | None:
    if launch.grid is None:
        return None
    start = f"It is launched with a grid of {shape_text(launch.grid)}"
    if 0 in launch.grid:
        return Violation(f"{start}, but each axis must be at least 1.")
    block = launch.block or (1, 1, 1)
    for axis, size, width, most in zip("xyz", launch.grid, block, device.limits.max_grid_dims, strict=True):
        # AMD's dispatch packet counts work-items, not workgroups.
        if device.is_amd and size * width > most:
            return Violation(
                f"{start}: {size * width:,} work-items along {axis}, where the most is {most:,}."
            )
        if size > most:
            hint = "" if axis == "x" else f" The x axis takes up to {device.limits.max_grid_dims[0]:,}."
            return Violation(f"{start}, but its {axis} axis can be at most {most:,}.{hint}")
    if device.is_amd and max(launch.grid[1:]) > _AMD_MODULE_GRID:
        return NotChecked(
            f"{start}. Newer ROCm refuses a y or z above {_AMD_MODULE_GRID:,} in hipModuleLaunchKernel."
        )
    return None
