from collectors.hardware.nvidia import MAX_REGISTERS
from collectors.rules.findings import Violation
from collectors.rules.standing import BAND_REGISTERS, Standing


def near_limit(before: Standing | None, after: Standing) -> Violation | None:
    if not _is_near(after):
        return None
    return Violation(
        f"It uses {after.kernel.registers} registers, and its block of {after.block} threads is refused "
        f"above {after.register_limit}. __launch_bounds__({after.block}) would make the compiler stay within that.",
        after.kernel.registers,
        old=before is not None and _is_near(before),
    )


def _is_near(standing: Standing) -> bool:
    kernel, limit = standing.kernel, standing.register_limit
    # A kernel that the compiler holds within the limit spills, and does not cross it.
    if limit is None or kernel.launch_bound or (kernel.register_cap or MAX_REGISTERS) <= limit:
        return False
    return limit - BAND_REGISTERS < kernel.registers <= limit
