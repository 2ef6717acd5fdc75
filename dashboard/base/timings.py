"""How long requests and ingests take, as this process has seen them."""

import time
from collections.abc import Callable

from django.http import HttpRequest, HttpResponse
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()

_BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_View = Callable[[HttpRequest], HttpResponse]

PROCESS = ProcessCollector(registry=REGISTRY)
INGEST_SECONDS = Histogram(
    "boundwatch_ingest_seconds",
    "Time to store and judge a report, with all that follows from it.",
    buckets=_BUCKETS,
    registry=REGISTRY,
)
_REQUEST_SECONDS = Histogram(
    "boundwatch_request_seconds",
    "Time to answer a request.",
    ["route", "method", "status"],
    buckets=_BUCKETS,
    registry=REGISTRY,
)
HISTOGRAMS = (INGEST_SECONDS, _REQUEST_SECONDS)


def time_requests(get_response: _View) -> _View:
    def middleware(request: HttpRequest) -> HttpResponse:
        started = time.perf_counter()
        response = get_response(request)
        # The pattern and never the path, which can hold a secret, and of which a stranger can make any number.
        route = f"/{request.resolver_match.route}" if request.resolver_match else "other"
        method = request.method if request.method in _METHODS else "other"
        status = f"{response.status_code // 100}xx"
        _REQUEST_SECONDS.labels(route, method, status).observe(time.perf_counter() - started)
        return response

    return middleware
