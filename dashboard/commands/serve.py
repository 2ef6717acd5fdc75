import contextlib
import errno
import logging
import os
import signal
import socket
import sys
import threading
import time
from functools import partial

import click
import httpx

from collectors.commands.toolkit import ensure_nvcc
from collectors.errors import BoundwatchError
from collectors.processes import python_command
from dashboard.base.logs import EMBEDDED_WORKER, described, is_json, log_everything
from dashboard.base.production import unsafe_settings
from dashboard.base.startup import explained_faults, only_server, start_and_migrate
from dashboard.site.supervisor import Child
from workers.command import queue_option
from workers.home import home
from workers.site_url import DEFAULT_PORT, record_site_url, recorded_site_url, site_url

logger = logging.getLogger("dashboard.serve")

_LINGERING_SECONDS = 10
_NOT_FOR_WORKERS = tuple(
    f"BOUNDWATCH_{name}"
    for name in ("DATABASE_URL", "EMAIL_URL", "SECRET_KEY", "ENCRYPTION_KEY", "OIDC_CLIENT_SECRET")
)


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, show_default=True, help="0: any."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--production", is_flag=True, help="Refuse to start with an unsafe setting, and print no sign-in link."
)
@click.option("--demo", is_flag=True, help="Make a small repository, and measure its commits.")
@click.option("--no-worker", is_flag=True, help="Leave the builds to `boundwatch worker` on other nodes.")
@queue_option
def command(
    port: int,
    demo: bool,
    no_worker: bool,
    queues: tuple[str, ...],
    host: str = "127.0.0.1",
    production: bool = False,
) -> None:
    """Run the site, with a worker and the sweeper, until Ctrl-C."""
    log_everything()
    try:
        if production and (faults := list(unsafe_settings(has_worker=not no_worker))):
            raise BoundwatchError(f"Not safe for production. {' '.join(faults)}")
        with only_server(), _listen(host, port) as listener:
            _serve(listener, demo, () if no_worker else queues, production)
    except Exception as error:
        if not is_json():
            raise
        logger.error("%s", error, exc_info=not isinstance(error, BoundwatchError))
        sys.exit(2)


def _serve(listener: socket.socket, demo: bool, queues: tuple[str, ...], production: bool) -> None:
    url, stop = _own_url(listener), threading.Event()
    start_and_migrate()
    from django.db import connection

    from dashboard.background.sweeper import start_sweeper
    from dashboard.demo.repository import track_demo
    from dashboard.pages.sign_in import sign_in_link
    from dashboard.pipeline.claims import release_held_by

    if demo:
        ensure_nvcc()
    with explained_faults():
        record_site_url(url)
        landing = track_demo().get_absolute_url() if demo else "/"
        release_held_by(EMBEDDED_WORKER, None)  # from a `serve` that was killed
        # Then the output is a log, which many can read.
        link = "run `boundwatch sign-in` for a link" if production or is_json() else sign_in_link()
    connection.close()  # this thread may next need one days from now
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: stop.set())

    with contextlib.ExitStack() as stack:
        answers = partial(_answers, httpx.Client(base_url=url, timeout=1, trust_env=False))
        start_sweeper(stop, answers)
        stack.callback(stop.set)
        web_server = [*python_command("dashboard.site.server"), str(listener.fileno())]
        children = [Child("site", web_server, descriptors=[listener.fileno()])]
        stack.callback(children[0].stop)
        if queues:
            children.append(_worker(url, queues))
            stack.callback(children[1].stop)  # first, so that it can still give its job back

        is_announced = False
        while not stop.wait(0.2):
            for child in children:
                child.keep_running()
            if not is_announced and (is_announced := answers()):
                _announce(site_url() + landing, link)


def _announce(url: str, link: str) -> None:
    if is_json():
        logger.info("Boundwatch is at %s. Sign in: %s.", url, link, extra={"url": url, "home": str(home())})
    else:
        click.echo(f"Boundwatch is at {url}\nSign in: {link}")
        click.echo(f"Data: {home()}\nCtrl-C stops it.")


def _worker(url: str, queues: tuple[str, ...]) -> Child:
    options = ["--name", EMBEDDED_WORKER, *(f"--queue={name}" for name in queues)]
    env = {name: value for name, value in os.environ.items() if name not in _NOT_FOR_WORKERS}
    return Child(
        "worker",
        [*python_command("workers.command"), *options],
        {**env, "BOUNDWATCH_URL": url},
        on_death=_take_back_its_job,
    )


def _take_back_its_job() -> None:
    from django.db import connection

    from dashboard.pipeline.claims import release_held_by

    try:
        release_held_by(EMBEDDED_WORKER, "the worker died.")
    except Exception as error:  # such as a database that is away, which is no reason to stop the site
        logger.warning("The worker's job waits for its lease to run out. %s", described(error))
    finally:
        connection.close()


def _own_url(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    # The site answers only to names that it knows.
    os.environ["BOUNDWATCH_HOSTS"] = (
        f"{os.environ.get('BOUNDWATCH_HOSTS', '')} {f'[{address}]' if ':' in address else address}"
    )
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    try:
        return _bind(host, port)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise BoundwatchError(
                f'Cannot listen on "{host}". Give --host an address of this machine.'
            ) from None
        cause = (
            "is in use"
            if error.errno == errno.EADDRINUSE
            else f"cannot be used ({os.strerror(error.errno or 0)})"
        )
        raise BoundwatchError(f"Port {port} {cause}. Choose another with --port.") from None


def _bind(host: str, port: int) -> socket.socket:
    """The web server of a `serve` that was killed holds the port until it has ended its requests."""
    was_ours = (recorded_site_url() or "").endswith(f":{port}")
    deadline = time.monotonic() + _LINGERING_SECONDS * was_ours
    while True:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            return socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            if error.errno != errno.EADDRINUSE or time.monotonic() >= deadline:
                raise
        time.sleep(0.1)


def _answers(site: httpx.Client) -> bool:
    try:
        # On a new connection, as a worker's heartbeat comes.
        return site.get("/healthz", headers={"Connection": "close"}).is_success
    except httpx.HTTPError:
        return False
