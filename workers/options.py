"""The options of `boundwatch worker` that need reading: queues, names, the GPU, and limits."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

from collectors.builds.cache import parse_size
from collectors.config.model import DEFAULT_QUEUE
from workers.limits import Limits, size_text

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _valid_queues(
    context: click.Context, parameter: click.Parameter, queues: tuple[str, ...]
) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", queue) for queue in queues):
        raise click.BadParameter("a queue's name is at most 64 letters, digits, - and _")
    return queues


def valid_name(context: click.Context, parameter: click.Parameter, name: str | None) -> str | None:
    if name is not None and not (0 < len(name) <= 200 and name.isprintable()):
        raise click.BadParameter("a worker's name is one line of at most 200 characters")
    return name


def valid_gpu(context: click.Context, parameter: click.Parameter, gpu: str) -> str:
    if not re.fullmatch(r"auto|none|[0-9]{1,4}", gpu):
        raise click.BadParameter("it takes a GPU's number, auto or none")
    return gpu


queue_option = click.option(
    "--queue",
    "queues",
    multiple=True,
    default=[DEFAULT_QUEUE],
    show_default=True,
    metavar="NAME",
    envvar="BOUNDWATCH_QUEUES",
    callback=_valid_queues,
    help="Take builds that name this queue. Repeat it for several.",
)


def limit_options(command: _Command) -> _Command:
    """Each is passed under the name of its field in Limits."""
    usual, count = Limits(), click.IntRange(1, 1 << 30)
    for flag, field, kind, meaning, default in reversed(
        [
            ("max-seconds", "seconds", count, "A job's time", usual.seconds),
            ("max-memory", "memory_bytes", parse_size, "A job's memory", "80% of the node's"),
            ("max-processes", "processes", count, "A job's processes and threads", usual.processes),
            ("max-disk", "disk_bytes", parse_size, "A job's files", size_text(usual.disk_bytes)),
            ("max-log", "log_bytes", parse_size, "A job's output", size_text(usual.log_bytes)),
            (
                "min-free",
                "free_bytes",
                parse_size,
                "Free disk needed to take a job",
                size_text(usual.free_bytes),
            ),
            ("cache-size", "cache_bytes", parse_size, "All projects' caches", size_text(usual.cache_bytes)),
        ]
    ):
        command = click.option(
            f"--{flag}",
            field,
            type=kind,
            default=getattr(usual, field),
            metavar="N" if kind is count else "SIZE",
            envvar=f"BOUNDWATCH_{flag.upper().replace('-', '_')}",
            help=f"{meaning}. Default: {default}.",
        )(command)
    return command
