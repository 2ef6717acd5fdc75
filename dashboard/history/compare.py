"""Set any two runs side by side."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from dashboard.history.browsing import NotFound, choose_run, commit_by_name, complete_runs, latest_runs
from dashboard.history.changes import Direction, KernelChange, read_changes, table_changes
from dashboard.history.pairing import pair_stored
from dashboard.history.storage import columns_of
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
    build = base.build or (after.build if any(it.build == after.build for it in runs) else "")
    return choose_run(commit, runs, build, base.toolchain), after


def compare(base: Run, head: Run) -> list[KernelChange]:
    """Worst first. Both must be complete, or a kernel that was not read would look removed."""
    if head.base_id == base.pk:
        return ranked(read_changes(head.changes.all()))
    return _compare(_Side(base), _Side(head))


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
def _compare(base: _Side, head: _Side) -> list[KernelChange]:
    before, after, pairs = pair_stored(columns_of(base.run), columns_of(head.run))
    return ranked(table_changes((before, table_of(base.run)), (after, table_of(head.run)), pairs))
