"""Keep a job's lease, show its log as it grows, and learn when it is cancelled."""

import contextlib
import threading
from collections.abc import Iterator

from collectors.builds.log import BuildLog
from collectors.errors import BoundwatchError
from workers.client import Client, JobLost, WorkerRefused
from workers.protocol import LOG_TAIL_CHARACTERS, Claim, Heartbeat

_BEAT_SECONDS = 2


@contextlib.contextmanager
def heartbeat(client: Client, claim: Claim, log: BuildLog) -> Iterator[threading.Event]:
    """The event is set once the job is no longer this worker's."""
    lost, done = threading.Event(), threading.Event()

    def beat() -> None:
        while not lost.is_set() and not done.wait(min(_BEAT_SECONDS, claim.lease_seconds / 6)):
            try:
                client.heartbeat(claim, Heartbeat(log.tail(LOG_TAIL_CHARACTERS)))
            except (JobLost, WorkerRefused):
                lost.set()
            except BoundwatchError:
                continue  # a site that restarts renews every lease

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()
    try:
        yield lost
    finally:
        done.set()
