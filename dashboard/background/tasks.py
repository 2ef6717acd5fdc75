"""All of the site's background work. Each task may be run at any time, any number of times."""

import contextlib
from functools import cache

from celery import Celery
from django.db import Error as DatabaseFault
from django.db import transaction

from dashboard.background.app import WORK, app, broker_queue, every, for_each, when
from dashboard.base.disk import disk_fault_behind
from dashboard.connections.writes import deliver_to_forge, due_forges
from dashboard.hooks.sending import deliver_to_hook, due_hooks
from dashboard.jobs.rebuilds import plan_due_rebuilds
from dashboard.mail.outbox import deliver_due
from dashboard.models.mail import Mail
from dashboard.models.operations import Mark
from dashboard.models.projects import Commit, Project
from dashboard.operations.metric_totals import add_own_timings
from dashboard.operations.retention.pruning import prune_as_set
from dashboard.outbox.sending import TURN_SECONDS, due_among
from dashboard.pipeline import claims, leases
from dashboard.pipeline.polling import due_projects, poll_project
from dashboard.pipeline.settle import settle
from dashboard.pipeline.stored_reports import ingest_stored, projects_with_reports
from workers.app import make_app, wake

_TICK_SECONDS = 0.5
_MINUTE, _HOUR = 60, 3600


@every(_TICK_SECONDS, "chores", _MINUTE)
def dispatch() -> None:
    """A queue that still holds messages gets no more. What they miss stays due."""
    due = [(work, messages) for work in WORK if (messages := work.due())]
    if not due:
        return
    with app.connection_for_write() as connection:
        channel = connection.default_channel
        busy = {
            work.queue for work, _ in due if channel.queue_declare(broker_queue(work.queue)).message_count
        }
        for work, messages in due:
            for ids in messages if work.queue not in busy else ():
                work.task.apply_async(ids, connection=connection, retry=False)


@every(max(leases.pulse_seconds() / 2, 1), "chores", 5 * _MINUTE)
def tend_leases() -> None:
    leases.tend_leases()
    claims.preempt_advice()
    claims.forget_absent_tools()


@when(claims.waiting_by_queue, "deliveries", _MINUTE)
def wake_workers() -> None:
    """This is also how a lost wake-up is sent again: the rows say what is waiting."""
    for name, jobs in claims.waiting_by_queue().items():
        wake(workers_app(), name, jobs)


@cache
def workers_app() -> Celery:
    return make_app()


@for_each(projects_with_reports, "ingest", 30 * _MINUTE)
def ingest_reports(project_id: int) -> None:
    ingest_stored(project_id, TURN_SECONDS)
    add_own_timings()


def _unsettled_projects() -> list[int]:
    return list(Commit.objects.filter(is_unsettled=True).values_list("project", flat=True).distinct())


@for_each(_unsettled_projects, "ingest", 30 * _MINUTE)
def settle_project(project_id: int) -> None:
    """For commits that were marked with no ingest to follow, as when a forge is connected."""
    for project in Project.objects.filter(pk=project_id):
        with transaction.atomic():
            project.lock()
            settle(project)


def _projects_to_poll() -> list[int]:
    return [project.pk for project in due_projects()]


@for_each(_projects_to_poll, "polls", 6 * _HOUR)  # a first fetch can be long; a silent one ends by itself
def poll(project_id: int) -> None:
    for project in due_projects(Project.objects.filter(pk=project_id)):
        try:
            poll_project(project)
        except Exception as error:
            if full := disk_fault_behind(error):
                with contextlib.suppress(DatabaseFault):  # it may lie on the same disk
                    Project.objects.filter(pk=project.pk).update(fetch_error=full)
            raise


@for_each(due_forges, "deliveries", 10 * _MINUTE)
def write_to_forge(forge_id: int) -> None:
    deliver_to_forge(forge_id)


@for_each(due_hooks, "deliveries", 10 * _MINUTE)
def call_webhook(hook_id: int) -> None:
    deliver_to_hook(hook_id)


@when(lambda: due_among(Mail.objects.all()).exists(), "deliveries", 10 * _MINUTE)
def send_mail() -> None:
    """There is one mail server, so one task serves all projects."""
    deliver_due(TURN_SECONDS)


@every(_MINUTE, "ingest", 10 * _MINUTE)
def plan_rebuilds() -> None:
    plan_due_rebuilds()


@every(_MINUTE, "ingest", _HOUR)
def prune() -> None:
    if not Mark.is_within("prune", _HOUR):
        Mark.set("prune")
        prune_as_set()
