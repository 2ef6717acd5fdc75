"""Follow kernels through the renames that the commits between two runs have recorded."""

from collections.abc import Iterator, Mapping

from django.db.models import F

from dashboard.history.tables import table_of
from dashboard.models.history import LOSES_ITS_KEY, Change, Run
from dashboard.models.projects import Project

_Step = dict[str, str]  # what one commit renamed: the new key by the old


def renames_between(base: Run, head: Run) -> dict[str, str]:
    """Return the base's key by the head's, for each kernel that was renamed on the way.

    The way leads back from the base to the commit that both descend from, and on to the head.
    """
    if not (steps := _steps(head.commit.project, {base.build, head.build})):
        return {}
    parents = dict(head.commit.project.commits.values_list("pk", "parent"))
    back, forth = (list(_ancestry(parents, run.commit_id)) for run in (base, head))
    shared = set(back) & set(forth)
    way = [_reversed(steps[pk]) for pk in back if pk in steps and pk not in shared]
    way += [steps[pk] for pk in reversed(forth) if pk in steps and pk not in shared]
    earlier = {key: key for key in table_of(base)} if way else {}
    for step in way:
        moved = {new: earlier.pop(old) for old, new in step.items() if old in earlier}
        earlier |= moved
    return {key: base_key for key, base_key in earlier.items() if key != base_key and key in table_of(head)}


def former_keys(run: Run) -> dict[str, str]:
    """Return the run's key for each that one of its kernels had at an earlier commit."""
    if not (steps := _steps(run.commit.project, None)):
        return {}
    parents, table = dict(run.commit.project.commits.values_list("pk", "parent")), table_of(run)
    found: dict[str, str] = {}
    now = {key: key for key in table}  # by its key at the commit that the walk has reached
    for step in (steps[pk] for pk in _ancestry(parents, run.commit_id) if pk in steps):
        moved = {old: now.pop(new) for old, new in step.items() if new in now}
        now |= moved
        found = moved | found
    return {former: key for former, key in found.items() if former not in table}


def _steps(project: Project, builds: set[str] | None) -> dict[int, _Step]:
    """By commit. Where builds disagree on what became of a key, those that are named decide."""
    rows = Change.objects.filter(LOSES_ITS_KEY, base_digest__gt="", kind=Change.Kind.RENAMED)
    # `+ 0` keeps the database from going by run, which would read every change of every run.
    rows = rows.alias(own=F("run__commit__project") + 0).filter(own=project.pk, run__is_current=True)
    rows = rows.select_related("run")
    steps: dict[int, _Step] = {}
    for row in sorted(
        rows.only("run__commit", "run__build"), key=lambda row: row.run.build in (builds or ())
    ):
        steps.setdefault(row.run.commit_id, {})[row.base_key] = row.key
    return steps


def _ancestry(parents: Mapping[int, int | None], commit_id: int | None) -> Iterator[int]:
    while commit_id:
        yield commit_id
        commit_id = parents.get(commit_id)


def _reversed(step: _Step) -> _Step:
    return {new: old for old, new in step.items()}
