import contextlib
import logging
import os
import signal
import socket
import sys
from pathlib import Path

import click
from click.core import ParameterSource

from collectors.errors import BoundwatchError, ConfigError
from collectors.processes import end_with_parent
from workers.client import Client
from workers.container import parse_container
from workers.gpus import Slot, hold_gpu
from workers.joining import membership
from workers.limits import Limits
from workers.logs import configure_logging
from workers.node import Node
from workers.options import limit_options, queue_option, valid_gpu, valid_name
from workers.procfs import proc_warning
from workers.protocol import PRESENCE_SECONDS
from workers.runner import Runner
from workers.sandbox import sandbox_warning
from workers.worker import Worker

__all__ = ["command", "queue_option"]

logger = logging.getLogger("workers")

_POLL_SECONDS = 2


@click.command()
@click.option("--url", envvar="BOUNDWATCH_URL", metavar="URL", help="The dashboard. Default: this machine's.")
@click.option("--token", envvar="BOUNDWATCH_WORKER_TOKEN", metavar="TOKEN", help="A token of scope worker.")
@click.option(
    "--token-file",
    envvar="BOUNDWATCH_WORKER_TOKEN_FILE",
    type=click.Path(path_type=Path),
    help="Read the token from this file, where other users cannot see it.",
)
@queue_option
@click.option("--name", callback=valid_name, help="Its name on the dashboard. Default: the host and GPU.")
@click.option(
    "--gpu",
    default="auto",
    envvar="BOUNDWATCH_GPU",
    metavar="N|auto|none",
    callback=valid_gpu,
    help="The one GPU that it holds. Default: the first that is free, if any.",
)
@click.option(
    "--poll",
    type=click.FloatRange(0.05, 3600),
    envvar="BOUNDWATCH_POLL_SECONDS",
    metavar="SECONDS",
    help=f"How often to ask for a job. Default: {_POLL_SECONDS}, or with a broker {PRESENCE_SECONDS}.",
)
@click.option(
    "--require-sandbox",
    is_flag=True,
    envvar="BOUNDWATCH_REQUIRE_SANDBOX",
    help="Where bubblewrap does not work, take no job.",
)
@click.option(
    "--container", envvar="BOUNDWATCH_CONTAINER", metavar="COMMAND", help="Use this, not bubblewrap."
)
@click.option(
    "--container-stop",
    default="",
    envvar="BOUNDWATCH_CONTAINER_STOP",
    metavar="COMMAND",
    help="Ends a container early.",
)
@click.option(
    "--image",
    "images",
    multiple=True,
    envvar="BOUNDWATCH_IMAGES",
    metavar="NAME=IMAGE",
    help="An image that a build may name. Repeat it for several; the first is the default.",
)
@limit_options
def command(
    url: str | None,
    token: str | None,
    token_file: Path | None,
    queues: tuple[str, ...],
    name: str | None,
    gpu: str,
    poll: float | None,
    require_sandbox: bool,
    container: str | None,
    container_stop: str,
    images: tuple[str, ...] = (),
    **limits: int,
) -> None:
    """Run a build node: claim jobs from the dashboard, build them, launch their kernels and upload.

    On another machine than the dashboard's, give --url and --token. Run one worker for each GPU.
    """
    configure_logging()
    if (container_stop or images) and not container:
        raise ConfigError(f"{'--image' if images else '--container-stop'} needs --container.")
    is_typed = click.get_current_context().get_parameter_source("token") == ParameterSource.COMMANDLINE
    member = membership(url, token if is_typed or not token_file else None, token_file)
    engine = parse_container(container, container_stop, images) if container else None
    if warning := None if engine or require_sandbox else sandbox_warning():
        logger.warning("Warning: %s", warning)
    if covered := None if engine else proc_warning():
        logger.warning("Warning: %s.", covered)
    holding = (
        contextlib.nullcontext(Slot()) if gpu == "none" else hold_gpu(None if gpu == "auto" else int(gpu))
    )
    with holding as slot:
        runner = Runner(Limits(**limits), slot, not warning, engine, (token_file,) if token_file else ())
        name = name or f"{socket.gethostname()}:{f'gpu{slot.number}' if slot.gpu else os.getpid()}"
        poll = poll or (PRESENCE_SECONDS if member.has_broker else _POLL_SECONDS)
        worker = Worker(Client(member.url, member.token), Node(name, queues, runner), poll)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, lambda *_: worker.stop())
        if member.has_broker:
            from workers.wakeups import listen_for_wake_ups

            listen_for_wake_ups(queues, worker.wake)
        on_gpu = f", on {slot.gpu.name}" if slot.gpu else ""
        logger.info("Worker %s takes jobs of %s from %s%s", name, ", ".join(queues), member.url, on_gpu)
        worker.run()


if __name__ == "__main__":  # as `serve` starts it
    end_with_parent()
    try:
        command()
    except BoundwatchError as error:
        click.echo(f"boundwatch: {error}", err=True)
        sys.exit(2)
