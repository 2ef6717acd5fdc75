"""The change rows between a run and its base."""

from collections.abc import Iterator

import msgspec

from collectors.report import Report
from collectors.rules.assess import Assessment
from dashboard.history.models import Change, Run, key_digest
from dashboard.history.points import Point, Table, differences, points_by_key

_Points = dict[str, Point]


def changes_between(run: Run, base: Assessment, head: Assessment, pairs: dict[str, str]) -> Iterator[Change]:
    return table_changes(run, (base.report, points_by_key(base)), (head.report, points_by_key(head)), pairs)


def table_changes(
    run: Run, base: tuple[Report, Table], head: tuple[Report, Table], pairs: dict[str, str]
) -> Iterator[Change]:
    # With a GPU on only one side, what the trace alone shows comes and goes, and the commit is not the cause.
    is_lopsided = (base[0].trace is None) != (head[0].trace is None)
    compiled = (
        {it.key for side in (base, head) for it in side[0].kernels if it.at_run_time} if is_lopsided else ()
    )
    for change in _changes(run, dict(base[1]), head[1], pairs):
        if is_lopsided and ((change.key or change.base_key) in compiled or _only_launches_differ(change)):
            change.kind = Change.Kind.OUTCOME
        yield change


def _only_launches_differ(change: Change) -> bool:
    before, after = (
        {device: it.figures for device, it in side.items()}
        for side in (change.points_before, change.points_after)
    )
    return change.kind == Change.Kind.CHANGED and before == after


def _changes(run: Run, earlier: Table, now: Table, pairs: dict[str, str]) -> Iterator[Change]:
    for key, after in now.items():
        base_key = pairs.get(key, "")
        before = earlier.pop(base_key, {})
        if key != base_key or before != after:
            yield _change(run, base_key, before, key, after)
    for base_key, before in earlier.items():
        yield _change(run, base_key, before, "", {})


def _change(run: Run, base_key: str, before: _Points, key: str, after: _Points) -> Change:
    found = [it for device in before.keys() & after for it in differences(before[device], after[device])]
    if not key or not base_key:
        kind = Change.Kind.ADDED if key else Change.Kind.REMOVED
    elif key != base_key:
        kind = Change.Kind.RENAMED
    else:
        kind = Change.Kind.CHANGED if found or before.keys() != after.keys() else Change.Kind.OUTCOME
    is_refused = any(point.is_refused for point in after.values())
    return Change(
        run=run,
        kind=kind,
        key=key,
        base_key=base_key,
        digest=key and key_digest(key),
        base_digest=base_key and key_digest(base_key),
        before=msgspec.to_builtins(before),
        after=msgspec.to_builtins(after),
        weight=1000 * is_refused + 10 * sum(bool(it.is_worse) for it in found) + bool(found),
    )
