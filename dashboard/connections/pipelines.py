"""Send a status again when its merge request gets another pipeline, which starts without it."""

from django.db.models import Value
from django.db.models.functions import Concat
from django.utils import timezone

from dashboard.connections.statuses import PULL_CONTEXT
from dashboard.forges.client import ForgeError
from dashboard.models.forges import Forge, ForgeWrite
from dashboard.models.pulls import Pull
from dashboard.outbox.sending import again

_MOST_AT_A_TIME = 50  # each takes a call, so more than that take turns


def follow_pipelines(forge: Forge) -> None:
    """A new pipeline does not count as a change of its merge request, so no list tells of it."""
    client, pulls = forge.client(), forge.project.pulls.filter(state=Pull.State.OPEN)
    targets = pulls.values(status_target=Concat("head__sha", Value(f" {PULL_CONTEXT}")))
    sent = forge.writes.filter(state=ForgeWrite.State.SENT, target__in=targets)
    for row in sent.filter(placement__pipelines__0__isnull=False).order_by("due_at")[:_MOST_AT_A_TIME]:
        try:
            has_moved = client.has_moved(row.status, row.shown)
        except ForgeError as error:
            if client.is_down(error):
                raise
            has_moved = False
        fields = again() if has_moved else {"due_at": timezone.now()}
        sent.filter(pk=row.pk, version=row.version).update(**fields)
