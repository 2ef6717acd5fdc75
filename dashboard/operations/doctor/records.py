"""What the database says of the site's health."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta

from django.apps import apps
from django.conf import settings
from django.db import connection
from django.db.models import Count
from django.utils import timezone

from collectors.wording import plural
from dashboard.base.schema import applied_migrations, insist_on_known, known_migrations, names
from dashboard.fleet.presence import present_workers, why_it_waits
from dashboard.models.fleet import Worker
from dashboard.models.forges import Forge
from dashboard.models.jobs import Job, StoredReport
from dashboard.models.projects import Project
from dashboard.operations.doctor.diagnosis import Diagnosis
from dashboard.operations.outboxes import OUTBOXES
from dashboard.operations.stored_secrets import opens, stored_secrets
from dashboard.outbox.models import Outgoing
from dashboard.pipeline.claims import suited_to
from workers.protocol import ClaimRequest

_STUCK_AFTER = timedelta(minutes=30)
_RECENT = timedelta(days=1)
_OUTBOX_REMEDIES = {
    "mail": "Look at BOUNDWATCH_EMAIL_URL, and at /mail/.",
    "forge": "Test the connection in the project's settings, under Forge.",
    "webhook": "Look at the deliveries in the project's settings.",
}


def database() -> Diagnosis:
    insist_on_known(applied := applied_migrations(), "The database")
    if missing := known_migrations() - applied:
        remedy = (
            "Make a backup, then start `boundwatch serve`, which applies them."
            if applied
            else "Start `boundwatch serve`, or restore a backup."
        )
        return Diagnosis("fail", "database", f"It lacks the migrations {names(missing)}", remedy)
    version = ".".join(map(str, connection.get_database_version()))
    return Diagnosis(
        "ok", "database", f"{connection.display_name} {version} answers, and has every migration"
    )


def secrets() -> Iterator[Diagnosis]:
    stored = list(stored_secrets(apps.get_models()))
    if settings.OLD_ENCRYPTION_KEY:
        yield Diagnosis(
            "warn", "secrets", "An old encryption key is still in use", "Run `boundwatch rotate-key`."
        )
        stored = [secret for secret in stored if not opens(settings.OLD_ENCRYPTION_KEY, secret.stored)]
    if lost := Counter(it.field for it in stored if not opens(settings.ENCRYPTION_KEY, it.stored)):
        listed = ", ".join(f"{field} ({count})" for field, count in lost.items())
        remedy = "Put the old BOUNDWATCH_ENCRYPTION_KEY back, or enter them again in the projects' settings."
        yield Diagnosis("fail", "secrets", f"The encryption key does not open these: {listed}", remedy)
    else:
        yield Diagnosis("ok", "secrets", f"{plural(len(stored), 'secret')} stored, and none is unreadable")


def fetches() -> Iterator[Diagnosis]:
    failing = Project.objects.exclude(fetch_error="").order_by("slug")
    for project in failing:
        remedy = f"Mend its URL or credentials: `boundwatch track URL --name {project}` tries at once."
        yield Diagnosis("fail", "fetch", f"{project}: {project.fetch_error}", remedy)
    if not failing:
        yield Diagnosis(
            "ok", "fetch", f"{plural(Project.objects.count(), 'project')}, and no fetch has failed"
        )


def forges() -> Iterator[Diagnosis]:
    failing = Forge.objects.exclude(error="").order_by("project__slug")
    for forge in failing:
        remedy = f"If its token is at fault, `boundwatch connect {forge.project}` takes a new one."
        yield Diagnosis("fail", "forges", f"{forge.project}: {forge.error}", remedy)
    if not failing:
        yield Diagnosis("ok", "forges", f"{Forge.objects.count():,} connected, and no call has failed")


def queues() -> Iterator[Diagnosis]:
    workers, waiting = present_workers(), Job.objects.filter(state=Job.State.QUEUED)
    unserved = waiting.filter(wants_tools="")  # a job stops asking for certain tools when no node has them
    for worker in {_kind_of(it): it for it in workers}.values():
        unserved = unserved.exclude(suited_to(worker))
    counts = dict(unserved.values_list("queue").annotate(Count("pk")))
    for name, count in sorted(counts.items()):
        for job in unserved.filter(queue=name)[:1]:
            reason = why_it_waits(job, workers)
            remedy = "" if "Start one" in reason else "Add a worker that can, or mend those on /workers/."
            yield Diagnosis("fail", "queues", f"No worker can take {plural(count, 'job')}. {reason}", remedy)
    if not counts:
        yield Diagnosis(
            "ok", "queues", f"{plural(len(workers), 'worker')}, and {plural(waiting.count(), 'job')} waiting"
        )
    if late := Job.objects.filter(
        state=Job.State.RUNNING, lease_until__lt=timezone.now() - timedelta(minutes=1)
    ).count():
        remedy = "Start `boundwatch serve` or `boundwatch background`, which does that."
        yield Diagnosis(
            "fail", "queues", f"Nothing has taken back {plural(late, 'job')} whose lease ran out", remedy
        )
    if unjudged := StoredReport.objects.filter(created_at__lt=timezone.now() - timedelta(minutes=5)).count():
        remedy = "See that `boundwatch serve` or `background` is running, and look at its log."
        yield Diagnosis("fail", "queues", f"{plural(unjudged, 'report')} not judged after 5 minutes", remedy)
    for row in Worker.objects.present().order_by("name"):
        if trouble := row.refusal or row.said.trouble:
            yield Diagnosis(
                "warn", "workers", f"{row} takes no jobs: {trouble}", "Run `boundwatch doctor` on that node."
            )


def outbox() -> Iterator[Diagnosis]:
    now, found = timezone.now(), []
    for kind, model in OUTBOXES.items():
        stuck = model.objects.filter(state=Outgoing.State.QUEUED, created_at__lt=now - _STUCK_AFTER)
        for note in stuck.order_by("-tries").values_list("note", flat=True)[:1]:
            text = f"{plural(stuck.count(), f'{kind} row')} unsent after {_STUCK_AFTER.seconds // 60} minutes"
            remedy = (
                _OUTBOX_REMEDIES[kind] if note else "See that `boundwatch serve` or `background` is running."
            )
            found.append(Diagnosis("fail", "outbox", f"{text}: {note or 'no try has ended'}", remedy))
        failed = model.objects.filter(state=Outgoing.State.FAILED, due_at__gt=now - _RECENT)
        for note in failed.order_by("-pk").values_list("note", flat=True)[:1]:
            text = f"{plural(failed.count(), f'{kind} row')} given up in the last day: {note}"
            found.append(Diagnosis("warn", "outbox", text, _OUTBOX_REMEDIES[kind]))
    yield from found or [Diagnosis("ok", "outbox", "Nothing is stuck")]


def _kind_of(worker: ClaimRequest) -> object:
    """A large fleet has few kinds, and each makes the query longer."""
    return (
        frozenset(worker.queues),
        worker.project_ids and frozenset(worker.project_ids),
        worker.protocol,
        bool(worker.sandbox),
        bool(worker.gpus),
        bool(worker.trouble),
    )
