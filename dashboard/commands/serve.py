import contextlib
import errno
import fcntl
import os
import signal
import socket
import threading
from collections.abc import Iterator

import click
import httpx

from collectors.commands.toolkit import ensure_nvcc
from collectors.errors import BoundwatchError
from collectors.processes import python_command
from dashboard.site.production import unsafe_settings
from dashboard.site.startup import start_and_migrate
from dashboard.site.supervisor import Child
from workers.command import queue_option
from workers.home import DEFAULT_PORT, home, record_site_url, site_url

_EMBEDDED_WORKER = "embedded"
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
    if production and (faults := list(unsafe_settings(has_worker=not no_worker))):
        raise BoundwatchError(f"Not safe for production. {' '.join(faults)}")
    stop = threading.Event()
    with contextlib.ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        stack.enter_context(_only_server())
        url = _own_url(listener)
        start_and_migrate()
        record_site_url(url)
        from dashboard.demo.repository import track_demo
        from dashboard.jobs import queue
        from dashboard.site.sign_in import sign_in_link
        from dashboard.sweeper import start_sweeper

        if demo:
            ensure_nvcc()
        landing = track_demo().get_absolute_url() if demo else "/"
        queue.release_held_by(_EMBEDDED_WORKER, None)  # from a `serve` that was killed
        queue.renew_all()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: stop.set())
        start_sweeper(stop)
        stack.callback(stop.set)

        web_server = [*python_command("dashboard.site.server"), str(listener.fileno())]
        children = [Child("site", web_server, descriptors=[listener.fileno()])]
        stack.callback(children[0].stop)
        if not no_worker:
            children.append(_worker(url, queues))
            stack.callback(children[1].stop)  # first, so that it can still give its job back

        is_announced = False
        while not stop.wait(0.2):
            for child in children:
                child.keep_running()
            if not is_announced and (is_announced := _answers(url)):
                # In production the output is a log, which many can read.
                link = "run `boundwatch sign-in` for a link" if production else sign_in_link()
                click.echo(f"Boundwatch is at {site_url()}{landing}\nSign in: {link}")
                click.echo(f"Data: {home()}\nCtrl-C stops it.")


def _worker(url: str, queues: tuple[str, ...]) -> Child:
    from dashboard.jobs.queue import release_held_by

    options = ["--name", _EMBEDDED_WORKER, *(f"--queue={name}" for name in queues)]
    env = {name: value for name, value in os.environ.items() if name not in _NOT_FOR_WORKERS}
    return Child(
        "worker",
        [*python_command("workers.command"), *options],
        {**env, "BOUNDWATCH_URL": url},
        on_death=lambda: release_held_by(_EMBEDDED_WORKER, "the worker died."),
    )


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
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=1024
        )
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


@contextlib.contextmanager
def _only_server() -> Iterator[None]:
    with (home() / "serve.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BoundwatchError(f"Another `serve` is using {home()}, at {site_url()}.") from None
        yield


def _answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/healthz", timeout=1, trust_env=False).is_success
    except httpx.HTTPError:
        return False
