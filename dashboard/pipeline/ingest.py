"""Take in what a job gave: all of what follows from it happens in one transaction, or none."""

from django.db import transaction

from collectors.report import Report
from dashboard.history.recording import record
from dashboard.jobs.explanations import conclude
from dashboard.jobs.rebuilds import note_difference
from dashboard.jobs.reuse import share_result
from dashboard.models.history import Run
from dashboard.models.jobs import Job
from dashboard.pipeline.settle import settle


@transaction.atomic
def ingest(job: Job, report: Report, log: str) -> Run | None:
    """None if the job is no longer in the state, and the attempt, in which the caller saw it."""
    if not _finish(job, log_tail=""):
        return None
    note_difference(job, report)
    run = record(job, report, log)
    share_result(run)
    settle(job.commit.project)
    return run


@transaction.atomic
def end_job(job: Job, result: object = None, error: str = "", log: str = "") -> bool:
    """For a job that gives no run: advice, tuning, an explanation, or a second build that came to nothing."""
    if not _finish(job, result=result, error=error, log_tail=log):
        return False
    if job.task == Job.Task.EXPLAIN:
        conclude(job)
    job.commit.project.commits.filter(pk=job.commit_id).update(is_unsettled=True)
    settle(job.commit.project)
    return True


def _finish(job: Job, **fields: object) -> bool:
    job.commit.project.lock()
    unchanged = Job.objects.unfinished().filter(pk=job.pk, state=job.state, attempt=job.attempt)
    if not unchanged.update(state=Job.State.DONE, lease_until=None, **fields):
        return False
    job.commit.refresh_from_db()
    return True
