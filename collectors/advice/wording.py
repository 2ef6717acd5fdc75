"""The sentences of advice."""

from collections.abc import Sequence

from collectors.advice.model import Figures, Option
from collectors.advice.subjects import Subject, Target
from collectors.hardware.words import Words
from collectors.wording import listed

_CUDA_ARGUMENTS = (
    "The first argument is the largest block that the kernel may be launched with; the second, which is "
    "optional, is how many such blocks must fit on one SM at once, so a higher one leaves each thread "
    "fewer registers."
)
_HIP_ARGUMENTS = (
    "The first argument is the largest workgroup that the kernel may be launched with; the second, which is "
    "optional, is how many waves must fit on each SIMD, not blocks as in CUDA, so a higher one leaves each "
    "work-item fewer VGPRs."
)
_REGISTER_CAP = (
    "The argument is the most registers that each thread may use. Unlike a launch bound, it sets no limit of its "
    "own on the block, and a kernel cannot have both."
)


def explanation(is_amd: bool, best: Option | None = None) -> str:
    if best and best.kind == "register-cap":
        return _REGISTER_CAP
    return _HIP_ARGUMENTS if is_amd else _CUDA_ARGUMENTS


def reason(subject: Subject) -> str:
    """For the comment in a patch. It holds no figure of the rebuild, so the patch is what was built."""
    goals = {rule for it in subject.targets for rule in it.goals}
    blocks = {it.block for it in subject.targets}
    threads = f"{blocks.pop()} threads" if len(blocks) == 1 and None not in blocks else "its largest block"
    if not goals:
        return "chosen by timing the candidates, so time it again when the kernel changes."
    if "launch-bound" in goals:
        return f"allows a launch with {threads}, which a lower bound would refuse."
    if goals & {"registers", "near-limit", "max-block-fell"}:
        return f"keeps its registers low enough for a launch with {threads}."
    if "link-registers" in goals:
        return "must leave room for the registers of the functions that it calls, or the link fails."
    if goals & {"spills", "compile-limit"}:
        return "a wider block or a higher second argument leaves it too few registers."
    if "bound-ignored" in goals:
        return "asks for no more than the devices hold, or the compiler would ignore it."
    return "keeps it within its budget." if "budget" in goals else "keeps its occupancy from falling."


def cost(figures: Sequence[Figures], stack_before: int, words: Words) -> str:
    """On the device where it is highest."""
    worst = max(figures, key=lambda it: (it.spill_bytes or 0, it.stack_bytes or 0, -it.occupancy))
    growth = (worst.stack_bytes or 0) - stack_before
    if worst.spill_bytes:
        memory = f"{worst.spill_bytes:,} bytes of spills"
    elif growth > 0:
        memory = f"{growth:,} more bytes of {words.stack}"
    else:
        memory = "no spills" if worst.spill_bytes == 0 else "spills that are not known"
    parts = [f"{worst.registers} {words.registers}", memory, f"{worst.occupancy:.0%} occupancy"]
    return f"{listed(parts)} on {worst.device}"


def summary(target: Target, options: Sequence[Option], best: Option | None) -> str:
    if best is None:
        built = [it for it in options if it.figures]
        nearest = min(built, key=lambda it: max(one.spill_bytes or 0 for one in it.figures), default=None)
        hint = (
            f"; the nearest is {nearest.text}, with {nearest.cost}"
            if nearest and "spills" in target.goals
            else ""
        )
        return f"Nothing that was compiled clears it{hint}."
    start = "Use"
    if target.wide_bound and best.figures[0].max_block < target.wide_bound and best.kind == "bound":
        start = f"Its bound of {target.wide_bound} is wider than any known launch, so use"
    is_costly = "no spills" not in best.cost and best.kind != "block"
    other = next((it for it in options if is_costly and it.kind == "block" and "no spills" in it.cost), None)
    return f"{start} {best.text}, which gives {best.cost}{f'; or {other.text}, with no spills' if other else ''}."
