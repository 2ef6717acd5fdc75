"""What `serve`, `web` and `background` share."""

import contextlib
import logging
import signal
import sys
import threading
from collections.abc import Iterator

import click

from collectors.errors import BoundwatchError
from dashboard.base.logs import is_json, log_everything
from dashboard.base.production import unsafe_settings
from workers.site_url import DEFAULT_PORT

logger = logging.getLogger("dashboard.serve")

port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0: any."
)
host_option = click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
production_option = click.option("--production", is_flag=True, help="Refuse to start with an unsafe setting.")


@contextlib.contextmanager
def as_a_service(production: bool, has_worker: bool = False) -> Iterator[None]:
    """All that it prints is then in the log's format, its last error too."""
    log_everything()
    try:
        if production and (faults := list(unsafe_settings(has_worker))):
            raise BoundwatchError(f"Not safe for production. {' '.join(faults)}")
        yield
    except Exception as error:
        if not is_json():
            raise
        logger.error("%s", error, exc_info=not isinstance(error, BoundwatchError))
        sys.exit(2)


def stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: stop.set())
    return stop
