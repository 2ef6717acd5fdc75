"""The events that go to a project's webhooks."""

import json
import uuid
from collections.abc import Iterable

from django.utils import timezone

from collectors.wording import shorten
from dashboard.alerts.groups import Group, topics_of
from dashboard.alerts.sharing import branch_names, follows_several
from dashboard.hooks.slack import Line, slack_body
from dashboard.models.hooks import Hook
from dashboard.models.projects import Project
from dashboard.models.pulls import Pull
from workers.site_url import site_url

_MAX_GROUPS, _MAX_IDS = 100, 1000


def alerts_changed(project: Project, kind: str, groups: list[Group], by: str = "", reason: str = "") -> None:
    if not groups:
        return
    shown = groups[:_MAX_GROUPS]
    data = {
        "groups": [_group(it) for it in shown],
        "count": len(groups),
        "by": by or None,
        "reason": reason or None,
    }
    endings = ", ".join(dict.fromkeys(it.lead.ending for it in groups if it.lead.ending))
    branches = ", ".join(branch_names(alert for group in groups for alert in group.alerts))
    headline = (
        f"{project}: {kind}"
        + (f" on {branches}" if follows_several(project) else "")
        + (f" as {endings}" if endings else "")
        + (f" by {by}" if by else "")
        + (f" ({reason})" if reason else "")
    )
    lines = [Line(it.title, site_url() + it.lead.get_absolute_url(), it.lead.message) for it in shown]
    _emit(project, project.hooks.all(), f"alerts.{kind}", data, headline, lines, topics_of(groups))


def pull_checked(pull: Pull) -> None:
    url = site_url() + pull.get_absolute_url()
    data = {
        "number": pull.number,
        "sha": pull.head.sha,
        "status": pull.status,
        "summary": pull.summary,
        "url": url,
    }
    # A channel does not want to hear of each one that passes.
    hooks = [it for it in pull.project.hooks.all() if it.format == Hook.Format.JSON or pull.status == "fail"]
    lines = [Line(f"{pull} {pull.title}", url, pull.summary)]
    _emit(
        pull.project,
        hooks,
        "pull.checked",
        data,
        f"{pull.project}: a pull request fails",
        lines,
        [f"#{pull.number}"],
    )


def ping(hook: Hook) -> None:
    _emit(hook.project, [hook], "ping", {}, f"{hook.project}: Boundwatch can reach this channel", [], [])


def _group(group: Group) -> dict[str, object]:
    lead = group.lead
    return {
        "title": shorten(group.title, 1000),
        "rule": lead.rule,
        "kernel": shorten(group.name, 1000),
        "devices": group.devices,
        "branches": branch_names(group.alerts),
        "message": lead.message,
        "evidence": lead.evidence,
        "cause": lead.cause or None,
        "first_sha": lead.first_commit.sha,
        "fix_sha": lead.fix_commit and lead.fix_commit.sha,
        "ending": lead.ending or None,
        "alert_ids": [alert.pk for alert in group.alerts[:_MAX_IDS]],
        "url": site_url() + lead.get_absolute_url(),
    }


def _emit(
    project: Project,
    hooks: Iterable[Hook],
    event: str,
    data: object,
    headline: str,
    lines: list[Line],
    topics: list[str],
) -> None:
    event_id, now = str(uuid.uuid4()), timezone.now().isoformat()
    whole = {"id": event_id, "event": event, "created_at": now, "project": project.slug, "data": data}
    for hook in hooks:
        body = slack_body(headline, lines) if hook.format == Hook.Format.SLACK else whole
        hook.deliveries.create(event=event, event_id=event_id, body=json.dumps(body), topics=topics)
