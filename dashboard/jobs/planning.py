"""Decide which jobs a commit needs."""

from datetime import timedelta

from django.utils import timezone

from collectors.config.model import Build
from collectors.config.parse import parse_config
from dashboard.history.judging import rejudge_after, update_status
from dashboard.jobs.configs import CommitConfig, config_of
from dashboard.jobs.explanations import conclude
from dashboard.jobs.reuse import inputs_digest, reuse_base
from dashboard.models.history import Blob
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import NOT_MEASURED, Commit, Project

UPLOAD_DEADLINE = timedelta(hours=6)


def plan(project: Project, commits: list[Commit], kind: Batch.Kind, may_reuse: bool = True) -> int:
    """Measure these commits, in place of any jobs that they have. Returns the number of new jobs."""
    if not commits:
        return 0
    batch = new_batch(project, kind)
    # Oldest first, so that each can take over the result of the one before.
    return sum(
        len(plan_commit(it, batch, may_reuse=may_reuse)) for it in sorted(commits, key=lambda it: it.depth)
    )


def new_batch(project: Project, kind: Batch.Kind) -> Batch:
    return Batch.objects.create(
        project=project, kind=kind, has_news=kind in (Batch.Kind.PUSH, Batch.Kind.REBUILD)
    )


def plan_commit(
    commit: Commit,
    batch: Batch,
    config: CommitConfig | None = None,
    may_reuse: bool = True,
    by_upload: bool = False,
) -> list[Job]:
    config = config or config_of(batch.project, commit.sha, commit.trusted_sha)
    builds = adopt_config(commit, config)
    commit.jobs.filter(task__in=(Job.Task.MEASURE, Job.Task.REBUILD)).cancel()
    jobs = [new_job(commit, batch, build, config.text, by_upload) for build in builds]
    for job in jobs:
        job.may_reuse = may_reuse and bool(job.inputs)
        job.save()
    update_status(commit)
    for job in jobs:
        reuse_base(job)
    return jobs


def adopt_config(commit: Commit, config: CommitConfig) -> tuple[Build, ...]:
    builds = () if config.problem else parse_config(config.text).builds
    commit.has_own_config, commit.builds, commit.problem = (
        config.is_own,
        [it.name for it in builds],
        config.problem,
    )
    commit.save(update_fields=["has_own_config", "builds", "problem"])
    # The run of a build that stays serves until the new one arrives, so that alerts do not flicker.
    for run in commit.runs.filter(is_current=True).exclude(build__in=commit.builds):
        run.is_current = False
        run.save(update_fields=["is_current"])
        rejudge_after(commit, run.build)
    return builds


def new_job(commit: Commit, batch: Batch, build: Build, config_text: str, by_upload: bool) -> Job:
    """It is not yet saved."""
    job = Job(
        commit=commit,
        batch=batch,
        build=build.name,
        config_id=Blob.store(config_text.encode()),
        queue=build.queue,
        priority=batch.priority,
        is_trusted=not commit.trusted_sha,
    )
    if by_upload or batch.project.builder == Project.Builder.CI:
        job.state, job.lease_until = Job.State.AWAITED, timezone.now() + UPLOAD_DEADLINE
    elif build.paths:
        job.inputs = inputs_digest(batch.project.mirror_with(commit.sha), commit.sha, build, config_text)
    # An older worker would take `paths` for a mistake in the config.
    if not job.is_trusted or any(it.paths for it in parse_config(config_text).builds):
        job.protocol = 2
    return job


def cancel_commit(commit: Commit, reason: str) -> None:
    """Builds that it has had before keep their runs."""
    stopped = set(commit.jobs.deciding().values_list("build", flat=True))
    explaining = list(commit.jobs.unfinished().filter(task=Job.Task.EXPLAIN))
    commit.jobs.exclude(task=Job.Task.CONTROL).cancel()
    for job in explaining:  # a later commit's explanation may have waited for this one as its base
        conclude(job)
    if not commit.builds or stopped - set(
        commit.runs.filter(is_current=True).values_list("build", flat=True)
    ):
        commit.problem = commit.problem or f"{NOT_MEASURED} {reason}"
        commit.save(update_fields=["problem"])
    update_status(commit)


def hand_over(project: Project) -> None:
    """After a change of builder. Jobs that wait would otherwise wait for the one that is gone."""
    jobs = Job.objects.filter(batch__project=project)
    if project.builder != Project.Builder.CI:
        jobs.filter(state=Job.State.AWAITED, is_trusted=True).update(state=Job.State.QUEUED, lease_until=None)
        return
    others = jobs.unfinished().exclude(task=Job.Task.MEASURE)
    project.commits.filter(pk__in=others.values("commit")).update(
        is_unsettled=True
    )  # a status may wait for one
    others.cancel()
    waiting = jobs.filter(state=Job.State.QUEUED)
    history = waiting.filter(batch__kind=Batch.Kind.BACKFILL).values("commit")
    for commit in project.commits.filter(pk__in=history):
        cancel_commit(commit, "the project's own CI took over its builds.")
    waiting.update(state=Job.State.AWAITED, lease_until=timezone.now() + UPLOAD_DEADLINE)


def lacks_a_result(commit: Commit) -> bool:
    """Whether it has none that can be trusted, and none is on its way."""
    if commit.trusted_sha or commit.problem.startswith(NOT_MEASURED):
        return True
    return not commit.builds and not commit.problem


def trust(commit: Commit) -> Commit:
    """A fork's commit is in the repository now. It is built again, since its build could have forged a report."""
    if commit.trusted_sha:
        commit.trusted_sha = ""
        commit.save(update_fields=["trusted_sha"])
        commit.jobs.cancel()
        adopt_config(commit, CommitConfig("", False, f"{NOT_MEASURED} it was built only as a fork's."))
    return commit
