"""What a maintainer can ask of the queue."""

from django.db import transaction

from collectors.errors import ConfigError
from dashboard.history.commit_graph import first_parent_line, track_commits
from dashboard.jobs.planning import cancel_commit, plan
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import Commit, Project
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
def cancel(commit: Commit, by: str) -> None:
    commit.project.lock()
    commit.refresh_from_db()
    if commit.jobs.unfinished().exists():
        commit.jobs.filter(task=Job.Task.CONTROL).cancel()
        cancel_commit(commit, f"{by} cancelled it.")
        settle(commit.project)


def backfill(project: Project, count: int) -> int:
    """Measure the newest `count` commits of the branch that never were."""
    project.needs_workers()
    if not 1 <= count <= MAX_BACKFILL:
        raise ConfigError(f"Backfill from 1 to {MAX_BACKFILL:,} commits at a time.")
    if not (tip := project.branch_commits().first()):
        raise ConfigError("The project follows no branch yet.")
    line = first_parent_line(project, tip.sha)
    with transaction.atomic():
        project.lock()
        known = set(project.commits.values_list("sha", flat=True))
        commits = track_commits(project, line, [sha for sha in line if sha not in known][:count])
        jobs = plan(project, commits, Batch.Kind.BACKFILL)
        settle(project)
    return jobs


def measure(project: Project, ref: str) -> Commit:
    """A branch, a tag or a commit of the repository itself, which a fork's is not."""
    project.needs_workers()
    sha = project.resolve(ref)
    if commit := project.commits.filter(sha=sha).first():
        return commit
    if not sha or not project.holds(sha):
        raise ConfigError(f'No branch or tag of the repository holds "{ref[:100]}".')
    line = first_parent_line(project, sha)
    with transaction.atomic():
        project.lock()
        plan(project, track_commits(project, line, [sha]), Batch.Kind.COMMIT)
        settle(project)
    return project.commits.get(sha=sha)
