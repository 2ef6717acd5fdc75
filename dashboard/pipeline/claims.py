"""Hand jobs out under a lease, and take back those whose worker has gone quiet."""

import logging
import secrets
from datetime import datetime, timedelta

from django.conf import settings
from django.db import connection
from django.db.models import Count, F, Max, Q, QuerySet
from django.utils import timezone

from collectors.report import Report
from dashboard.fleet.abilities import can_build, is_better_left
from dashboard.fleet.presence import tools_digest
from dashboard.jobs.explanations import wanted_by
from dashboard.jobs.logs import log_job
from dashboard.jobs.planning import UPLOAD_DEADLINE
from dashboard.models.fleet import Worker
from dashboard.models.history import Blob
from dashboard.models.jobs import Batch, Job
from dashboard.pipeline.ingest import end_job, ingest
from workers.protocol import Claim, ClaimRequest, Task

MAX_FAULTS = 3

_TASKS: dict[str, Task] = {Job.Task.ADVISE: "advise", Job.Task.TUNE: "tune", Job.Task.EXPLAIN: "explain"}
_PATIENCE = timedelta(seconds=3)  # an idle worker would have taken it by then
_CANDIDATES = 32


def claim(request: ClaimRequest) -> Claim | None:
    """The most urgent job that this worker can do. Among equally urgent ones, projects take turns."""
    waiting = Job.objects.filter(suited_to(request), state=Job.State.QUEUED)
    while candidates := _next_in_line(waiting):
        for job in candidates:
            if not can_build(request, job) or is_better_left(request, job):
                waiting = waiting.exclude(config=job.config_id, build=job.build)
                break
            attempt, now = secrets.token_hex(16), timezone.now()
            taken = {
                "state": Job.State.RUNNING,
                "attempt": attempt,
                "started_at": now,
                "lease_until": _lease_end(),
            }
            taken |= {"worker": request.worker, "worker_tools": tools_digest(request)}
            # Taking it comes last: after that, a fault would leave the job with a worker that never heard of it.
            claimed = _claim_of(job, attempt)
            Batch.objects.filter(pk=job.batch_id).update(served_at=now)
            if Job.objects.filter(pk=job.pk, state=Job.State.QUEUED).update(**taken):
                job.worker = request.worker
                log_job(job, f"taken by {request.worker}")
                return claimed
    return None


def suited_to(request: ClaimRequest) -> Q:
    if request.trouble:
        return Q(pk=None)
    suits = Q(
        queue__in=request.queues, protocol__lte=request.protocol, wants_tools__in=("", tools_digest(request))
    )
    suits &= Q() if request.project_ids is None else Q(batch__project__in=request.project_ids)
    suits &= Q() if request.sandbox else Q(is_trusted=True)
    suits &= Q() if request.can_explain else ~Q(task=Job.Task.EXPLAIN)
    return suits if request.can_tune else suits & ~Q(task=Job.Task.TUNE)


def renew(job: Job, log_tail: str = "") -> bool:
    """Extend the lease, and note that its worker is present. False if the attempt no longer holds the job."""
    # A large fleet calls this a hundred times a second, and the ORM takes longer to write these than they take to run.
    stamp = connection.ops.adapt_datetimefield_value
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE dashboard_job SET lease_until = %s, log_tail = COALESCE(%s, log_tail) "
            "WHERE id = %s AND attempt = %s AND state = %s AND lease_until IS NOT NULL",
            [stamp(_lease_end()), log_tail or None, job.pk, job.attempt, Job.State.RUNNING.value],
        )
        if not cursor.rowcount:
            return False
        cursor.execute(
            "UPDATE dashboard_worker SET seen_at = %s WHERE name = (SELECT worker FROM dashboard_job WHERE id = %s)",
            [stamp(timezone.now()), job.pk],
        )
    return True


def release(job: Job, fault: str | None) -> None:
    """Queue it again. A job that keeps losing its node ends as an error, never as a regression."""
    if not fault or job.faults + 1 < MAX_FAULTS:
        fields = {"faults": F("faults") + 1, "error": fault} if fault else {}
        if _still_held(job).update(
            state=Job.State.QUEUED, attempt="", lease_until=None, log_tail="", **fields
        ):
            log_job(job, f"queued again. {fault or ''}".strip(), logging.WARNING if fault else logging.INFO)
        return
    error = f"Given up after {MAX_FAULTS} attempts. The last: {fault}"
    is_measure = job.task == Job.Task.MEASURE
    if ingest(job, Report(build=job.build, error=error), "") if is_measure else end_job(job, error=error):
        log_job(job, error, logging.ERROR)


