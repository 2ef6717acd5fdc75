"""The servers that Boundwatch talks to."""

import os
from collections.abc import Iterator

from django.core.mail.backends.smtp import EmailBackend

from collectors.errors import ConfigError
from dashboard.base import environment
from dashboard.mail.refusals import explain
from dashboard.operations.doctor.diagnosis import Diagnosis
from workers.app import make_app

_TIMEOUT_SECONDS = 10


def broker() -> Iterator[Diagnosis]:
    if not os.environ.get("BOUNDWATCH_BROKER_URL"):
        yield Diagnosis("ok", "broker", "None is set, so workers on other machines poll for jobs")
        return
    try:
        with make_app().connection_for_write() as connection:
            connection.ensure_connection(max_retries=0)
    except ConfigError as error:
        yield Diagnosis("fail", "broker", str(error))
    except Exception as error:  # each transport has errors of its own
        remedy = "Start it, or mend BOUNDWATCH_BROKER_URL. Meanwhile jobs wait for a worker's next poll."
        yield Diagnosis("fail", "broker", f"Redis cannot be used: {error}", remedy)
    else:
        yield Diagnosis("ok", "broker", "Redis answers")


def mail_server() -> Iterator[Diagnosis]:
    if not (server := environment.smtp()):
        yield Diagnosis(
            "warn", "smtp", "No mail is sent", "Set BOUNDWATCH_EMAIL_URL, such as smtp://host:25."
        )
        return
    address = f"{server.host}:{server.port}"
    try:
        with EmailBackend(**server._asdict(), timeout=_TIMEOUT_SECONDS) as backend:
            assert backend.connection
            backend.connection.ehlo_or_helo_if_needed()
    except (OSError, ValueError) as error:
        remedy = "Start it, or mend BOUNDWATCH_EMAIL_URL. Meanwhile mail waits in the outbox."
        yield Diagnosis("fail", "smtp", f"{address} {explain(error)}".rstrip("."), remedy)
    else:
        yield Diagnosis(
            "ok", "smtp", f"{address} answers{', and takes the login' if server.username else ''}"
        )
