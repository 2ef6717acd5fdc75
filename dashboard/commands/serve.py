import contextlib
import logging
import os
import socket

import click
import httpx

from collectors.commands.toolkit import ensure_nvcc
from collectors.errors import ConfigError
from collectors.processes import python_command
from dashboard.base.logs import EMBEDDED_WORKER, described, is_json
from dashboard.base.startup import explained_faults, only_server, start_and_migrate
from dashboard.commands.roles import as_a_service, host_option, port_option, production_option, stop_signal
from dashboard.site.listening import answers, listen, own_url
from dashboard.site.supervisor import Child, web_server
from workers.command import queue_option
from workers.home import home
from workers.site_url import record_site_url, site_url

logger = logging.getLogger("dashboard.serve")

_NOT_FOR_WORKERS = tuple(
    f"BOUNDWATCH_{name}"
    for name in (
        *("DATABASE_URL", "SITE_BROKER_URL", "EMAIL_URL"),
        *("SECRET_KEY", "ENCRYPTION_KEY", "OLD_ENCRYPTION_KEY", "OIDC_CLIENT_SECRET"),
    )
)


@click.command()
@port_option
@host_option
@production_option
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
    """Run the whole site on this machine, with a worker, until Ctrl-C."""
    with as_a_service(production, has_worker=not no_worker), only_server(), listen(host, port) as listener:
        _serve(listener, demo, () if no_worker else queues, production)


def _serve(listener: socket.socket, demo: bool, queues: tuple[str, ...], production: bool) -> None:
    url = own_url(listener)
    start_and_migrate()
    from django.conf import settings
    from django.db import connection

    from dashboard.background.tasks import workers_app
    from dashboard.demo.repository import track_demo
    from dashboard.pages.sign_in import sign_in_link
    from dashboard.pipeline.claims import release_held_by

    workers_app()  # so that a bad setting of either broker is an error here, and not in a child
    if queues and not settings.ACCEPTS_SHARED_TOKEN:
        raise ConfigError(
            "The shared worker token is turned off, and `serve`'s own worker needs it. Give --no-worker."
        )
    if demo:
        ensure_nvcc()
    with explained_faults():
        record_site_url(url)
        landing = track_demo().get_absolute_url() if demo else "/"
        release_held_by(EMBEDDED_WORKER, None)  # from a `serve` that was killed
        # Then the output is a log, which many can read.
        link = "run `boundwatch sign-in` for a link" if production or is_json() else sign_in_link()
    connection.close()  # this thread may next need one days from now
    stop = stop_signal()

    with contextlib.ExitStack() as stack:
        site = httpx.Client(base_url=url, timeout=1, trust_env=False)
        children = [web_server(listener)]
        stack.callback(children[0].stop)
        children.append(Child("background work", python_command("dashboard.commands.background")))
        stack.callback(children[1].stop)
        if queues:
            children.append(_worker(url, queues))
            stack.callback(children[2].stop)  # first, so that it can still give its job back

        is_announced = False
        while not stop.wait(0.2):
            for child in children:
                child.keep_running()
            if not is_announced and (is_announced := answers(site)):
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
