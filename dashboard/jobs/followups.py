"""Advice and tuning: jobs that follow a run, and hold up no status."""

from collections.abc import Iterable

import msgspec
from django.db.models import Q

from collectors.advice.model import Advice
from collectors.advice.subjects import BOUND_RULES
from collectors.errors import ConfigError
from collectors.rules.change import NEED_A_BASE
from collectors.tuning.model import Tuning
from dashboard.fleet.presence import present_workers
from dashboard.history.storage import build_of
from dashboard.history.tables import table_of
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Commit, Project
from workers.protocol import ClaimRequest

# A worker is given one commit, so it cannot see a finding that takes a base.
ADVISABLE = tuple(rule for rule in (*BOUND_RULES, "shared-memory") if rule not in NEED_A_BASE)


def offer_advice(run: Run, rules: Iterable[str]) -> Job | None:
    """Unasked, so only once, and only if a worker is there to work it out."""
    if not set(rules) & set(ADVISABLE):
        return None
    if job := latest_job(run.commit, run.build, Job.Task.ADVISE):
        return job
    return follow(run, Job.Task.ADVISE) if workers_for(run) else None


def workers_for(run: Run) -> list[ClaimRequest]:
    """Those that are there now, and could take a job that follows the run."""
    project = run.commit.project
    return [
        worker
        for worker in (present_workers() if project.builder != Project.Builder.CI else [])
        if run.job.queue in worker.queues and worker.protocol >= 2
        if worker.project_ids is None or project.pk in worker.project_ids
    ]


def ask_for_advice(run: Run) -> Job:
    run.commit.project.needs_workers()
    job = latest_job(run.commit, run.build, Job.Task.ADVISE)
    return job if job and job.state in Job.UNFINISHED else follow(run, Job.Task.ADVISE)


def ask_for_tuning(run: Run, key: str) -> Job:
    run.commit.project.needs_workers()
    if not build_of(run).run:
        raise ConfigError(f'Tuning times the build\'s own program, and "{run.build}" has no `run` command.')
    if (points := table_of(run).get(key)) and not any(it.arch.startswith("sm_") for it in points.values()):
        raise ConfigError("This kernel is for AMD, whose kernels are not timed.")
    job = latest_job(run.commit, run.build, Job.Task.TUNE, key)
    return job if job and job.state in Job.UNFINISHED else follow(run, Job.Task.TUNE, key)


def latest_job(commit: Commit, build: str, task: Job.Task, key: str = "") -> Job | None:
    jobs = commit.jobs.filter(build=build, task=task, kernel=key).exclude(state=Job.State.CANCELLED)
    return jobs.order_by("-pk").first()


def latest_tuning(run: Run, key: str) -> Job | None:
    """At this commit, or else at the nearest before it on the branch."""
    branch = run.commit.branch() or run.commit.project.main_branch
    jobs = Job.objects.filter(
        task=Job.Task.TUNE, batch__project=run.commit.project_id, build=run.build, kernel=key
    )
    jobs = jobs.filter(Q(commit=run.commit) | Q(branch.holding("commit"), commit__depth__lt=run.commit.depth))
    return (
        jobs.exclude(state=Job.State.CANCELLED)
        .select_related("commit__project")
        .order_by("-commit__depth", "-pk")
        .first()
    )


def advice_of(job: Job | None) -> list[Advice]:
    return msgspec.convert(job.result, list[Advice]) if job and job.result else []


def tuning_of(job: Job | None) -> Tuning | None:
    return msgspec.convert(job.result, Tuning) if job and job.result else None


def advice_for(advice: list[Advice], rule: str, subject: str) -> Advice | None:
    return next((it for it in advice if it.rule == rule and subject in (it.key, it.kernel)), None)


def alert_advice(alert: Alert) -> tuple[Job | None, Advice | None]:
    """From the newest of its commits that has any."""
    branch = alert.last_commit.branch() or alert.project.main_branch
    jobs = Job.objects.filter(task=Job.Task.ADVISE, batch__project=alert.project_id, build=alert.build)
    jobs = jobs.filter(
        branch.holding("commit"), commit__depth__range=(alert.first_commit.depth, alert.last_commit.depth)
    )
    jobs = jobs.exclude(state=Job.State.CANCELLED).select_related("commit__project")
    job = jobs.order_by("-commit__depth", "-pk").first()
    return job, advice_for(advice_of(job), alert.rule, alert.subject)


def follow(run: Run, task: Job.Task, key: str = "", like: Run | None = None) -> Job:
    """Queue a job for the run's commit and build. With `like`, it has that run's batch and compilers."""
    like = like or run
    return run.commit.jobs.create(
        task=task,
        kernel=key,
        batch_id=like.job.batch_id,
        build=run.build,
        config_id=run.job.config_id,
        queue=run.job.queue,
        priority=Job.LATER_PRIORITY,
        is_trusted=run.job.is_trusted,
        wants_tools=like.job.worker_tools if task != Job.Task.TUNE else "",
        protocol=2,
    )
