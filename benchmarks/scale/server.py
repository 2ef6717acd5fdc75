"""The site's own web server, with a few more routes that stand in for a forge, polling and a restart."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from collectors.processes import end_with_parent
from dashboard.base.startup import start_and_migrate
from dashboard.site.server import _Server

if TYPE_CHECKING:
    from wsgiref.types import StartResponse, WSGIEnvironment


class _Steered(_Server):
    def load(self) -> Any:
        start_and_migrate()
        site = super().load()
        from django.db import connection
        from django.test.utils import CaptureQueriesContext

        from benchmarks.scale.steering import ACTIONS

        def application(environ: "WSGIEnvironment", start: "StartResponse") -> Iterable[bytes]:
            prefix, _, rest = environ["PATH_INFO"][1:].partition("/")
            if prefix == "steer":
                answer = ACTIONS[rest](**dict(parse_qsl(environ["QUERY_STRING"]))) or ""
            elif prefix == "queries":
                with CaptureQueriesContext(connection) as queries:
                    site({**environ, "PATH_INFO": f"/{rest}"}, lambda *_: print)
                answer = str(len(queries))
            else:
                return site(environ, start)
            connection.close_if_unusable_or_obsolete()
            start("200 OK", [])
            return [answer.encode()]

        return application


if __name__ == "__main__":
    end_with_parent()
    sys.exit(_Steered().run())
