"""What a maintainer can do to alerts, one or many at a time."""

from collections.abc import Iterable
from typing import Literal

from django.contrib.auth.models import User
from django.db import transaction

from collectors.errors import ConfigError
from collectors.wording import printable
from dashboard.alerts.groups import groups_of, with_commits
from dashboard.hooks.events import alerts_changed
from dashboard.models.alerts import Alert, AlertEvent
from dashboard.models.projects import Project

Action = Literal["acknowledge", "resolve", "reopen"]

MAX_REASON = 2000

_EFFECTS = {
    "acknowledge": (Alert.State.ACKNOWLEDGED, AlertEvent.Kind.ACKNOWLEDGED),
    "resolve": (Alert.State.RESOLVED, AlertEvent.Kind.RESOLVED),
    "reopen": (Alert.State.OPEN, AlertEvent.Kind.REOPENED),
}


@transaction.atomic
def act(project: Project, ids: Iterable[int], action: str, user: User, reason: str) -> int:
    """Returns how many changed. One that a commit has fixed stays resolved, and no commit's status changes."""
    reason = printable(" ".join(reason.split()))
    if action not in _EFFECTS:
        raise ConfigError(f"The action is one of {', '.join(_EFFECTS)}.")
    if action == "resolve" and not reason:
        raise ConfigError("Say why it is resolved: the branch still has it.")
    if len(reason) > MAX_REASON:
        raise ConfigError(f"The reason has more than {MAX_REASON:,} characters.")
    project.lock()
    state, kind = _EFFECTS[action]
    wanted = set(ids)
    live = project.alerts.exclude(state=Alert.State.RESOLVED, is_dismissed=False).exclude(state=state)
    alerts = [it for it in with_commits(live) if it.pk in wanted]
    for alert in alerts:
        alert.state, alert.is_dismissed = state, action == "resolve"
    Alert.objects.bulk_update(alerts, ["state", "is_dismissed"], batch_size=200)
    events = [AlertEvent(alert=it, kind=kind, user=user, actor=user.username, reason=reason) for it in alerts]
    AlertEvent.objects.bulk_create(events, batch_size=500)
    alerts_changed(project, kind, groups_of(alerts), by=user.username, reason=reason)
    return len(alerts)
