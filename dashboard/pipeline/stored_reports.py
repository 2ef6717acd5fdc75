"""A worker's upload is stored first, and judged afterwards. Each project's are judged in the order of arrival."""

import logging
import math
import time
from datetime import timedelta

import msgspec
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from collectors.advice.model import Advice
from collectors.errors import GitError
from collectors.explain.model import Explained
from collectors.report import Report
from collectors.tuning.model import Tuning
from dashboard.base.logs import described
from dashboard.base.timings import INGEST_SECONDS
from dashboard.jobs.explanations import check_size
from dashboard.jobs.logs import log_job
from dashboard.models.jobs import Job, StoredReport
from dashboard.outbox.sending import DATABASE_OUTAGES, pause_seconds
from dashboard.pipeline.ingest import end_job, ingest
from workers.protocol import LOG_TAIL_CHARACTERS, Upload, decode_upload, unpack

MAX_TRIES = 6

_RESULTS: dict[str, type] = {
    Job.Task.ADVISE: list[Advice],
    Job.Task.TUNE: Tuning,
    Job.Task.EXPLAIN: Explained,
}


def store_upload(job: Job, body: bytes) -> bool:
    """False if the job is no longer this attempt's. An upload that cannot be read raises, and is not stored."""
    _result_of(job, decode_upload(body))
    with transaction.atomic():
        if not Job.objects.leased().filter(pk=job.pk, attempt=job.attempt).update(lease_until=None):
            return False
        StoredReport.objects.create(job=job, body=body)
    return True


def take_upload_now(job: Job, upload: Upload) -> bool:
    """False if the job is no longer this attempt's."""
    with INGEST_SECONDS.time():
        if job.task in _RESULTS:
            error = upload.report.error or ""
            log = upload.log[-LOG_TAIL_CHARACTERS:] if error else ""
            is_taken = end_job(job, _result_of(job, upload), error, log)
        else:
            is_taken = ingest(job, upload.report, upload.log) is not None
    if is_taken:
        log_job(job, "done")
    return is_taken


def projects_with_reports() -> list[int]:
    return list(_due().order_by().values_list("job__batch__project", flat=True).distinct())


def ingest_stored(project_id: int, seconds: float = math.inf) -> None:
    """None is begun after that many seconds. One that cannot be judged holds up no other."""
    deadline = time.monotonic() + seconds
    own = _due().filter(job__batch__project=project_id).select_related("job__commit__project").order_by("pk")
    while time.monotonic() < deadline and (stored := own.first()):
        row = StoredReport.objects.filter(pk=stored.pk)
        # Counted first, since a report that is too large may kill this process.
        row.update(
            tries=F("tries") + 1, due_at=timezone.now() + timedelta(seconds=pause_seconds(stored.tries))
        )
        try:
            _ingest(stored)
        except (*DATABASE_OUTAGES, GitError, OSError):  # not the report's fault
            row.update(tries=min(stored.tries + 1, MAX_TRIES - 1))
            raise
        except Exception as error:
            log_job(stored.job, f"its report could not be judged. {described(error)}", logging.ERROR)
        else:
            row.delete()


def _due() -> QuerySet[StoredReport]:
    return StoredReport.objects.filter(due_at__lte=timezone.now())


def _ingest(stored: StoredReport) -> None:
    """For a job that has ended or was cancelled meanwhile, it does nothing."""
    if stored.tries < MAX_TRIES:
        take_upload_now(stored.job, unpack(bytes(stored.body), Upload))  # it was checked on arrival
    else:
        error = f"The site could not judge the report in {MAX_TRIES} tries. Its log says why."
        take_upload_now(stored.job, Upload(Report(build=stored.job.build, error=error), ""))


def _result_of(job: Job, upload: Upload) -> object:
    if job.task not in _RESULTS or upload.report.error:
        return None
    result: object = msgspec.json.decode(upload.result, type=_RESULTS[job.task])
    if isinstance(result, Explained):
        check_size(result)
    return msgspec.to_builtins(result)
