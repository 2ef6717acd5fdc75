"""Prometheus metrics. Gauges are read from the database at each scrape, so a restart does not reset them."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import Error as DatabaseFault
from django.db.models import Count, Min
from django.utils import timezone
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from collectors.config.model import DEFAULT_QUEUE
from dashboard.base.disk import site_folders
from dashboard.base.timings import PROCESS
from dashboard.models.alerts import Alert
from dashboard.models.fleet import Worker
from dashboard.models.forges import Forge
from dashboard.models.jobs import Job, StoredReport
from dashboard.models.projects import Project
from dashboard.operations.metric_totals import add_own_timings, total_timings
from dashboard.operations.outboxes import OUTBOXES
from dashboard.outbox.models import Outgoing

_WORKER_STATES = ("idle", "busy", "trouble", "refused", "gone")


def exposition() -> bytes:
    with contextlib.suppress(DatabaseFault):  # one that is full can still be read
        add_own_timings()
    registry = CollectorRegistry()
    registry.register(_State())
    registry.register(PROCESS)
    return generate_latest(registry)


class _State(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from _fleet()
        yield from _outbox()
        yield from _projects()
        yield from total_timings()
        free = {(role,): shutil.disk_usage(folder).free for role, folder in site_folders().items()}
        yield _gauge("disk_free_bytes", "Room on the disks of the site's folders.", ["folder"], free)


def _fleet() -> Iterator[Metric]:
    jobs = _by_labels(Job.objects.values_list("state", "queue").annotate(Count("pk")))
    busy = set(Job.objects.leased().values_list("worker", flat=True))
    states, serving = Counter[tuple[str, ...]](), Counter[tuple[str, ...]]()
    for worker in Worker.objects.all():
        states[(state := _state_of(worker, busy),)] += 1
        serving.update((queue,) for queue in set(worker.said.queues) if state in ("idle", "busy"))
    queues = {(DEFAULT_QUEUE,), *serving, *((queue,) for _, queue in jobs)}
    waiting = Job.objects.filter(state=Job.State.QUEUED).values_list("queue").annotate(Min("created_at"))

    every = [(state, *queue) for state in Job.State.values for queue in queues]
    yield _gauge("jobs", "Jobs.", ["state", "queue"], jobs, every)
    waits = {(queue,): _age_seconds(since) for queue, since in waiting}
    yield _gauge("oldest_wait_seconds", "Age of the oldest queued job.", ["queue"], waits, queues)
    oldest = StoredReport.objects.aggregate(since=Min("created_at"))["since"]
    age = {(): _age_seconds(oldest) if oldest else 0}
    yield _gauge("oldest_report_seconds", "Age of the oldest report that waits to be judged.", [], age)
    yield _gauge("workers", "Workers.", ["state"], states, [(it,) for it in _WORKER_STATES])
    yield _gauge("queue_workers", "Workers that are fit to take a queue's jobs.", ["queue"], serving, queues)


def _state_of(worker: Worker, busy: set[str]) -> str:
    if not worker.is_present:
        return "gone"
    if worker.refusal:
        return "refused"
    return "trouble" if worker.said.trouble else "busy" if worker.name in busy else "idle"


def _outbox() -> Iterator[Metric]:
    counts, ages = {}, {}
    for kind, model in OUTBOXES.items():
        for state, count, since in model.objects.values_list("state").annotate(
            Count("pk"), Min("created_at")
        ):
            counts[kind, state] = count
            if state == Outgoing.State.QUEUED:
                ages[kind,] = _age_seconds(since)
    every = [(kind, state) for kind in OUTBOXES for state in Outgoing.State.values]
    yield _gauge("outbox", "Mail, writes to forges and webhook deliveries.", ["kind", "state"], counts, every)
    kinds = [(kind,) for kind in OUTBOXES]
    yield _gauge(
        "outbox_oldest_seconds", "Age of the oldest that is still to be sent.", ["kind"], ages, kinds
    )


def _projects() -> Iterator[Metric]:
    fetches = {(slug,): bool(error) for slug, error in Project.objects.values_list("slug", "fetch_error")}
    forges = {(slug,): bool(error) for slug, error in Forge.objects.values_list("project__slug", "error")}
    alerts = _by_labels(Alert.objects.values_list("project__slug", "state").annotate(Count("pk")))
    every = [(*project, state) for project in fetches for state in Alert.State.values]
    yield _gauge("alerts", "Alerts.", ["project", "state"], alerts, every)
    yield _gauge("fetch_error", "1 if the project's last fetch failed.", ["project"], fetches)
    yield _gauge("forge_error", "1 if the last call to the project's forge failed.", ["project"], forges)


def _gauge(
    name: str,
    meaning: str,
    labels: Sequence[str],
    values: Mapping[Any, float],
    zeros: Iterable[tuple[str, ...]] = (),
) -> Metric:
    """An alerting rule cannot compare a series that is absent, so `zeros` are always there."""
    family = GaugeMetricFamily(f"boundwatch_{name}", meaning, labels=labels)
    for key in sorted({*values, *zeros}):
        family.add_metric(key, float(values.get(key, 0)))
    return family


def _by_labels(rows: Iterable[tuple[Any, ...]]) -> dict[tuple[str, ...], float]:
    return {row[:-1]: row[-1] for row in rows}


def _age_seconds(since: datetime) -> float:
    return max((timezone.now() - since).total_seconds(), 0)
