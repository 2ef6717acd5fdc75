"""Look at a repository and its pull requests: when a webhook asks, and now and then in case one was missed."""

import logging
from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from collectors.errors import GitError
from dashboard.connections.pipelines import follow_pipelines
from dashboard.connections.writes import awake, note_trouble
from dashboard.forges.client import ForgeError
from dashboard.models.forges import Forge
from dashboard.models.projects import Project
from dashboard.outbox.sending import pause_seconds
from dashboard.pipeline.branch_sync import fetch_branch, sync
from dashboard.pipeline.other_branches import have_moved
from dashboard.pipeline.pull_sync import Listing, list_pulls, sync_pulls

logger = logging.getLogger(__name__)


def due_projects(among: QuerySet[Project] | None = None) -> list[Project]:
    """Those that were asked for come first."""
    now = timezone.now()
    polled = Q(poll_seconds__gt=0) & (Q(last__gt=0) | Q(forge__isnull=False))
    projects = (Project.objects.all() if among is None else among).filter(polled | Q(fetch_due_at__lte=now))
    return [
        it
        for it in projects.order_by(F("fetch_due_at").asc(nulls_last=True), "fetched_at")
        if (it.fetch_due_at and it.fetch_due_at <= now)
        or now >= it.fetched_at + timedelta(seconds=it.poll_seconds)
    ]


def poll_project(project: Project) -> None:
    """What cannot be reached is shown on the project's page, and tried again."""
    row = Project.objects.filter(pk=project.pk)
    # The request stands until the work is done, and one that comes meanwhile replaces it.
    retry_at = timezone.now() + timedelta(seconds=pause_seconds(2))
    was_asked = row.exclude(fetch_due_at=None).update(fetch_due_at=retry_at)
    row.update(fetched_at=timezone.now())
    project.refresh_from_db()
    forge, error = project.connected_forge, ""
    # Listed before the fetch, so that the mirror has the commits that the list names.
    listing = _list(forge) if forge else None
    try:
        fetched = project.url, project.branch
        branch = fetch_branch(project)
        project.refresh_from_db()
        if fetched != (project.url, project.branch):  # they were edited meanwhile
            project.ask_for_fetch()
            return
        tip = project.branch_commits().values_list("sha", flat=True).first()
        if branch[0] != tip or not project.is_following or have_moved(project):
            sync(project, branch, starts_following=not project.is_following)
            row.update(is_following=True)
        if forge and listing:
            sync_pulls(project, forge, listing)
    except GitError as fault:
        error = str(fault)
    if error and error != project.fetch_error:
        logger.warning("%s cannot be brought up to date, and will be tried again. %s", project, error)
    elif project.fetch_error and not error:
        logger.info("%s is up to date again.", project)
    row.update(fetched_at=timezone.now(), fetch_error=error)
    if was_asked and not error and (listing or not forge):
        row.filter(fetch_due_at=retry_at).update(fetch_due_at=None)


def _list(forge: Forge) -> Listing | None:
    if not awake().filter(pk=forge.pk).exists():
        return None
    try:
        listing = list_pulls(forge)
        follow_pipelines(forge)
    except ForgeError as error:
        note_trouble(forge, error, 1)
        return None
    if forge.error and not forge.writes.filter(state="queued").exclude(note="").exists():
        Forge.objects.filter(pk=forge.pk).update(error="")
    return listing
