"""Whether `boundwatch worker` would start here, and be let in."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import httpx

from collectors.errors import ConfigError
from dashboard.operations.doctor.diagnosis import Diagnosis
from workers.client import Client, JobLost, SiteUnavailable, WorkerRefused
from workers.command import command as worker_command
from workers.joining import membership
from workers.logs import log_formatter
from workers.protocol import PROTOCOL, Claim, Heartbeat

_NO_JOB = Claim(job=0, attempt="none", lease_seconds=0, project="", sha="", build="", config="")


def worker_options() -> dict[str, Any]:
    """As the worker's own command reads them from the environment."""
    log_formatter()
    try:
        return worker_command.make_context("worker", []).params
    except click.BadParameter as error:
        name = error.param.envvar if error.param else "A worker's setting"
        raise ConfigError(f"{name}: {error.message.rstrip('.')}. Mend it, or unset it.") from None


def dashboard(url: str | None, token: str | None, token_file: Path | None) -> Iterator[Diagnosis]:
    if not url:
        remedy = (
            "For a node, set BOUNDWATCH_URL and BOUNDWATCH_WORKER_TOKEN. For a site, run `boundwatch serve`."
        )
        yield Diagnosis("warn", "dashboard", "There is none here, and none is named", remedy)
        return
    try:
        member = membership(url, None if token_file else token, token_file)
        # Unlike a greeting, this leaves no trace: a good token is told that there is no such job.
        Client(member.url, member.token).heartbeat(_NO_JOB, Heartbeat())
    except JobLost:
        yield _version(member.url)
    except (ConfigError, WorkerRefused) as error:
        yield Diagnosis("fail", "dashboard", str(error))
    except SiteUnavailable as error:
        hint = (
            ""
            if os.environ.get("SSL_CERT_FILE") or "CERTIFICATE" not in str(error)
            else " A private certificate needs SSL_CERT_FILE."
        )
        yield Diagnosis("fail", "dashboard", str(error), f"Start it, or mend BOUNDWATCH_URL.{hint}")
    else:
        yield Diagnosis("fail", "dashboard", f"{url} is no Boundwatch", "Mend BOUNDWATCH_URL.")


def _version(url: str) -> Diagnosis:
    try:
        is_local = httpx.URL(url).host in ("127.0.0.1", "localhost")
        answer = httpx.get(f"{url}/readyz", trust_env=not is_local, verify=httpx.create_ssl_context())
        oldest, newest = map(int, answer.json()["protocols"])
    except (httpx.HTTPError, ValueError, KeyError, TypeError):
        remedy = "Run `boundwatch doctor` there, and upgrade it if it is older than this node."
        return Diagnosis(
            "warn", "dashboard", f"{url} takes the token, but does not say that it is ready", remedy
        )
    if oldest <= PROTOCOL <= newest:
        return Diagnosis("ok", "dashboard", f"{url} takes this node's token and version")
    found = f"This node speaks protocol {PROTOCOL}, and the site {oldest} to {newest}"
    return Diagnosis("fail", "dashboard", found, f"Upgrade the {'site' if newest < PROTOCOL else 'node'}.")
