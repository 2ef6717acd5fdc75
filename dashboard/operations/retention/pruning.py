import logging
from dataclasses import dataclass
from datetime import datetime

from django.conf import settings
from django.contrib.sessions.models import Session
from django.db import transaction
from django.utils import timezone

from collectors.wording import plural
from dashboard.base.retention_policy import Policy, cutoff
from dashboard.models.fleet import Worker
from dashboard.models.forges import Forge
from dashboard.models.hooks import Delivery
from dashboard.models.mail import Mail
from dashboard.models.projects import Project
from dashboard.models.pulls import Pull
from dashboard.operations.retention.blobs import remove_orphans
from dashboard.operations.retention.logs import remove_logs
from dashboard.operations.retention.pulls import remove_pulls
from dashboard.outbox.models import Outgoing

logger = logging.getLogger(__name__)

_ROWS_AT_A_TIME = 500


@dataclass
class Pruned:
    logs: int = 0
    pulls: int = 0
    commits: int = 0
    messages: int = 0
    sessions: int = 0
    workers: int = 0
    blobs: int = 0
    is_finished: bool = True

    def __str__(self) -> str:
        counts = {
            "log": self.logs,
            "closed pull request": self.pulls,
            "off-branch commit": self.commits,
            "outbox row": self.messages,
            "expired session": self.sessions,
            "gone worker": self.workers,
            "unused blob": self.blobs,
        }
        removed = ", ".join(plural(count, noun) for noun, count in counts.items() if count) or "nothing"
        rest = (
            ""
            if self.is_finished
            else " Unused blobs are left for next time: a backup or an ingest is reading."
        )
        return f"Removed {removed}.{rest}"


def prune(policy: Policy) -> Pruned:
    """Safe while the site runs."""
    pruned = Pruned()
    for project in Project.objects.order_by("pk"):
        if policy.pulls:
            pulls, commits = remove_pulls(project, cutoff(policy.pulls))
            pruned.pulls, pruned.commits = pruned.pulls + pulls, pruned.commits + commits
        if policy.logs:
            pruned.logs += remove_logs(project, cutoff(policy.logs))
    if policy.outbox:
        pruned.messages = _remove_messages(cutoff(policy.outbox))
    if policy.workers:
        pruned.workers = Worker.objects.filter(seen_at__lt=cutoff(policy.workers)).delete()[0]
    pruned.sessions = Session.objects.filter(expire_date__lt=timezone.now()).delete()[0]
    pruned.blobs, pruned.is_finished = remove_orphans()
    return pruned


def prune_as_set() -> None:
    if (pruned := prune(settings.RETENTION)) != Pruned():
        logger.info("%s", pruned)


def _remove_messages(before: datetime) -> int:
    ended = (Outgoing.State.SENT, Outgoing.State.KEPT, Outgoing.State.FAILED)
    old = {"state__in": ended, "due_at__lt": before}
    removed = Mail.objects.filter(**old).delete()[0] + Delivery.objects.filter(**old).delete()[0]
    for forge in Forge.objects.select_related("project"):
        with transaction.atomic():
            forge.project.lock()
            live = _live_targets(forge.project)
            writes = forge.writes.filter(**old)
            stale = [pk for pk, target in writes.values_list("pk", "target") if target.split()[0] not in live]
            for start in range(0, len(stale), _ROWS_AT_A_TIME):
                removed += writes.filter(pk__in=stale[start : start + _ROWS_AT_A_TIME]).delete()[0]
    return removed


def _live_targets(project: Project) -> set[str]:
    """A write's row is also how we know what the forge shows, and which comment is ours."""
    return {
        *(f"#{number}" for number in project.pulls.values_list("number", flat=True)),
        *project.pulls.filter(state=Pull.State.OPEN).values_list("head__sha", flat=True),
        *(tip.sha for tip in project.tips()),
    }
