from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from dashboard.base import environment

_MOST_DAYS = 36_500


class Policy(NamedTuple):
    """How many days each is kept. 0 is for ever."""

    logs: int = 90
    pulls: int = 180
    outbox: int = 90
    workers: int = 7


def read_policy() -> Policy:
    defaults = Policy()._asdict().items()
    return Policy(
        *(
            environment.days(f"BOUNDWATCH_KEEP_{kind.upper()}_DAYS", days, _MOST_DAYS)
            for kind, days in defaults
        )
    )


def cutoff(days: int) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)
