"""A lease runs out only over time in which a heartbeat could have arrived."""

import time
from functools import lru_cache

from django.conf import settings

from dashboard.models.jobs import Job
from dashboard.models.operations import Mark
from dashboard.pipeline import claims
from workers.protocol import PRESENCE_SECONDS

_LISTENING, _TENDED = "listening", "leases"
_HEARTBEATS_A_SECOND = 25  # from the whole fleet, unless the lease is too short for so few
_SHORTEST_BEAT_SECONDS = 2.0


def note_listening() -> None:
    """Each web process calls this at every `pulse_seconds`."""
    if Job.objects.leased().exists():
        Mark.set(_LISTENING)


def pulse_seconds() -> float:
    return float(min(settings.LEASE_SECONDS / 8, 5))


def tend_leases() -> None:
    """An outage of the web processes or of the database, and a long sleep of this machine, each renew all."""
    silence_seconds = max(settings.LEASE_SECONDS / 3, 1)
    if Job.objects.leased().exists():
        if not Mark.is_within(_LISTENING, silence_seconds):
            Mark.objects.filter(name=_TENDED).delete()
            return
        if not Mark.is_within(_TENDED, silence_seconds + 1):
            claims.renew_all()
        Mark.set(_TENDED)
    claims.release_expired()


def heartbeat_seconds() -> float:
    """A small fleet beats often, so that logs are live and a cancelled job stops soon. A large one is spread out."""
    wanted = max(_leased_jobs(int(time.monotonic() / 5)) / _HEARTBEATS_A_SECOND, _SHORTEST_BEAT_SECONDS)
    return float(min(wanted, settings.LEASE_SECONDS / 3, PRESENCE_SECONDS))


@lru_cache(maxsize=1)
def _leased_jobs(period: int) -> int:
    return Job.objects.leased().count()
