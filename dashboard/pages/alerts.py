from urllib.parse import urlencode

from django.http import HttpResponse

from collectors.errors import ConfigError
from collectors.grouping import group_by
from collectors.wording import plural
from dashboard.accounts.roles import Role
from dashboard.alerts.groups import Group, find_alert, find_alerts, group_of, groups_of
from dashboard.alerts.relapses import earlier_alert, relapse_of
from dashboard.alerts.sharing import on_other_branches, still_fails
from dashboard.connections.links import commit_link
from dashboard.history.gaps import gap_between
from dashboard.jobs.explanations import alert_explanation
from dashboard.jobs.followups import ADVISABLE, alert_advice
from dashboard.jobs.patches import patch_for
from dashboard.models.alerts import AlertEvent
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import ACT, ProjectVisit, project_page
from dashboard.pages.rows import page_of
from dashboard.pipeline import alert_actions
from dashboard.records.history import AlertRecord, alert_record

_RESULTS = {"acknowledge": "acknowledged", "resolve": "resolved", "reopen": "open"}
_STATES = {
    "live": "Not resolved",
    "open": "Open",
    "acknowledged": "Acknowledged",
    "resolved": "Resolved",
    "all": "All",
}


@project_page()
def alerts(visit: ProjectVisit) -> HttpResponse:
    state = visit.get("state") or "live"
    found = find_alerts(
        visit.project, "" if state == "all" else state, visit.get("kernel"), visit.get("branch")
    )
    if wants_export(visit):
        return export(visit, f"{visit.project}-alerts", AlertRecord, map(alert_record, found))
    # Paged by first commit, which keeps each group whole.
    page = page_of(
        visit,
        found.prefetch_related(None)
        .order_by("-first_commit__depth")
        .values_list("first_commit", flat=True)
        .distinct(),
    )
    groups = groups_of(found.filter(first_commit__in=list(page)))
    return visit.render(
        "alerts",
        tab="alerts",
        groups=groups,
        page=page,
        state=state,
        states=_STATES,
        branches=[str(branch) for branch in visit.project.followed_branches()],
    )


@project_page()
def alert(visit: ProjectVisit, alert_id: str) -> HttpResponse:
    """A fault on the branch of the alert that is named, and how it stands on the others."""
    whole = group_of(named := find_alert(visit.project, int(alert_id)))
    group = Group([alert for alert in whole.alerts if alert.branch == named.branch])
    if wants_export(visit):
        return export(
            visit, f"{visit.project}-alert-{alert_id}", AlertRecord, map(alert_record, whole.alerts)
        )
    lead = group.lead
    events = AlertEvent.objects.filter(
        alert__first_commit=lead.first_commit_id, alert__rule=lead.rule
    ).order_by("pk")
    ids = {it.pk for it in group.alerts}
    # A bulk action is one line.
    alike = group_by(
        (it for it in events if it.alert_id in ids),
        lambda it: (it.kind, it.actor, it.reason, f"{it.created_at:%F %H:%M}"),
    )
    job, advice = alert_advice(lead)
    branch = visit.project.followed_branch(lead.branch)
    tip = branch.tip() if branch and still_fails(lead) else None
    shared = [*whole.alerts, *on_other_branches([lead])[lead.pk]]
    source, _, line = lead.place.rpartition(":")
    return visit.render(
        "alert",
        tab="alerts",
        group=group,
        alert=lead,
        source=(source, int(line)) if source and line.isdecimal() else (lead.place, None),
        forge_link=commit_link(visit.project, lead.first_commit.sha),
        page=page_of(visit, group.alerts),
        events=[(own[0], len(own)) for own in alike.values()],
        gap=gap_between(lead.last_good_commit, lead.first_commit),
        earlier=earlier_alert(lead),
        relapse=relapse_of(lead),
        explanation=alert_explanation(lead),
        advice=advice,
        advice_job=job,
        patch=patch_for(tip or lead.last_commit, job, advice.patch if advice else None),
        elsewhere=Group([alert for alert in shared if alert.branch != lead.branch]).by_branch,
        is_advisable=lead.rule in ADVISABLE,
        is_fixed=lead.state == "resolved" and not lead.is_dismissed,
    )


@project_page(Role.MAINTAINER, ACT)
def act(visit: ProjectVisit) -> HttpResponse:
    """Each `group` is the id of one of its alerts. With a `branch`, only its alerts on that one are meant."""
    chosen = visit.request.POST.getlist("group")
    if not chosen or not all(it.isdecimal() and len(it) < 19 for it in chosen):
        raise ConfigError("Tick at least one alert.")
    groups = [group_of(find_alert(visit.project, int(it))) for it in chosen]
    action, branch = visit.posted("action"), visit.posted("branch")
    alerts = [alert for group in groups for alert in group.alerts if branch in ("", alert.branch_name)]
    count = alert_actions.act(
        visit.project, [alert.pk for alert in alerts], action, visit.user, visit.posted("reason")
    )
    back = visit.url("alerts") + (f"?{urlencode({'branch': branch})}" if branch else "")
    back = visit.url("alert", chosen[0]) if visit.posted("back") else back
    if count:
        return visit.done(f"{plural(count, 'alert')} changed.", back)
    ended = sum(not still_fails(alert) for alert in alerts)
    reason = "a commit has ended it" if ended == len(alerts) else f"it is {_RESULTS[action]} already"
    return visit.unchanged(f"No alert changed: {reason}.", back)
