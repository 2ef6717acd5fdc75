import os
import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from collectors.errors import ConfigError

_MOST_DAYS = 36_500


class Policy(NamedTuple):
    """How many days each is kept. 0 is for ever."""

    logs: int = 90
    pulls: int = 180
    outbox: int = 90
    workers: int = 7


def read_policy() -> Policy:
    days = []
    for field, default in Policy()._asdict().items():
        name = f"BOUNDWATCH_KEEP_{field.upper()}_DAYS"
        text = os.environ.get(name, "").strip() or str(default)
        if not re.fullmatch("[0-9]{1,5}", text) or int(text) > _MOST_DAYS:
            raise ConfigError(
                f"{name} must be a whole number of days up to {_MOST_DAYS:,}, or 0 to keep them all."
            )
        days.append(int(text))
    return Policy(*days)


def cutoff(days: int) -> datetime:
    return datetime.now(UTC) - timedelta(days=days)
