"""What a maintainer can ask of the queue."""

from django.db import transaction

from collectors.errors import ConfigError
from dashboard.history.commit_graph import first_parent_line, track_commits
from dashboard.jobs.planning import cancel_commit, lacks_a_result, plan, trust
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import NOT_MEASURED, Branch, Commit, Project
from dashboard.models.pulls import Pull
from dashboard.pipeline.settle import settle

MAX_BACKFILL = 1000


@transaction.atomic
def rerun(commit: Commit) -> int:
    project = commit.project
    project.needs_workers()
    project.lock()
    commit.refresh_from_db()
    pulls = list(commit.pulls.filter(state=Pull.State.OPEN))
    is_approved = any(not pull.needs_approval for pull in pulls) or commit.jobs.exists()
    if commit.trusted_sha and not is_approved:
        raise ConfigError("This is a fork's commit. Approve it on its pull request's page.")
    jobs = plan(project, [commit], Batch.Kind.PULL if pulls else Batch.Kind.COMMIT, may_reuse=False)
    settle(project)
    return jobs


@transaction.atomic
def cancel(commit: Commit, by: str) -> int:
    """Return how many jobs it stopped."""
    commit.project.lock()
    commit.refresh_from_db()
    if count := commit.jobs.unfinished().count():
        commit.jobs.filter(task=Job.Task.CONTROL).cancel()
        cancel_commit(commit, f"{by} cancelled it.")
        settle(commit.project)
    return count


def backfill(project: Project, count: int, branch: Branch | None = None) -> int:
    """Return the number of jobs."""
    return backfill_commits(project, count, branch)[1]


def backfill_commits(project: Project, count: int, branch: Branch | None = None) -> tuple[int, int]:
    """Measure the branch's newest `count` commits that never were, or were cancelled. Count those, and the jobs."""
    project.needs_workers()
    if not 1 <= count <= MAX_BACKFILL:
        raise ConfigError(f"Backfill from 1 to {MAX_BACKFILL:,} commits at a time.")
    if not (tip := (branch or project.main_branch).tip()):
        raise ConfigError("The project follows no branch yet.")
    line = first_parent_line(project, tip.sha)
    with transaction.atomic():
        project.lock()
        known = set(project.commits.exclude(problem__startswith=NOT_MEASURED).values_list("sha", flat=True))
        shas = [sha for sha in line if sha not in known][:count]
        track_commits(project, line, shas)
        commits = list(map(trust, project.commits.filter(sha__in=shas)))
        jobs = plan(project, commits, Batch.Kind.BACKFILL)
        settle(project)
    return len(commits), jobs


def measure(project: Project, ref: str) -> Commit:
    """A branch, a tag or a commit of the repository itself, which a fork's is not."""
    return measure_commit(project, ref)[0]


def measure_commit(project: Project, ref: str) -> tuple[Commit, int]:
    """Return it, with the number of new jobs. One that has a result, or will have, gets none."""
    project.needs_workers()
    sha = project.resolve(ref)
    if (commit := project.commits.filter(sha=sha).first()) and not lacks_a_result(commit):
        return commit, 0
    if not sha or not ((commit and not commit.trusted_sha) or project.holds(sha)):
        if commit:
            return commit, 0
        raise ConfigError(f'No branch or tag of the repository holds "{ref[:100]}".')
    line = first_parent_line(project, sha)
    with transaction.atomic():
        project.lock()
        track_commits(project, line, [sha])
        commit = project.commits.get(sha=sha)
        jobs = plan(project, [trust(commit)], Batch.Kind.COMMIT) if lacks_a_result(commit) else 0
        settle(project)
    return project.commits.get(sha=sha), jobs
