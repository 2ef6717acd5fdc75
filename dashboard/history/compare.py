"""Set any two runs side by side."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from collectors.rules.kernel_table import Table
from dashboard.history.browsing import NotFound, choose_run, commit_by_name, complete_runs, latest_runs
from dashboard.history.changes import Direction, KernelChange, read_changes, table_changes
from dashboard.history.kernel_renames import renames_between
from dashboard.history.pairing import pair_stored
from dashboard.history.renames import earlier_name
from dashboard.history.storage import build_of, columns_of
from dashboard.history.tables import table_of
from dashboard.models.history import Change, Run
from dashboard.models.projects import Project

DIRECTIONS: tuple[Direction, ...] = ("worse", "added", "removed", "renamed", "changed", "better")


_ORDER = {direction: position for position, direction in enumerate(DIRECTIONS)}


class Choice(NamedTuple):
    """One side, as a visitor names it."""

    ref: str = ""
    build: str = ""
    toolchain: str = ""


def choose_runs(project: Project, base: Choice, head: Choice) -> tuple[Run, Run]:
    """The head is the newest commit, and the base its own, unless they are named."""
    latest = [] if head.ref else latest_runs(project)
    if not head.ref and not latest:
        raise NotFound("No commit has been measured yet.")
    commit = commit_by_name(project, head.ref) if head.ref else latest[0].commit
    after = choose_run(commit, complete_runs(commit), head.build, head.toolchain)
    if base.ref:
        commit = commit_by_name(project, base.ref)
    elif base.build in ("", after.build) and not base.toolchain:
        if not after.base:
            raise NotFound(f"No commit before {commit} has been measured. Name one to compare it with.")
        return after.base, after
    runs = complete_runs(commit)
    same = earlier_name(commit, after.commit, after.build)
    build = base.build or (same if any(run.build == same for run in runs) else "")
    return choose_run(commit, runs, build, base.toolchain), after


def compare(base: Run, head: Run) -> list[KernelChange]:
    """Worst first. Both must be complete, or a kernel that was not read would look removed."""
    unlisted = unshared_devices(base, head)
    if head.base_id == base.pk and not unlisted:
        return ranked(read_changes(head.changes.all()))
    return _compare(_Side(base), _Side(head), frozenset(renames_between(base, head).items()), unlisted)


def unshared_devices(base: Run, head: Run) -> frozenset[str]:
    """Return those that only one side is judged on. They say nothing of how a kernel changed."""
    if build_of(base).devices == build_of(head).devices and base.build == head.build:
        return frozenset()
    return _devices(base) ^ _devices(head)


def _devices(run: Run) -> frozenset[str]:
    listed = frozenset(device.name for device in build_of(run).devices)
    return listed or frozenset(device for points in table_of(run).values() for device in points)


def ranked(changes: Iterable[KernelChange]) -> list[KernelChange]:
    outcome = Change.Kind.OUTCOME.value
    return sorted(
        (it for it in changes if it.kind != outcome),
        key=lambda it: (
            not it.is_newly_refused,
            _ORDER[it.direction],
            -it.weight,
            -it.shift,
            it.key or it.base_key,
        ),
    )


class _Side:
    """A run, as a key by its content."""

    def __init__(self, run: Run) -> None:
        self.run, self._content = run, (run.names_id, run.figures_id, run.table_id or run.job.config_id)

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Side) and self._content == other._content


@lru_cache(maxsize=8)
def _compare(
    base: _Side, head: _Side, renames: frozenset[tuple[str, str]], left_out: frozenset[str]
) -> list[KernelChange]:
    before, after, pairs = pair_stored(columns_of(base.run), columns_of(head.run))
    if renames:  # each was matched between neighbours, which is surer than a match between the ends
        taken = {base_key for _, base_key in renames}
        pairs = {key: base_key for key, base_key in pairs.items() if base_key not in taken} | dict(renames)
    earlier, later = table_of(base.run), table_of(head.run)
    if left_out:
        earlier, later = (
            _without(earlier, left_out, set(pairs.values())),
            _without(later, left_out, set(pairs)),
        )
    return ranked(table_changes((before, earlier), (after, later), pairs))


def _without(table: Table, devices: frozenset[str], paired: set[str]) -> Table:
    """A kernel that only one side has keeps all its figures."""
    return {
        key: {device: point for device, point in points.items() if device not in devices}
        if key in paired
        else points
        for key, points in table.items()
    }
