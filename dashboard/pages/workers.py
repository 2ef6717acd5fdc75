"""The fleet: who does what, and why a job waits."""

from django.http import HttpResponse

from collectors.grouping import group_by
from dashboard.accounts.roles import Role
from dashboard.models.accounts import Token
from dashboard.models.fleet import Worker
from dashboard.models.jobs import Job
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import Visit, site_page
from dashboard.pages.rows import page_of
from dashboard.records.fleet import WorkerRecord, job_records, worker_record

_SCOPES = (Token.Scope.WORKER.value, Token.Scope.METRICS.value)


@site_page(Role.VIEWER)
def workers(visit: Visit) -> HttpResponse:
    """Of a project that the visitor may not see, a worker is only said to be busy."""
    records = [worker_record(it) for it in Worker.objects.order_by("name")]
    if wants_export(visit):
        return export(visit, "workers", WorkerRecord, records)
    jobs = Job.objects.filter(batch__project__in=visit.visitor.projects()).in_line()
    running = group_by(job_records(jobs.leased()), lambda it: it["worker"])
    busy = set(Job.objects.leased().values_list("worker", flat=True))
    page = page_of(visit, jobs.exclude(state=Job.State.RUNNING))
    tokens = Token.objects.filter(scope__in=_SCOPES, revoked_at=None)
    return visit.render(
        "workers",
        workers=[
            (it, running.get(it["name"], []), it["name"] in busy)
            for it in sorted(records, key=lambda it: not it["is_present"])
        ],
        page=page,
        scopes=_SCOPES,
        jobs=job_records(page),
        tokens=tokens.order_by("pk") if visit.visitor.is_administrator else None,
    )
