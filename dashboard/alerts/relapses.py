"""A failure that comes back after its fix opens a new alert. These lead from one to the other."""

from django.db.models import Q, QuerySet

from dashboard.models.alerts import Alert


def earlier_alert(alert: Alert) -> Alert | None:
    """Return the alert of the same failure that was last fixed before this one began."""
    if not (branch := alert.first_commit.branch()):
        return None
    fixed = _alike(alert, alert.first_subject, "subject").filter(
        branch.holding("fix_commit"),
        branch__in=("", alert.branch),
        fix_commit__depth__lt=alert.first_commit.depth,
    )
    return fixed.order_by("-fix_commit__depth").first()


def relapse_of(alert: Alert) -> Alert | None:
    """Return the first alert of the same failure that began after this one's fix."""
    if not alert.fix_commit or not (branch := alert.project.followed_branch(alert.branch)):
        return None
    later = _alike(alert, alert.subject, "first_subject").filter(
        branch.holding("first_commit"), branch=alert.branch, first_commit__depth__gt=alert.fix_commit.depth
    )
    return later.order_by("first_commit__depth").first()


def _alike(alert: Alert, key: str, field: str) -> QuerySet[Alert]:
    """Either may have followed its kernel through a rename, so the end of one is matched to the start of the other."""
    builds = alert.build, alert.build_at_first
    alike = alert.project.alerts.filter(rule=alert.rule, device=alert.device, **{field: key})
    return alike.filter(Q(build__in=builds) | Q(first_build__in=builds))
