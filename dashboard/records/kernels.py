from collections.abc import Iterator

from typing_extensions import TypedDict  # pydantic takes no other before Python 3.12

from collectors.rules.figure_changes import figure_changes
from collectors.rules.kernel_on_device import KernelOnDevice, Result
from collectors.rules.unjudged import Judgement, reason_text
from dashboard.history.changes import Direction, KernelChange
from dashboard.history.timeline import Sample
from dashboard.models.history import key_digest


class KernelRecord(TypedDict):
    kernel: str
    id: str
    device: str
    arch: str
    registers: int
    register_limit: int | None
    block: int | None
    max_block: int
    launch_bound: int | None
    shared_bytes: int
    stack_bytes: int | None
    spill_bytes: int | None
    occupancy_percent: int | None
    result: Result
    estimate: bool
    coverage: Judgement | None
    reason: str | None  # why it is not judged


class SampleRecord(KernelRecord):
    sha: str
    toolchain: str


class ChangeRecord(TypedDict):
    direction: Direction
    kernel: str | None
    base_kernel: str | None
    device: str
    figure: str | None
    before: str | None
    after: str | None


def kernel_record(row: tuple[str, str, KernelOnDevice]) -> KernelRecord:
    key, device, point = row
    return {
        "kernel": key,
        "id": key_digest(key),
        "device": device,
        "arch": point.arch,
        "registers": point.registers,
        "register_limit": point.known_register_limit,
        "block": point.block,
        "max_block": point.max_block,
        "launch_bound": point.launch_bound,
        "shared_bytes": point.shared_bytes,
        "stack_bytes": point.stack_bytes,
        "spill_bytes": point.spill_bytes,
        "occupancy_percent": point.occupancy_percent,
        "result": point.result,
        "estimate": point.is_estimate,
        "coverage": point.judgement,
        "reason": point.why_unjudged and reason_text(point.why_unjudged),
    }


def sample_records(samples: list[Sample]) -> list[SampleRecord]:
    return [
        {"sha": it.commit.sha, **kernel_record((it.key, device, point)), "toolchain": it.toolchain}
        for it in samples
        for device, point in it.points.items()
    ]


def change_records(changes: list[KernelChange]) -> Iterator[ChangeRecord]:
    """One for each figure that differs on each device."""
    for change in changes:
        before, after = change.points_before, change.points_after
        lines: list[tuple[str, str | None, str | None, str | None]] = []
        for device in dict.fromkeys([*after, *before]):
            if device in before and device in after:
                lines += [
                    (device, it.figure, str(it.before), str(it.after))
                    for it in figure_changes(before[device], after[device])
                ]
            else:
                old, new = (
                    str(side[device].registers) if device in side else None for side in (before, after)
                )
                lines.append((device, "registers", old, new))
        for device, figure, old, new in lines or [("", None, None, None)]:
            yield {
                "direction": change.direction,
                "kernel": change.key or None,
                "base_kernel": change.base_key or None,
                "device": device,
                "figure": figure,
                "before": old,
                "after": new,
            }
