"""Work a branch's episodes out from its runs: from all of them, or from the newest and the alerts so far."""

from collections.abc import Iterable
from functools import cache

import msgspec
from django.db.models import Exists, OuterRef, QuerySet

from collectors.rules.endings import Ending
from dashboard.alerts.episodes import Episode, Follow, Measured, episodes
from dashboard.history.bases import last_good_id
from dashboard.history.failures import Failure
from dashboard.history.renames import Builds, lineages
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.projects import Branch

_Failing = tuple[
    int, int, str, dict[tuple[str, str, str], Failure]
]  # a run's commit, depth, build and failures


def all_episodes(branch: Branch, follow: Follow) -> list[Episode]:
    return _fold(branch, 0, 0, [], follow)


def recent_episodes(
    branch: Branch, depth: int, rows: Iterable[Alert], follow: Follow
) -> list[Episode] | None:
    """Those that reach `depth`, so that an ingest does not slow as history grows. None if `rows` do not tell."""
    running, lowest, rows = [], depth, list(rows)
    held = branch.among(commit for row in rows for commit in (row.first_commit, row.last_commit))
    at_commit, below = cache(_at_commit), cache(lambda *builds: _newest_below(branch, depth, builds))
    for row in (it for it in rows if it.first_commit_id in held and it.first_commit.depth < depth):
        is_past = row.last_commit_id in held and row.last_commit.depth < depth
        run = at_commit(row.last_commit_id, row.build) if is_past else below(row.build, row.build_at_first)
        failure = run and run[3].get((row.rule, row.device, row.subject))
        # With a rename on the way, only the whole history tells which row a failure belongs to.
        if not is_past and (not failure or row.subject != row.first_subject):
            return None
        if run and failure:
            members = [(row.first_commit_id, row.first_subject), (run[0], row.subject)]
            ending = Ending("open", row.unconfirmed) if is_past and row.unconfirmed else None
            running.append(
                Episode(failure, members, row.last_good_commit_id, None, [row.build_at_first, run[2]], ending)
            )
            lowest = min(lowest, run[1])
    found = _fold(branch, depth, lowest, running, follow)
    good = cache(lambda commit_id, build: last_good_id(branch.project.commits.get(pk=commit_id), build))
    old = set(map(id, running))
    for episode in (it for it in found if it.last_good_id is None and id(it) not in old):
        episode.last_good_id = good(episode.members[0][0], episode.first_build)
    return found


def _at_commit(commit_id: int, build: str) -> _Failing | None:
    return _first(Run.objects.filter(commit=commit_id, build=build, is_current=True))


def _newest_below(branch: Branch, depth: int, builds: tuple[str, ...]) -> _Failing | None:
    runs = Run.objects.filter(build__in=builds, is_current=True, status="fail")
    commits = branch.commits().filter(depth__lt=depth)
    return _first(runs.filter(commit=commits.filter(Exists(runs.filter(commit=OuterRef("pk")))).first()))


def _first(runs: QuerySet[Run]) -> _Failing | None:
    if not (row := runs.values_list("commit", "commit__depth", "build", "failures").first()):
        return None
    failures = msgspec.convert(row[3], list[Failure])
    return *row[:3], {(it.rule, it.device, it.subject): it for it in failures}


def _fold(branch: Branch, depth: int, lowest: int, running: list[Episode], follow: Follow) -> list[Episode]:
    """Over the runs from `depth` on. The builds' names are followed from `lowest`, where `running` last failed."""
    commits = branch.commits()
    runs = Run.objects.filter(commit__in=commits.filter(depth__gte=depth), is_current=True)
    measured: dict[int, dict[str, Measured]] = {}
    for pk, build, is_complete, failures in runs.values_list("commit", "build", "is_complete", "failures"):
        own = msgspec.convert(failures, list[Failure])
        measured.setdefault(pk, {})[build] = Measured(pk, is_complete, own, build=build)
    rows = commits.filter(depth__gte=lowest).reverse().values_list("pk", "builds", "depth")
    line = [(Builds(pk, names or sorted(measured.get(pk, ()))), at) for pk, names, at in rows]
    line = [(commit, at) for commit, at in line if commit.names]
    recent = [commit.commit_id for commit, at in line if at >= depth]
    found = []
    for names in lineages(commit for commit, _ in line):
        steps = (
            measured.get(pk, {}).get(names[pk]) if pk in names else Measured(pk, True, []) for pk in recent
        )
        own_running = [it for it in running if names.get(it.members[-1][0]) == it.build]
        found += episodes(filter(None, steps), follow, own_running)
    return found
