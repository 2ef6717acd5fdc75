"""A fault that several branches have gets an alert on each. These functions lead from one to the others."""

from collections.abc import Iterable, Sequence

from django.db.models import Q

from dashboard.alerts.groups import with_commits
from dashboard.models.alerts import Alert, AlertEvent
from dashboard.models.projects import Branch, Project


def on_other_branches(alerts: Sequence[Alert]) -> dict[int, list[Alert]]:
    """Return, by each alert's id, the alerts of the same fault on other branches, oldest first."""
    if not alerts:
        return {}
    others = alerts[0].project.alerts.filter(rule__in={alert.rule for alert in alerts})
    if len(branches := {alert.branch for alert in alerts}) == 1:
        others = others.exclude(branch__in=branches)
    by_identity: dict[tuple[str, str, str], list[Alert]] = {}
    for other in with_commits(others):
        for identity in _identities(other):
            by_identity.setdefault(identity, []).append(other)
    found = {}
    for alert in alerts:
        alike = {other for identity in _identities(alert) for other in by_identity.get(identity, ())}
        shared = (other for other in alike if other.branch != alert.branch and _has_same_cause(alert, other))
        found[alert.pk] = sorted(shared, key=lambda other: other.pk)
    return found


def still_failing_on(alerts: Sequence[Alert]) -> list[str]:
    """Return the names of the other branches that have the fault of these alerts now."""
    others = (other for own in on_other_branches(alerts).values() for other in own)
    return branch_names(other for other in others if still_fails(other))


def still_fails(alert: Alert) -> bool:
    return alert.state != Alert.State.RESOLVED or alert.is_dismissed


def branch_names(alerts: Iterable[Alert]) -> list[str]:
    """The main branch first."""
    names = {alert.branch: alert.branch_name for alert in alerts}
    return [names[key] for key in sorted(names)]


def close_alerts(branch: Branch, reason: str) -> None:
    """For a branch that is no longer followed. Nothing was fixed, so nobody is told."""
    live = branch.alerts().filter(~Q(state=Alert.State.RESOLVED) | Q(is_dismissed=True))
    events = [AlertEvent(alert=alert, kind=AlertEvent.Kind.RESOLVED, reason=reason) for alert in live]
    AlertEvent.objects.bulk_create(events, batch_size=500)
    live.update(
        state=Alert.State.RESOLVED,
        is_dismissed=False,
        ending=Alert.Ending.REMOVED,
        ending_note=reason,
        is_fix_announced=True,
    )


def follows_several(project: Project) -> bool:
    """With one branch, pages and mail need not name it."""
    return bool(project.other_branches)


def _identities(alert: Alert) -> set[tuple[str, str, str]]:
    """A branch may have renamed the kernel since."""
    return {(alert.rule, alert.device, subject) for subject in (alert.first_subject, alert.subject)}


def _has_same_cause(one: Alert, other: Alert) -> bool:
    """The same commit, or a cherry-pick of it. With no commit to blame, two that fail now are taken as one."""
    first, second = one.first_commit, other.first_commit
    if (first.author, first.subject) == (second.author, second.subject):
        return True
    is_unexplained = any(
        not alert.last_good_commit_id or alert.cause == "toolchain" for alert in (one, other)
    )
    ended = [alert for alert in (one, other) if not still_fails(alert)]
    return is_unexplained and (not ended or (bool(one.thread_id) and one.thread_id == other.thread_id))
