"""Celery beat, and a pool of processes for each of the site's queues. All are forks of one that has set Django up."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.process import BaseProcess

from billiard.util import get_logger as billiard_logger
from celery.beat import Service
from celery.concurrency import prefork
from celery.worker import WorkController
from django.db import connections

from collectors.processes import end_with_parent
from dashboard.background import tasks  # noqa: F401  (it registers them)
from dashboard.background.app import Queue, app, broker_queue
from dashboard.base.logs import described

logger = logging.getLogger(__name__)

# The most processes. A pool starts with one, and grows while its tasks wait, as for a server that hangs.
POOL_SIZES: dict[Queue, int] = {
    "chores": 2,
    "ingest": max(2, min(len(os.sched_getaffinity(0)), 8)),
    "polls": 16,
    "deliveries": 16,
}
_RETRY_SECONDS = 2


class _SerialPool(prefork.BlockingPool):  # type: ignore[misc]
    """Two threads tend a pool. Each would take a process that the other has yet to start for a dead one."""

    _tending = threading.Lock()

    def _maintain_pool(self) -> None:
        with self._tending:
            super()._maintain_pool()


class TaskPool(prefork.TaskPool):  # type: ignore[misc]
    BlockingPool = _SerialPool


def run_background(stop: threading.Event) -> None:
    """Until `stop` is set. A task in hand is then cut short, and its rows stay due."""
    app.conf.update(broker_connection_retry=False, broker_connection_retry_on_startup=False)
    app.set_current()
    for name in ("celery", "kombu"):  # they would print a traceback for each try at a broker that is away
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    billiard_logger().propagate = True  # or the death of a pool's process is printed past the site's format
    connections.close_all()
    gc.freeze()  # so that the forks go on sharing its pages
    parts: dict[str, Callable[[], None]] = {queue: partial(_work, queue) for queue in POOL_SIZES}
    parts["beat"] = _beat
    running: dict[str, BaseProcess] = {}
    try:
        while not stop.is_set():
            for name, part in parts.items():
                if name not in running or not running[name].is_alive():
                    running[name] = multiprocessing.get_context("fork").Process(
                        target=_run, args=(name, part)
                    )
                    running[name].start()
            stop.wait(_RETRY_SECONDS)
    finally:
        for process in running.values():
            process.kill()


def _run(name: str, part: Callable[[], None]) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()
    _wait_for_broker(complains=name == "beat")
    try:
        part()
    except Exception as error:  # it is started again
        logger.warning("The background's %s stopped. %s", name, described(error))
    os._exit(1)


def _wait_for_broker(complains: bool) -> None:
    while True:
        try:
            with app.connection_for_read() as connection:
                connection.ensure_connection(max_retries=0)
            return
        except Exception as error:  # each transport has errors of its own
            if complains:
                logger.warning(
                    "The site's broker cannot be reached, so background work waits. %s", described(error)
                )
            complains = False
            time.sleep(_RETRY_SECONDS)


def _beat() -> None:
    Service(app, max_interval=1, scheduler_cls="celery.beat:Scheduler").start()


def _work(queue: Queue) -> None:
    WorkController(
        app=app,
        pool_cls=TaskPool,
        autoscale=(POOL_SIZES[queue], 1),
        queues=[broker_queue(queue)],
        use_eventloop=False,  # which only Redis would have
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
