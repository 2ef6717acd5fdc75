"""One root cause is one group: a rule, a template and a first bad commit, on any devices and branches."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from django.db.models import Q, QuerySet

from collectors.errors import ConfigError
from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.wording import plural
from dashboard.history.browsing import NotFound
from dashboard.models.alerts import Alert
from dashboard.models.history import key_digest
from dashboard.models.projects import Project

_LIVE_FIRST = (Alert.State.OPEN, Alert.State.ACKNOWLEDGED, Alert.State.RESOLVED)


class Group(NamedTuple):
    alerts: list[Alert]  # the first speaks for them

    @property
    def lead(self) -> Alert:
        return self.alerts[0]

    @property
    def state(self) -> str:
        return self.lead.state

    @property
    def kernels(self) -> int:
        return len({alert.subject for alert in self.alerts})

    @property
    def devices(self) -> list[str]:
        return sorted({alert.device for alert in self.alerts if alert.device})

    @property
    def by_branch(self) -> list[Alert]:
        """The alert that speaks for each of its branches, the main one first."""
        leads = {alert.branch: alert for alert in reversed(self.alerts)}
        return [leads[key] for key in sorted(leads)]

    @property
    def name(self) -> str:
        """Empty if it is about a whole build."""
        return self.lead.subject if self.kernels == 1 else f"{_family(self.lead)}<…>"

    @property
    def title(self) -> str:
        count = f" ({plural(self.kernels, 'instantiation')})" if self.kernels > 1 else ""
        return (
            " on ".join(filter(None, (self.name + count, ", ".join(self.devices))))
            or f"build {self.lead.build}"
        )

    @property
    def suspects(self) -> int:
        """How many commits, up to its first, may have brought it. 0: it is older than all that was measured."""
        good = self.lead.last_good_commit
        return self.lead.first_commit.depth - good.depth if good else 0


def groups_of(alerts: Iterable[Alert]) -> list[Group]:
    found = group_by(alerts, lambda it: (it.first_commit_id, it.rule, _family(it)))
    return [
        Group(
            sorted(
                own, key=lambda it: (_LIVE_FIRST.index(it.state), it.subject, it.device, it.build, it.branch)
            )
        )
        for own in found.values()
    ]


def topics_of(groups: Iterable[Group]) -> list[str]:
    """Return what keeps the messages about these in order. It outlasts a rename, a rebase and a relapse."""
    names = {
        f"{alert.rule} {template_of(subject)}"
        for group in groups
        for alert in group.alerts
        for subject in (alert.first_subject, alert.subject)
    }
    return sorted(map(key_digest, names))


def group_of(alert: Alert) -> Group:
    alike = with_commits(alert.project.alerts.filter(first_commit=alert.first_commit_id, rule=alert.rule))
    return groups_of(it for it in alike if _family(it) == _family(alert))[0]


def count_groups(projects: QuerySet[Project]) -> Counter[int]:
    """Of those that are not resolved, by project."""
    rows = Alert.objects.filter(project__in=projects).exclude(state=Alert.State.RESOLVED)
    fields = rows.values_list("project", "first_commit", "rule", "kernel", "subject")
    return Counter(it[0] for it in {(*row[:3], template_of(row[3] or row[4])) for row in fields})


def find_alerts(project: Project, state: str = "", kernel: str = "", branch: str = "") -> QuerySet[Alert]:
    """Newest first. The state "live" is open or acknowledged. With no branch's name, those of every branch."""
    if state not in ("", "live", *Alert.State.values):
        raise ConfigError(f"A state is one of live, {', '.join(Alert.State.values)}.")
    alerts = project.alerts.filter(
        state__in=_LIVE_FIRST[:2] if state == "live" else [state] if state else _LIVE_FIRST
    )
    if kernel:
        alerts = alerts.filter(
            Q(subject__icontains=kernel[:4000]) | Q(first_subject__icontains=kernel[:4000])
        )
    if branch:
        alerts = alerts.filter(branch="" if branch == str(project.main_branch) else branch)
    return with_commits(alerts).order_by(
        "-first_commit__depth", "build", "subject", "device", "rule", "branch"
    )


def find_alert(project: Project, alert_id: int) -> Alert:
    if alert := project.alerts.filter(pk=alert_id).first():
        return alert
    raise NotFound("There is no such alert. One that was never told goes when its commit is measured again.")


def with_commits(alerts: QuerySet[Alert]) -> QuerySet[Alert]:
    """Many alerts share a commit, so each is loaded once, and not joined to each row."""
    commits = ("first_commit", "last_commit", "last_good_commit", "fix_commit")
    return alerts.prefetch_related("project", *(f"{name}__project" for name in commits))


def _family(alert: Alert) -> str:
    return template_of(alert.kernel or alert.subject)
