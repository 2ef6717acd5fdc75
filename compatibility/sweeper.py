"""The background work in threads of the caller's process, with no Celery. See `dashboard.background`."""

import contextlib
import logging
import threading
from collections.abc import Callable
from functools import partial

from celery import Celery
from django.db import Error as DatabaseFault
from django.db import connection, transaction

from compatibility.git_locks import remove_stale_locks
from compatibility.lanes import Lanes
from compatibility.leases import Leases
from dashboard.base.disk import disk_fault_behind
from dashboard.base.logs import described
from dashboard.connections.writes import deliver_to_forge, due_forges
from dashboard.hooks.sending import deliver_to_hook, due_hooks
from dashboard.jobs.rebuilds import plan_due_rebuilds
from dashboard.mail.outbox import deliver_due
from dashboard.models.projects import Commit, Project
from dashboard.operations.retention.pruning import prune_as_set
from dashboard.pipeline import claims
from dashboard.pipeline.polling import due_projects, poll_project
from dashboard.pipeline.settle import settle
from dashboard.pipeline.stored_reports import ingest_stored, projects_with_reports
from workers.app import make_app, wake

logger = logging.getLogger(__name__)

_TICK_SECONDS = 0.5
_PATIENCE_SECONDS = 3
_PAUSE_AFTER_FAULT_SECONDS = 5
_FETCHES_AT_ONCE = 4
_RECEIVERS_AT_ONCE = 8
_LONGEST_FIRST_WAIT_SECONDS = 60  # or a site that is restarted often would never do its rare chores


def start_sweeper(stop: threading.Event, site_answers: Callable[[], bool] = lambda: True) -> None:
    forges = Lanes("forges", due_forges, deliver_to_forge, _RECEIVERS_AT_ONCE, _PATIENCE_SECONDS)
    hooks = Lanes("webhooks", due_hooks, deliver_to_hook, _RECEIVERS_AT_ONCE, _PATIENCE_SECONDS)
    polls = Lanes("polling", _due_project_ids, _poll, _FETCHES_AT_ONCE, _PATIENCE_SECONDS, takes_turns=False)
    chores: tuple[tuple[str, Callable[[], None], float], ...] = (
        ("leases", Leases(site_answers).tend, _TICK_SECONDS),
        ("turns", _tend_turns, _TICK_SECONDS),
        ("wake-ups", partial(wake_workers, make_app()), _TICK_SECONDS),
        ("mail", deliver_due, _TICK_SECONDS),
        ("forges", forges.start_due, _TICK_SECONDS),
        ("webhooks", hooks.start_due, _TICK_SECONDS),
        ("polling", polls.start_due, _TICK_SECONDS),
        ("ingest", _ingest_reports, _TICK_SECONDS),
        ("settling", settle_leftovers, 2),
        ("rebuilds", plan_due_rebuilds, 60),
        ("mirrors", remove_stale_locks, 10),
        ("retention", prune_as_set, 3600),
    )
    for name, chore, seconds in chores:
        threading.Thread(target=_repeat, args=(name, chore, seconds, stop), name=name, daemon=True).start()


def tend_jobs(app: Celery) -> None:
    tend_leases()
    wake_workers(app)


def tend_leases() -> None:
    claims.release_expired()
    _tend_turns()


def _ingest_reports() -> None:
    for project_id in projects_with_reports():
        ingest_stored(project_id)


def _tend_turns() -> None:
    claims.preempt_advice()
    claims.forget_absent_tools()


def wake_workers(app: Celery) -> None:
    """This is also how a lost wake-up is sent again: the rows say what is waiting."""
    for name, jobs in claims.waiting_by_queue().items():
        wake(app, name, jobs)


def poll_due() -> None:
    for project in due_projects():
        poll_project(project)


def settle_leftovers() -> None:
    """Commits that were marked with no ingest to follow, as when a forge is connected."""
    faults = []
    for project in Project.objects.filter(pk__in=Commit.objects.filter(is_unsettled=True).values("project")):
        try:
            with transaction.atomic():
                project.lock()
                settle(project)
        except Exception as error:  # the other projects go on
            faults.append(error)
    if faults:
        raise faults[0]


def _due_project_ids() -> list[int]:
    return [project.pk for project in due_projects()]


def _poll(project_id: int) -> None:
    if not (project := Project.objects.filter(pk=project_id).first()):
        return
    try:
        poll_project(project)
    except Exception as error:  # it stays due
        logger.warning("Looking at %s failed, and will be tried again. %s", project, described(error))
        if full := disk_fault_behind(error):
            with contextlib.suppress(DatabaseFault):  # it may lie on the same disk
                Project.objects.filter(pk=project.pk).update(fetch_error=full)


def _repeat(name: str, chore: Callable[[], None], seconds: float, stop: threading.Event) -> None:
    last_fault, pause_seconds = "", min(seconds, _LONGEST_FIRST_WAIT_SECONDS)
    while not stop.wait(pause_seconds):
        try:
            chore()
            if last_fault:
                logger.info("The sweeper's %s chore works again.", name, extra={"chore": name})
            last_fault, pause_seconds = "", seconds
        except Exception as error:  # the database or the broker is away, and may come back
            if (fault := described(error)) != last_fault:
                message = "The sweeper's %s chore failed, and will be tried again. %s"
                logger.warning(message, name, fault, extra={"chore": name})
            last_fault, pause_seconds = fault, max(_PAUSE_AFTER_FAULT_SECONDS, seconds / 12)
            connection.close()
