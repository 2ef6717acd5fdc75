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
        seconds = soon = min(_BEAT_SECONDS, claim.lease_seconds / 6)
        sent = ""
        while not lost.is_set() and not done.wait(seconds):
            tail = log.tail(LOG_TAIL_CHARACTERS)
            try:
                client.heartbeat(claim, Heartbeat("" if tail == sent else tail))
                # A site of an earlier release takes an empty tail for an empty log.
                sent = tail if client.heartbeat_seconds else ""
                seconds = min(client.heartbeat_seconds or soon, claim.lease_seconds / 3)
            except (JobLost, WorkerRefused):
                lost.set()
            except BoundwatchError:
                seconds = soon  # a site that restarts renews every lease

    threading.Thread(target=beat, name="heartbeat", daemon=True).start()
    try:
        yield lost
    finally:
        done.set()
