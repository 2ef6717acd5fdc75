"""The Celery app. A task is only a wake-up: it carries nothing, and the claim picks the job."""

import os
from urllib.parse import parse_qsl, urlencode

from celery import Celery

from collectors.errors import ConfigError
from workers.home import home

WAKE_TASK = "boundwatch.wake"

_MAX_WAKE_UPS = 32


def make_app(variable: str = "BOUNDWATCH_BROKER_URL", folder: str = "broker") -> Celery:
    """Its broker is the Redis that the variable names, or else that folder of the home folder."""
    app = Celery("boundwatch", set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        **_broker_settings(variable, folder),
    )
    return app


def broker_queue(queue: str) -> str:
    return f"boundwatch-{queue}"


def wake(app: Celery, queue: str, jobs: int) -> None:
    """Wake as many workers as there are jobs, unless earlier wake-ups are still waiting for one."""
    with app.connection_for_write() as connection:
        connection.ensure_connection(max_retries=0)
        if connection.default_channel.queue_declare(broker_queue(queue)).message_count:
            return
        for _ in range(min(jobs, _MAX_WAKE_UPS)):
            app.send_task(WAKE_TASK, queue=broker_queue(queue), connection=connection, retry=False)


def _broker_settings(variable: str, folder: str) -> dict[str, object]:
    if url := os.environ.get(variable):
        if not url.startswith(("redis://", "rediss://", "redis+socket://")):
            raise ConfigError(f"{variable} must look like redis://host:6379/0.")
        options = {
            "socket_connect_timeout": 5,
            "socket_timeout": 30,
            "socket_keepalive": True,
            "visibility_timeout": _visibility_seconds(),
        }
        return {"broker_url": _verifying(url, variable), "broker_transport_options": options}
    messages = home() / folder / "messages"
    messages.mkdir(parents=True, exist_ok=True)
    return {
        "broker_url": "filesystem://localhost",
        "broker_transport": "workers.file_broker:Transport",
        "broker_transport_options": {
            "data_folder_in": str(messages),
            "data_folder_out": str(messages),
            "control_folder": str(messages.parent / "control"),
            "polling_interval": 0.1,
        },
    }


def _verifying(url: str, variable: str) -> str:
    """kombu checks no certificate unless the URL says so. What the URL does say stays."""
    if not url.startswith("rediss://"):
        return url
    address, _, query = url.partition("?")
    options = {"ssl_cert_reqs": "required", **dict(parse_qsl(query))}
    level = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    # kombu takes any other word for "none".
    if level not in ("required", "optional", "none"):
        raise ConfigError(f"ssl_cert_reqs in {variable} must be required, optional or none.")
    options["ssl_cert_reqs"] = level
    options.setdefault("ssl_check_hostname", "false" if level == "none" else "true")
    return f"{address}?{urlencode(options)}"


def _visibility_seconds() -> int:
    """After this long Redis hands a busy worker's wake-up to another, whose claim then finds nothing."""
    text = os.environ.get("BOUNDWATCH_VISIBILITY_SECONDS") or "3600"
    if not text.isdecimal() or not int(text):
        raise ConfigError("BOUNDWATCH_VISIBILITY_SECONDS must be a whole number above 0.")
    return int(text)
