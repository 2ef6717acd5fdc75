"""A lease runs out only over time in which a heartbeat could have arrived."""

import time
from collections.abc import Callable

from django.conf import settings

from dashboard.models.jobs import Job
from dashboard.pipeline import claims


class Leases:
    def __init__(self, site_answers: Callable[[], bool]) -> None:
        self._site_answers = site_answers
        self._tended_at: float | None = None

    def tend(self) -> None:
        """An exception, a silent web server and a long sleep of this machine each count as an outage."""
        tended_at, self._tended_at = self._tended_at, None
        if Job.objects.filter(state=Job.State.RUNNING).exists() and not self._site_answers():
            return
        # The wall clock, by which leases end, and which goes on while a machine is suspended.
        if tended_at is None or time.time() - tended_at > max(settings.LEASE_SECONDS / 2, 1):
            claims.renew_all()
        claims.release_expired()
        self._tended_at = time.time()
