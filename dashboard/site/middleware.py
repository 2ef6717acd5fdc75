import re
from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseNotFound

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
)
_PROBES = ("/healthz", "/readyz")
_FORMS = ("application/x-www-form-urlencoded", "multipart/form-data")

_View = Callable[[HttpRequest], HttpResponse]


def content_security_policy(get_response: _View) -> _View:
    """Nothing is loaded from or sent to a third party, and nothing inline is run."""

    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        return response

    return middleware


def front_door(get_response: _View) -> _View:
    """Before anything looks at the host, or hands text to the database."""

    def middleware(request: HttpRequest) -> HttpResponse:
        # An orchestrator's probe comes by the container's address.
        if request.path in _PROBES:
            request.META["HTTP_HOST"] = settings.ALLOWED_HOSTS[0]
        # PostgreSQL takes no NUL, and nothing that is stored has one.
        request.META["QUERY_STRING"] = re.sub("%00|\0", "%EF%BF%BD", request.META.get("QUERY_STRING", ""))
        # Django would decode with any codec that the request names, and some give what cannot be stored.
        request.encoding = "utf-8"
        if "\0" in request.path:
            return HttpResponseNotFound("Not found.", content_type="text/plain")
        is_form = request.content_type in _FORMS and not request.path.startswith(("/api/", "/hooks/"))
        if is_form and any("\0" in value for _, values in request.POST.lists() for value in values):
            return HttpResponseBadRequest("A field holds a NUL character.", content_type="text/plain")
        return get_response(request)

    return middleware
