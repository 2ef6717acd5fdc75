"""The site for any WSGI server: `dashboard.site.wsgi:application`. It does not migrate the database."""

import os
import threading
import time
from collections.abc import Iterable
from functools import cache
from typing import Any

from django.core.handlers.wsgi import WSGIHandler
from django.db import Error as DatabaseFault
from django.db import connection

from dashboard.base.startup import start_django

start_django()
_handler = WSGIHandler()


def application(environ: dict[str, Any], start_response: Any) -> Iterable[bytes]:
    start_pulse(os.getpid())
    return _handler(environ, start_response)


@cache
def start_pulse(pid: int) -> None:
    """Once in each process, since a server may fork after it has imported this."""
    threading.Thread(target=_pulse, name="pulse", daemon=True).start()


def _pulse() -> None:
    """Only a web process can say that heartbeats would be heard, and what it has timed."""
    from dashboard.operations.metric_totals import add_own_timings
    from dashboard.pipeline.leases import note_listening, pulse_seconds

    while True:
        try:
            note_listening()
            add_own_timings()
        except DatabaseFault:  # requests say so
            connection.close()
        time.sleep(pulse_seconds())
