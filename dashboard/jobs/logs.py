"""Log lines about jobs."""

import logging

from collectors.wording import printable
from dashboard.base.logs import EMBEDDED_WORKER
from dashboard.models.jobs import Job

_jobs_logger = logging.getLogger("dashboard.jobs")


def job_fields(job: Job) -> dict[str, object]:
    """Named as in a worker's log, so that one search finds both sides."""
    commit = job.commit
    return {
        "job": job.pk,
        "project": commit.project.slug,
        "sha": commit.sha,
        "build": job.build,
        "worker": job.worker,
    }


def log_job(job: Job, event: str, level: int = logging.INFO) -> None:
    if job.worker != EMBEDDED_WORKER or level > logging.INFO:  # that one writes to this same log
        _jobs_logger.log(level, "%s %s: %s", job.commit.project, job, printable(event), extra=job_fields(job))
