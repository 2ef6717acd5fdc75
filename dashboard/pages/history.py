"""A project's commits, and the buttons that measure more of them."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple
from urllib.parse import urlencode

from django.http import HttpResponse

from collectors.errors import ConfigError
from collectors.grouping import group_by
from collectors.wording import plural
from dashboard.accounts.roles import Role
from dashboard.history.browsing import EVERY_BRANCH, STATUSES, CommitQuery, find_branch, find_commits
from dashboard.history.tags import tags_by_commit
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
    tags: Sequence[str] = ()


@project_page()
def history(visit: ProjectVisit) -> HttpResponse:
    project, query = visit.project, CommitQuery(*map(visit.get, CommitQuery._fields))
    commits = find_commits(project, query)
    if wants_export(visit):
        return export(visit, f"{project}-commits", CommitRecord, map(commit_record, commits))
    page = (uncounted_page_of if query.kernel else page_of)(visit, commits)
    mirror = project.current_mirror()
    known = mirror.refs("refs/heads/") if (mirror.folder / "HEAD").exists() else {}
    followed = [branch.name for branch in project.followed_branches()]
    branches = [name for name in dict.fromkeys([*followed, *known]) if name != project.branch]
    return visit.render(
        "history",
        tab="history",
        page=page,
        is_uncounted=bool(query.kernel) and page.has_next(),
        commits=with_summaries(page, mark_gaps=not any(query[1:]) and query.branch != EVERY_BRANCH),
        query=query,
        is_filtered=any(query[1:]),
        backfilled=query.branch if query.branch in followed else "",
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
    tags = tags_by_commit(commits[0].project) if commits else {}
    return [
        CommitRow(commit, by_commit.get(commit.pk, []), gaps.get(commit.pk, 0), tags.get(commit.sha, ()))
        for commit in commits
    ]


@project_page(Role.MAINTAINER, ACT)
def backfill(visit: ProjectVisit) -> HttpResponse:
    if not (count := visit.posted("count").strip()).isdecimal() or len(count) > 9:
        raise ConfigError("Give the number of commits to measure.")
    branch = find_branch(visit.project, visit.posted("branch"))
    commits, jobs = job_actions.backfill_commits(visit.project, int(count), branch)
    url = visit.url("history") + (f"?{urlencode({'branch': branch.key})}" if branch.key else "")
    if jobs:
        return visit.done(f"{plural(jobs, 'build')} queued.", url)
    if commits:
        return visit.unchanged(
            f"No build was queued: {plural(commits, 'commit')} had no config that works.", url
        )
    return visit.unchanged("Nothing is left to measure.", url)


@project_page(Role.MAINTAINER, ACT)
def measure(visit: ProjectVisit) -> HttpResponse:
    commit, jobs = job_actions.measure_commit(visit.project, visit.posted("ref").strip())
    if jobs:
        return visit.done(f"{plural(jobs, 'build')} of {commit} queued.", commit.get_absolute_url())
    state = "is waiting already" if commit.status == "pending" else "has its result already"
    reason = commit.problem or f"{commit} {state}."
    return visit.unchanged(f"Nothing was queued. {reason}", commit.get_absolute_url())
