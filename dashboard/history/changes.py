"""The kernels that differ between two runs, and the change rows that keep those between a run and its base."""

from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from collectors.report import Report
from collectors.rules.figure_changes import tally
from collectors.rules.kernel_on_device import KernelOnDevice
from collectors.rules.kernel_table import Table
from dashboard.models.history import Change, Run, key_digest

Direction = Literal["worse", "added", "removed", "renamed", "changed", "better"]

_Points = dict[str, KernelOnDevice]
_CHANGED, _OUTCOME = Change.Kind.CHANGED.value, Change.Kind.OUTCOME.value  # an enum's members are slow to get


class KernelChange(msgspec.Struct, gc=False):
    """What a change row says, and what follows from it. Runs far apart have thousands, so it is no model."""

    kind: str
    key: str
    base_key: str
    points_before: _Points
    points_after: _Points
    weight: int
    direction: Direction
    is_newly_refused: bool
    shift: int  # the registers that it gained, or lost, on the device where they rose most


def store_changes(run: Run, changes: list[KernelChange]) -> None:
    run.changes.all().delete()
    Change.objects.bulk_create((change_row(run, it) for it in changes), batch_size=500)


def read_changes(rows: Iterable[Change]) -> Iterator[KernelChange]:
    for row in rows:
        change = kernel_change(row.base_key, row.points_before, row.key, row.points_after)
        change.kind = row.kind
        yield change


def table_changes(
    base: tuple[Report, Table], head: tuple[Report, Table], pairs: dict[str, str]
) -> Iterator[KernelChange]:
    """Of each report's kernels, it needs only those that were compiled at run time."""
    changes = _changes(dict(base[1]), head[1], pairs)
    if (base[0].trace is None) == (head[0].trace is None):
        return changes
    compiled = {it.key for side in (base, head) for it in side[0].kernels if it.at_run_time}
    compiled -= {it.key for side in (base, head) for it in side[0].kernels if it.compiled_for}
    return (_allow_for_the_gpu(it, compiled) for it in changes)


def kernel_change(base_key: str, before: _Points, key: str, after: _Points) -> KernelChange:
    worse, shared, rise = 0, 0, 0
    is_better = differs = is_refused = is_newly_refused = is_cured = False
    for device, point in after.items():
        earlier = before.get(device)
        if point.is_refused:
            is_refused = True
            is_newly_refused |= earlier is None or not earlier.is_refused
        elif earlier is not None and earlier.is_refused:
            is_cured = True
        if earlier is not None:
            own = tally(earlier, point)
            worse, is_better, differs = worse + own[0], is_better or own[1], differs or own[2]
            if (gain := point.registers - earlier.registers) > rise or not shared:
                rise = gain
            shared += 1
    direction: Direction = "better" if is_better else "changed"
    if key and base_key:
        kind = _CHANGED if differs or not len(before) == shared == len(after) else _OUTCOME
        if key != base_key:
            kind = direction = "renamed"
        if is_newly_refused or (not is_cured and (worse or shared < len(before))):
            direction = "worse"
    else:
        kind = direction = "added" if key else "removed"
    weight = 1000 * is_refused + 10 * worse + differs
    return KernelChange(kind, key, base_key, before, after, weight, direction, is_newly_refused, abs(rise))


def _changes(earlier: Table, now: Table, pairs: dict[str, str]) -> Iterator[KernelChange]:
    for key, after in now.items():
        base_key = pairs.get(key, "")
        before = earlier.pop(base_key, {})
        if before != after or key != base_key:
            yield kernel_change(base_key, before, key, after)
    for base_key, before in earlier.items():
        yield kernel_change(base_key, before, "", {})


def _allow_for_the_gpu(change: KernelChange, compiled: set[str]) -> KernelChange:
    """With a GPU on only one side, what the trace alone shows comes and goes, and the commit is not the cause."""
    before, after = (
        {device: it.figures for device, it in side.items()}
        for side in (change.points_before, change.points_after)
    )
    if (change.key or change.base_key) in compiled or (change.kind == _CHANGED and before == after):
        change.kind = _OUTCOME
    return change


def change_row(run: Run, change: KernelChange) -> Change:
    row = Change(
        run=run,
        kind=change.kind,
        digest=change.key and key_digest(change.key),
        base_digest=change.base_key and key_digest(change.base_key),
        before=msgspec.to_builtins(change.points_before),
        after=msgspec.to_builtins(change.points_after),
        weight=change.weight,
    )
    row.key, row.base_key = change.key, change.base_key
    return row
