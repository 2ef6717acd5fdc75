"""The site's Celery app, and how a function becomes one of its tasks.

It has a broker of its own, which no build node reaches. Even so, a message is only a reason to look: a task does
what the rows say is due, under a lock, so a message that is lost, repeated or forged changes nothing.
"""

import logging
import os
import time
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeVar
from urllib.parse import urlsplit

from django.db import close_old_connections

from collectors.errors import ConfigError
from dashboard.base.locks import exclusive
from dashboard.base.logs import described
from workers.app import make_app

logger = logging.getLogger(__name__)

Queue = Literal["chores", "ingest", "polls", "deliveries"]
_Function = TypeVar("_Function", bound=Callable[..., None])

_PAUSE_AFTER_FAULT_SECONDS = 5
_GRACE_SECONDS = 30  # between the exception that asks a task to end, and its process being killed


class Work(NamedTuple):
    """A task that `dispatch` sends."""

    task: Any
    queue: Queue
    due: Callable[[], list[tuple[int, ...]]]  # the arguments of each message that is due


def _insist_on_a_broker_of_its_own() -> None:
    own, nodes = (
        urlsplit(os.environ.get(name, "")) for name in ("BOUNDWATCH_SITE_BROKER_URL", "BOUNDWATCH_BROKER_URL")
    )
    if own.netloc and own.netloc == nodes.netloc:
        raise ConfigError(
            "BOUNDWATCH_SITE_BROKER_URL must name another Redis than BOUNDWATCH_BROKER_URL, or another user of it: "
            "build nodes could otherwise hold up the site's own work."
        )


_insist_on_a_broker_of_its_own()
app = make_app("BOUNDWATCH_SITE_BROKER_URL", "site-broker")
app.conf.update(beat_schedule={}, task_routes={}, worker_prefetch_multiplier=4)
WORK: list[Work] = []

_faults: dict[
    tuple[str, tuple[int, ...]], tuple[str, float]
] = {}  # the last of each task, and when to try again


def broker_queue(queue: Queue) -> str:
    return f"site-{queue}"


def for_each(
    due: Callable[[], Iterable[int]], queue: Queue, limit_seconds: int
) -> Callable[[_Function], _Function]:
    """`dispatch` sends the task once for each id that is due."""

    def register(function: _Function) -> _Function:
        WORK.append(
            Work(_task(function, queue, limit_seconds), queue, lambda: [(number,) for number in due()])
        )
        return function

    return register


def when(is_due: Callable[[], object], queue: Queue, limit_seconds: int) -> Callable[[_Function], _Function]:
    """`dispatch` sends the task, which takes no id, while there is work for it."""

    def register(function: _Function) -> _Function:
        WORK.append(Work(_task(function, queue, limit_seconds), queue, lambda: [()] if is_due() else []))
        return function

    return register


def every(seconds: float, queue: Queue, limit_seconds: int) -> Callable[[_Function], _Function]:
    """Celery beat sends the task."""

    def register(function: _Function) -> _Function:
        name = _task(function, queue, limit_seconds).name
        options = {"expires": max(seconds, 5)}
        app.conf.beat_schedule[name] = {"task": name, "schedule": seconds, "options": options}
        return function

    return register


def _task(function: Callable[..., None], queue: Queue, limit_seconds: int) -> Any:
    name = function.__name__

    def run(*ids: int) -> None:
        last_fault, resume_at = _faults.get((name, ids), ("", 0))
        if time.monotonic() < resume_at:
            return
        try:
            if not app.conf.task_always_eager:
                close_old_connections()
            with exclusive("-".join([name, *(str(int(number)) for number in ids)])) as is_held:
                if is_held:
                    function(*ids)
        except Exception as error:  # its rows stay due
            if app.conf.task_eager_propagates:
                raise
            if (fault := described(error)) != last_fault:
                logger.warning(
                    "The task %s failed, and will be tried again. %s", name, fault, extra={"chore": name}
                )
            _faults[name, ids] = fault, time.monotonic() + _PAUSE_AFTER_FAULT_SECONDS
        else:
            if _faults.pop((name, ids), None):
                logger.info("The task %s works again.", name, extra={"chore": name})

    app.conf.task_routes[f"boundwatch.{name}"] = {"queue": broker_queue(queue)}
    return app.task(
        run,
        name=f"boundwatch.{name}",
        soft_time_limit=limit_seconds,
        time_limit=limit_seconds + _GRACE_SECONDS,
        shared=False,
        lazy=False,
        typing=False,
    )
