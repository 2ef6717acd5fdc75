from collectors.rules.findings import Violation
from collectors.rules.standing import Standing

# Smaller steps come and go with every few registers, and seldom show in a kernel's time.
_NOTABLE_FALL = 0.25


def occupancy(before: Standing | None, after: Standing) -> Violation | None:
    if before is None or before.is_refused or after.is_refused:
        return None
    if after.reason == "doubt" and not after.launches:
        return None  # its one launch would be refused, and another rule has said so
    if after.block is None and after.max_block < before.max_block:
        return None  # max-block-fell says it, and needs no guess at the block
    limits, words = after.device.limits, after.device.words
    earlier_dynamic = dict(before.shapes())
    for threads, dynamic in after.shapes():
        # Both sides get the same block: choosing another is deliberate, and no regression.
        if threads > before.max_block:
            continue
        dynamic_before = (
            dynamic if (threads, dynamic) in before.shapes() else earlier_dynamic.get(threads, dynamic)
        )
        was = limits.occupancy(before.kernel, threads, dynamic_before)
        now = limits.occupancy(after.kernel, threads, dynamic)
        if not was or now > was * (1 - _NOTABLE_FALL):
            continue
        figures = (
            (words.registers, before.kernel.registers, after.kernel.registers),
            ("SGPRs", before.kernel.scalar_registers or 0, after.kernel.scalar_registers or 0),
            (
                f"bytes of {words.shared}",
                before.kernel.shared_bytes + dynamic_before,
                after.kernel.shared_bytes + dynamic,
            ),
        )
        causes = " and ".join(f"from {old:,} to {new:,} {name}" for name, old, new in figures if new > old)
        assumed = "" if after.block else "an assumed "
        return Violation(
            f"Occupancy fell from {was:.0%} to {now:.0%} at {assumed}{threads} {words.threads} "
            f"per {words.block}{f': it went {causes}' if causes else ''}."
        )
    return None
