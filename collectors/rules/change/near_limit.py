from collectors.rules.findings import Violation
from collectors.rules.standing import Standing


def near_limit(before: Standing | None, after: Standing) -> Violation | None:
    if not (now := after.on_device).is_near_limit:
        return None
    return Violation(
        f"It uses {now.registers} registers, and its block of {now.block} threads is refused "
        f"above {now.register_limit}. __launch_bounds__({now.block}) would make the compiler stay within that.",
        now.registers,
        old=before is not None and before.on_device.is_near_limit,
    )
