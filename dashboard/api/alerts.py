from datetime import datetime
from typing import Any

import msgspec
from django.http import HttpRequest
from ninja import Field, Query
from typing_extensions import TypedDict

from dashboard.accounts.roles import Role
from dashboard.accounts.visitors import user_of
from dashboard.alerts.groups import find_alert, find_alerts, group_of
from dashboard.api.core import Body, Count, Id, Items, Paging, Text, api, project_of, visitor
from dashboard.jobs.followups import alert_advice
from dashboard.pipeline.alert_actions import Action, act
from dashboard.records.history import AlertRecord, AlertState, alert_record


class EventRecord(TypedDict):
    kind: str
    by: str | None
    reason: str
    at: datetime


class AlertDetail(AlertRecord):
    cause_note: str
    group: list[int]
    events: list[EventRecord]
    advice: Any


class ActionIn(Body):
    ids: list[Id] = Field(max_length=100_000)
    action: Action
    reason: Text = ""


@api.get("/projects/{slug}/alerts", response=Items[AlertRecord])
def list_alerts(
    request: HttpRequest,
    slug: str,
    paging: Query[Paging],
    state: AlertState | None = None,
    kernel: str = "",
    branch: str = "",
) -> object:
    """One for each rule, kernel, build, device and branch; newest first."""
    return paging.of(find_alerts(project_of(request, slug), state or "", kernel, branch), alert_record)


@api.post("/projects/{slug}/alerts", response=Count)
def change_alerts(request: HttpRequest, slug: str, body: ActionIn) -> object:
    """For maintainers. Gives the number that changed."""
    project = project_of(request, slug, Role.MAINTAINER)
    return {"count": act(project, body.ids, body.action, user_of(visitor(request)), body.reason)}


@api.get("/projects/{slug}/alerts/{alert_id}", response=AlertDetail)
def get_alert(request: HttpRequest, slug: str, alert_id: Id) -> AlertDetail:
    """With the ids of all that share its cause."""
    alert = find_alert(project_of(request, slug), alert_id)
    return {
        **alert_record(alert),
        "cause_note": alert.cause_note,
        "group": [it.pk for it in group_of(alert).alerts],
        "events": [
            {"kind": it.kind, "by": it.actor or None, "reason": it.reason, "at": it.created_at}
            for it in alert.events.order_by("pk")
        ],
        "advice": msgspec.to_builtins(alert_advice(alert)[1]),
    }
