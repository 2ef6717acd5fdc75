"""A project's forge, and its outgoing webhooks."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Query, Schema

from dashboard.accounts.roles import Role
from dashboard.api.core import Body, Id, Items, Paging, Text, api, project_of
from dashboard.connections.connecting import check_connection, connect, disconnect, renew_webhook_secret
from dashboard.forges.client import Connection
from dashboard.hooks.sending import add_hook, resend
from dashboard.models.forges import Forge
from dashboard.models.hooks import Delivery, Hook
from dashboard.records.site import DeliveryRecord, delivery_record


class ForgeIn(Body):
    kind: Literal["github", "gitlab", "gitea"]
    url: Text
    repository: Text
    token: Text = ""
    app_id: Text = ""
    app_key: Text = ""


class ForgeOut(Schema):
    kind: str
    url: str
    repository: str
    webhook_url: str
    webhook_secret: str
    heard_at: datetime | None
    error: str


class HookIn(Body):
    url: Text
    format: Literal["json", "slack"] = "json"


class HookOut(Schema):
    id: int
    host: str
    format: str
    secret: str
    label: str = ""

    @staticmethod
    def resolve_host(hook: Hook) -> str:
        return str(hook)


@api.get("/projects/{slug}/forge", response=ForgeOut)
def get_forge(request: HttpRequest, slug: str) -> Forge:
    """For administrators."""
    return get_object_or_404(Forge, project=project_of(request, slug, Role.ADMINISTRATOR))


@api.put("/projects/{slug}/forge", response=ForgeOut)
def put_forge(request: HttpRequest, slug: str, body: ForgeIn) -> Forge:
    """For administrators. The connection is tested first."""
    return connect(
        project_of(request, slug, Role.ADMINISTRATOR),
        body.kind,
        Connection(**body.model_dump(exclude={"kind"})),
    )


@api.delete("/projects/{slug}/forge", response={204: None})
def delete_forge(request: HttpRequest, slug: str) -> None:
    """For administrators."""
    disconnect(get_forge(request, slug).project)


@api.post("/projects/{slug}/forge/secret", response=ForgeOut)
def renew_forge_secret(request: HttpRequest, slug: str) -> Forge:
    """For administrators. The old secret of the webhook is refused from now on."""
    renew_webhook_secret(forge := get_forge(request, slug))
    return forge


@api.post("/projects/{slug}/forge/test", response={204: None})
def test_forge(request: HttpRequest, slug: str) -> None:
    """For administrators."""
    check_connection(get_forge(request, slug))


@api.get("/projects/{slug}/hooks", response=Items[HookOut])
def list_hooks(request: HttpRequest, slug: str, paging: Query[Paging]) -> object:
    """For maintainers."""
    return paging.of(project_of(request, slug, Role.MAINTAINER).hooks.order_by("pk"))


@api.post("/projects/{slug}/hooks", response=HookOut)
def create_hook(request: HttpRequest, slug: str, body: HookIn) -> Hook:
    """For maintainers."""
    return add_hook(project_of(request, slug, Role.MAINTAINER), body.url, body.format)


@api.delete("/projects/{slug}/hooks/{hook_id}", response={204: None})
def delete_hook(request: HttpRequest, slug: str, hook_id: Id) -> None:
    """For maintainers."""
    get_object_or_404(project_of(request, slug, Role.MAINTAINER).hooks, pk=hook_id).delete()


@api.get("/projects/{slug}/deliveries", response=Items[DeliveryRecord])
def list_deliveries(request: HttpRequest, slug: str, paging: Query[Paging]) -> object:
    """For maintainers. Newest first."""
    deliveries = Delivery.objects.filter(hook__project=project_of(request, slug, Role.MAINTAINER))
    return paging.of(deliveries.order_by("-pk"), delivery_record)


@api.post("/projects/{slug}/deliveries/{delivery_id}/resend", response={204: None})
def resend_delivery(request: HttpRequest, slug: str, delivery_id: Id) -> None:
    """For maintainers."""
    resend(
        get_object_or_404(Delivery, hook__project=project_of(request, slug, Role.MAINTAINER), pk=delivery_id)
    )