def release_expired() -> None:
    late = Job.objects.filter(lease_until__lt=timezone.now())
    for job in late.filter(state=Job.State.RUNNING):
        if late.filter(pk=job.pk).exists():  # giving one up can take long enough for another to be heard from
            release(job, f"worker {job.worker} stopped answering.")
    for job in late.filter(state=Job.State.AWAITED):
        hours = UPLOAD_DEADLINE // timedelta(hours=1)
        ingest(job, Report(build=job.build, error=f"CI uploaded no report of it within {hours} hours."), "")


def release_held_by(worker: str, fault: str | None) -> None:
    held = Q(worker=worker) | Q(worker__startswith=f"{worker}/")  # one process for each GPU
    for job in Job.objects.leased().filter(held):
        release(job, fault)


def preempt_advice() -> None:
    """Advice and explanations never delay a status: their worker is taken back for a job that has had to wait."""
    urgent = Job.objects.filter(state=Job.State.QUEUED, priority__gt=Job.LATER_PRIORITY)
    urgent = urgent.filter(created_at__lt=timezone.now() - _PATIENCE)
    for job in Job.objects.leased().filter(task__in=(Job.Task.ADVISE, Job.Task.EXPLAIN)):
        worker = Worker.objects.filter(name=job.worker).first()
        if worker and _would_take_one(worker.said, urgent):
            release(job, None)


def forget_absent_tools() -> None:
    """A control waits for a node with certain compilers only while there is one that could take it."""
    choosy = Job.objects.filter(state=Job.State.QUEUED).exclude(wants_tools="")
    for job in choosy:
        present = Worker.objects.present().filter(tools_digest=job.wants_tools, refusal="")
        if not any(_would_take_one(worker.said, choosy.filter(pk=job.pk)) for worker in present):
            choosy.filter(pk=job.pk).update(wants_tools="")


def renew_all() -> None:
    """While the site was down no heartbeat could arrive, which is no fault of the workers."""
    Job.objects.leased().update(lease_until=_lease_end())


def waiting_by_queue() -> dict[str, int]:
    return dict(Job.objects.filter(state=Job.State.QUEUED).values_list("queue").annotate(Count("pk")))


def _would_take_one(worker: ClaimRequest, jobs: QuerySet[Job]) -> bool:
    suited = jobs.filter(suited_to(worker))
    while job := suited.first():
        if can_build(worker, job) and not is_better_left(worker, job):
            return True
        suited = suited.exclude(config=job.config_id, build=job.build)
    return False


def _next_in_line(waiting: QuerySet[Job]) -> list[Job]:
    """Several, since other workers may be asking too."""
    urgency = dict(waiting.values_list("batch__project").annotate(Max("priority")))
    if not urgency:
        return []
    priority = max(urgency.values())
    projects = [project for project, own in urgency.items() if own == priority]
    if len(projects) > 1:
        running = (
            Job.objects.filter(state=Job.State.RUNNING).values_list("batch__project").annotate(Count("pk"))
        )
        served = Batch.objects.filter(project__in=projects).values_list("project").annotate(Max("served_at"))
        busy, last = dict(running), {project: time.timestamp() for project, time in served if time}
        projects.sort(key=lambda project: (busy.get(project, 0), last.get(project, 0), project))
    own = waiting.filter(priority=priority, batch__project=projects[0]).select_related("commit__project")
    return list(own.order_by("batch", "-commit__depth", "pk")[:_CANDIDATES])


def _claim_of(job: Job, attempt: str) -> Claim:
    project = job.commit.project
    return Claim(
        job.pk,
        attempt,
        settings.LEASE_SECONDS,
        project.slug,
        job.commit.sha,
        job.build,
        Blob.load(job.config_id).decode(),
        task=_TASKS.get(job.task, "measure"),
        kernel=job.kernel,
        is_trusted=job.is_trusted,
        allow_network=project.allow_network,
        project_id=project.pk,
        wanted=wanted_by(job) if job.task == Job.Task.EXPLAIN else [],
        is_clean=job.task == Job.Task.REBUILD or (job.task == Job.Task.MEASURE and _has_run(job)),
    )


def _has_run(job: Job) -> bool:
    """Whoever has a whole result measured again doubts it."""
    return job.commit.runs.filter(build=job.build, is_complete=True, job__config=job.config_id).exists()


def _still_held(job: Job) -> QuerySet[Job]:
    return Job.objects.leased().filter(pk=job.pk, attempt=job.attempt)


def _lease_end() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
