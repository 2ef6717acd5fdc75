"""A project's commits, and the buttons that measure more of them."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from django.http import HttpResponse

from collectors.errors import ConfigError
from collectors.grouping import group_by
from collectors.wording import plural
from dashboard.accounts.roles import Role
from dashboard.history.browsing import EVERY_BRANCH, STATUSES, CommitQuery, find_commits
from dashboard.models.history import Run
from dashboard.models.projects import Commit
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import ACT, ProjectVisit, project_page
from dashboard.pages.rows import page_of, uncounted_page_of
from dashboard.pipeline import job_actions
from dashboard.records.history import CommitRecord, commit_record

_MAX_BRANCHES = 200


class CommitRow(NamedTuple):
    commit: Commit
    runs: list[Run]
    skipped: int = 0  # commits below it that were not measured


@project_page()
def history(visit: ProjectVisit) -> HttpResponse:
    project, query = visit.project, CommitQuery(*map(visit.get, CommitQuery._fields))
    commits = find_commits(project, query)
    if wants_export(visit):
        return export(visit, f"{project}-commits", CommitRecord, map(commit_record, commits))
    page = (uncounted_page_of if query.kernel else page_of)(visit, commits)
    mirror = project.current_mirror()
    known = mirror.refs("refs/heads/") if (mirror.folder / "HEAD").exists() else {}
    branches = [name for name in known if name != project.branch]
    return visit.render(
        "history",
        tab="history",
        page=page,
        is_uncounted=bool(query.kernel) and page.has_next(),
        commits=with_summaries(page, mark_gaps=not any(query[1:]) and query.branch != EVERY_BRANCH),
        query=query,
        is_filtered=any(query),
        branches=branches[:_MAX_BRANCHES],
        statuses=STATUSES,
    )


def with_summaries(commits: Iterable[Commit], mark_gaps: bool = True) -> list[CommitRow]:
    commits = list(commits)
    runs = Run.objects.filter(commit__in=commits, is_current=True).only(
        "commit", "build", "summary", "reused_from"
    )
    by_commit = group_by(runs.order_by("build"), lambda run: run.commit_id)
    gaps = {
        new.pk: new.depth - old.depth - 1
        for new, old in pairwise(commits)
        if mark_gaps and new.parent_id == old.pk
    }
    return [CommitRow(it, by_commit.get(it.pk, []), gaps.get(it.pk, 0)) for it in commits]


@project_page(Role.MAINTAINER, ACT)
def backfill(visit: ProjectVisit) -> HttpResponse:
    if not (count := visit.posted("count").strip()).isdecimal() or len(count) > 9:
        raise ConfigError("Give the number of commits to measure.")
    jobs = job_actions.backfill(visit.project, int(count))
    return visit.done(
        f"{plural(jobs, 'build')} queued." if jobs else "Nothing is left to measure.", visit.url("history")
    )


@project_page(Role.MAINTAINER, ACT)
def measure(visit: ProjectVisit) -> HttpResponse:
    commit = job_actions.measure(visit.project, visit.posted("ref").strip())
    return visit.done(f"{commit} is tracked.", commit.get_absolute_url())
