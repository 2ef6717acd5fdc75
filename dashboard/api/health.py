"""What orchestrators and Prometheus ask."""

from django.db import Error as DatabaseFault
from django.db import connection
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.accounts.visitors import Unauthenticated, visitor_of
from dashboard.base.schema import applied_migrations, known_migrations
from dashboard.models.accounts import Token
from dashboard.operations.metrics import exposition
from workers.protocol import OLDEST_PROTOCOL, PROTOCOL

_NO_DATABASE = "the database does not answer"


@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1")
    except DatabaseFault:
        return JsonResponse({"status": _NO_DATABASE}, status=503)
    return JsonResponse({"status": "ok"})


@never_cache
@require_safe
def readyz(request: HttpRequest) -> JsonResponse:
    """Neither the broker nor the disk counts: without them, pages and heartbeats must still get through."""
    try:
        applied, known = applied_migrations(), known_migrations()
    except DatabaseFault:
        return JsonResponse({"status": _NO_DATABASE}, status=503)
    if known - applied:
        return JsonResponse({"status": "the database lacks migrations"}, status=503)
    return JsonResponse({"status": "ok", "protocols": [OLDEST_PROTOCOL, PROTOCOL]})


@never_cache
@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    try:
        visitor = visitor_of(request)
    except Unauthenticated as error:
        return _ask_for_token(str(error))
    if not (visitor.user or visitor.token):
        return _ask_for_token("Give a token of scope metrics.")
    if not (visitor.is_administrator or (visitor.token and visitor.token.scope == Token.Scope.METRICS)):
        return JsonResponse(
            {"detail": "That takes a token of scope metrics, or an administrator."}, status=403
        )
    return HttpResponse(exposition(), content_type="text/plain; version=0.0.4; charset=utf-8")


def _ask_for_token(reason: str) -> JsonResponse:
    return JsonResponse({"detail": reason}, status=401, headers={"WWW-Authenticate": "Bearer"})
