"""Set any two runs side by side."""

from functools import lru_cache
from typing import Literal, NamedTuple

from collectors.identity.matching import match_kernels
from dashboard.history.browsing import NotFound, choose_run, commit_by_name, complete_runs, latest_runs
from dashboard.history.changes import table_changes
from dashboard.history.models import Change, Run
from dashboard.history.points import differences
from dashboard.history.storage import report_of
from dashboard.history.tables import table_of
from dashboard.projects.models import Project

Direction = Literal["worse", "added", "removed", "renamed", "changed", "better"]

DIRECTIONS: tuple[Direction, ...] = ("worse", "added", "removed", "renamed", "changed", "better")


class Compared(NamedTuple):
    direction: Direction
    change: Change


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
    build = base.build or (after.build if any(it.build == after.build for it in runs) else "")
    return choose_run(commit, runs, build, base.toolchain), after


def compare(base: Run, head: Run) -> list[Compared]:
    """Worst first. Both must be complete, or a kernel that was not read would look removed."""
    if head.base_id == base.pk:
        return ranked(list(head.changes.all()))
    return _compare(_Side(base), _Side(head))


def ranked(changes: list[Change]) -> list[Compared]:
    found = [(_grade(it), it) for it in changes if it.kind != Change.Kind.OUTCOME]
    found.sort(key=lambda it: (it[0][1:], it[1].key, it[1].base_key))
    return [Compared(grade[0], change) for grade, change in found]


class _Side:
    """A run, as a key by its content."""

    def __init__(self, run: Run) -> None:
        self.run, self._content = run, (run.names_id, run.figures_id, run.table_id or run.job.config_id)

    def __hash__(self) -> int:
        return hash(self._content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Side) and self._content == other._content


@lru_cache(maxsize=8)
def _compare(base: _Side, head: _Side) -> list[Compared]:
    before, after = ((report_of(it.run), table_of(it.run)) for it in (base, head))
    pairs = match_kernels(before[0].kernels, after[0].kernels)
    return ranked(list(table_changes(head.run, before, after, pairs)))


def _grade(change: Change) -> tuple[Direction, bool, int, int, int]:
    """Its direction, then a sort key."""
    before, after = change.points_before, change.points_after
    shared = before.keys() & after.keys()
    ways = {it.is_worse for device in shared for it in differences(before[device], after[device])}
    is_newly_refused = any(
        it.is_refused and not (name in before and before[name].is_refused) for name, it in after.items()
    )
    is_cured = any(before[name].is_refused and not after[name].is_refused for name in shared)
    direction: Direction
    if change.kind in (Change.Kind.ADDED, Change.Kind.REMOVED):
        direction = "added" if change.key else "removed"
    elif is_newly_refused or (not is_cured and (True in ways or before.keys() - after.keys())):
        direction = "worse"
    elif change.kind == Change.Kind.RENAMED:
        direction = "renamed"
    else:
        direction = "better" if False in ways else "changed"
    rise = max((after[name].registers - before[name].registers for name in shared), default=0)
    return direction, not is_newly_refused, DIRECTIONS.index(direction), -change.weight, -abs(rise)
