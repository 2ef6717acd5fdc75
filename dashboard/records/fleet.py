from collections.abc import Iterable
from datetime import datetime

from typing_extensions import TypedDict

from dashboard.fleet.presence import present_workers, why_it_waits
from dashboard.models.fleet import Worker
from dashboard.models.jobs import Job


class JobRecord(TypedDict):
    id: int
    project: str
    sha: str
    build: str
    task: str
    queue: str
    state: str
    worker: str | None
    started_at: datetime | None
    waits_because: str | None
    faults: int
    last_fault: str | None


class WorkerRecord(TypedDict):
    name: str
    is_present: bool
    seen_at: datetime
    version: str
    queues: list[str]
    gpus: list[str]
    tools: list[str]
    sandbox: str | None
    trouble: str | None
    has_stopped: bool


def job_records(jobs: Iterable[Job]) -> list[JobRecord]:
    jobs = list(jobs)
    workers = present_workers() if any(job.state == Job.State.QUEUED for job in jobs) else []
    return [
        {
            "id": job.pk,
            "project": job.commit.project.slug,
            "sha": job.commit.sha,
            "build": job.build,
            "task": job.task,
            "queue": job.queue,
            "state": job.state,
            "worker": job.worker if job.state == Job.State.RUNNING else None,
            "started_at": job.started_at if job.state == Job.State.RUNNING else None,
            "waits_because": None if job.state == Job.State.RUNNING else why_it_waits(job, workers),
            "faults": job.faults,
            "last_fault": job.error or None,
        }
        for job in jobs
    ]


def worker_record(worker: Worker) -> WorkerRecord:
    said = worker.said
    return {
        "name": worker.name,
        "is_present": worker.is_present,
        "seen_at": worker.seen_at,
        "version": said.version,
        "queues": said.queues,
        "gpus": [f"{gpu.name} ({gpu.arch})" for gpu in said.gpus],
        "tools": [f"{tool.name} {tool.version}" for tool in said.tools],
        "sandbox": said.sandbox or None,
        "trouble": worker.refusal or said.trouble or None,
        "has_stopped": worker.has_stopped,
    }
