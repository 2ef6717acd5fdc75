"""Hear Celery's wake-ups. They only save a worker the wait for its next poll, so a lost one costs no job."""

import logging
import threading
import time
from collections.abc import Callable, Sequence

from celery import Celery
from celery.worker import WorkController

from workers.app import WAKE_TASK, broker_queue, make_app

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 2


def listen_for_wake_ups(queues: Sequence[str], on_wake: Callable[[], None]) -> None:
    app = make_app()
    # Celery would wait ever longer for a broker that is away, and print a traceback each time.
    app.conf.update(broker_connection_retry=False, broker_connection_retry_on_startup=False)
    logging.getLogger("celery").setLevel(logging.CRITICAL + 1)

    def wake() -> None:
        on_wake()

    app.task(wake, name=WAKE_TASK, shared=False)
    threading.Thread(target=_consume, args=(app, queues), name="wake-ups", daemon=True).start()


def _consume(app: Celery, queues: Sequence[str]) -> None:
    app.set_current()  # for this thread
    is_away = False
    while True:
        try:
            with app.connection_for_read() as connection:
                connection.ensure_connection(max_retries=0)
            if is_away:
                logger.info("The broker is back.")
            is_away = False
            # The solo pool runs the task in this thread, and so takes no second wake-up meanwhile.
            WorkController(
                app=app,
                pool_cls="solo",
                concurrency=1,
                queues=[broker_queue(queue) for queue in queues],
                use_eventloop=False,
                without_gossip=True,
                without_mingle=True,
                without_heartbeat=True,
            ).start()
        except Exception as error:  # each transport has errors of its own
            if not is_away:
                logger.warning("Cannot reach the broker, so jobs are found by polling: %s", error)
            is_away = True
        time.sleep(_RETRY_SECONDS)
