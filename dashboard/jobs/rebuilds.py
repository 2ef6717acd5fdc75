"""Build each branch's tip again now and then, to catch a compiler upgrade that no commit brought."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from collectors.report import Report
from collectors.rules.sameness import differing_kernels
from collectors.wording import plural
from dashboard.history.storage import report_of
from dashboard.jobs.planning import new_batch
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import Commit, Project


def plan_due_rebuilds() -> None:
    for project in Project.objects.filter(rebuild_hours__gt=0, last__gt=0, builder=Project.Builder.WORKERS):
        with transaction.atomic():
            project.lock()
            for tip in project.tips():
                _plan(project, tip)


def note_difference(job: Job, report: Report) -> None:
    """A rebuild takes nothing from the cache, so it is also the check of the run that it replaces."""
    if job.task != Job.Task.REBUILD or not report.is_complete:
        return
    if run := job.commit.runs.filter(build=job.build, is_current=True, is_complete=True).first():
        earlier = report_of(run)
        if keys := differing_kernels(earlier, report):
            cause = (
                "The compilers are the same, so suspect a dependency that has changed, `paths`, or the cache."
                if earlier.toolchain == report.toolchain
                else "The compilers have changed."
            )
            report.notes.append(
                f"This clean rebuild differs from the commit's earlier build in {plural(len(keys), 'kernel')}, "
                f"such as {keys[0]}. {cause}"
            )


def _plan(project: Project, tip: Commit) -> None:
    since, batch = timezone.now() - timedelta(hours=project.rebuild_hours), None
    for run in tip.runs.filter(is_current=True).select_related("job", "reused_from"):
        jobs = tip.jobs.filter(build=run.build, task__in=(Job.Task.MEASURE, Job.Task.REBUILD))
        # With steady reuse, it is the run that was really built that grows old.
        is_fresh = (run.reused_from or run).created_at > since
        if (
            is_fresh
            or jobs.unfinished().exists()
            or jobs.filter(task=Job.Task.REBUILD, created_at__gt=since).exists()
        ):
            continue
        batch = batch or new_batch(project, Batch.Kind.REBUILD)
        kept = {
            name: getattr(run.job, name) for name in ("build", "config_id", "queue", "protocol", "inputs")
        }
        tip.jobs.create(task=Job.Task.REBUILD, batch=batch, priority=batch.priority, **kept)
