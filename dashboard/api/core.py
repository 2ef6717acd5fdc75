"""The API object, who may call it, and how it refuses."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar

from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from ninja import Field, NinjaAPI, Schema
from ninja.security.base import AuthBase
from ninja.utils import check_csrf
from pydantic import AfterValidator, ConfigDict

from collectors.errors import BoundwatchError
from dashboard.accounts.roles import Role, Visitor
from dashboard.accounts.visitors import Unauthenticated, project_for, visitor_of
from dashboard.history.browsing import NotFound
from dashboard.models.projects import Project

_T = TypeVar("_T")


class _Auth(AuthBase):
    """A token, or a browser's session, or nobody: a public project needs neither."""

    openapi_type = "http"
    openapi_scheme = "bearer"

    def __call__(self, request: HttpRequest) -> Visitor:
        visitor = visitor_of(request)
        if visitor.user and not visitor.token and check_csrf(request):
            raise PermissionDenied("A signed-in browser must send its CSRF token.")
        return visitor


# No docs page: it would load its scripts from a CDN.
api = NinjaAPI(
    title="Boundwatch",
    version="1",
    description="Reading a public project needs no token. Errors are 4xx, with the cause in `detail`.",
    docs_url=None,
    urls_namespace="api",
    auth=_Auth(),
)


def _storable(text: str) -> str:
    if "\0" in text or any("\ud800" <= it <= "\udfff" for it in text):
        raise ValueError("it holds a NUL, or half a character")
    return text


Text = Annotated[str, Field(max_length=1 << 20), AfterValidator(_storable)]
Id = Annotated[int, Field(ge=0, lt=2**63)]


class Body(Schema):
    model_config = ConfigDict(extra="forbid")


class Paging(Schema):
    limit: int = Field(1000, ge=1, le=10_000)
    offset: int = Field(0, ge=0, le=2**31)

    def of(
        self, items: Sequence[Any] | QuerySet[Any], record: Callable[[Any], object] = lambda it: it
    ) -> dict[str, object]:
        count = items.count() if isinstance(items, QuerySet) else len(items)
        return {"items": [record(it) for it in items[self.offset : self.offset + self.limit]], "count": count}


class Items(Schema, Generic[_T]):
    items: list[_T]
    count: int


class Count(Schema):
    count: int


def visitor(request: HttpRequest) -> Visitor:
    return getattr(request, "auth", None) or visitor_of(request)


def project_of(request: HttpRequest, slug: str, needed: Role = Role.PUBLIC) -> Project:
    return project_for(visitor(request), slug, needed)[0]


def _refuse(status: int) -> Callable[[HttpRequest, Any], HttpResponse]:
    def handler(request: HttpRequest, error: Any) -> HttpResponse:
        return JsonResponse(
            {"detail": "Not found." if isinstance(error, Http404) else str(error)}, status=status
        )

    return handler


for _kind, _status in (
    (Unauthenticated, 401),
    (PermissionDenied, 403),
    (Http404, 404),
    (NotFound, 404),
    (BoundwatchError, 400),
):
    api.add_exception_handler(_kind, _refuse(_status))
