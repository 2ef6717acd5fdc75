"""Send what is due, with one retry policy for mail, forges and webhooks."""

import logging
import math
import time
from collections.abc import Callable, Mapping
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.db.models import F, QuerySet
from django.utils import timezone

from collectors.errors import BoundwatchError
from collectors.wording import printable
from dashboard.base.logs import described
from dashboard.outbox.models import Outgoing

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 30
TURN_SECONDS = 5  # after which a receiver's next message gives way to other receivers
DATABASE_OUTAGES = (InterfaceError, OperationalError)  # any other error may be one row's alone

_Row = TypeVar("_Row", bound=Outgoing)
_LONGEST_PAUSE_SECONDS, _LONGEST_ASKED_PAUSE_SECONDS = 300, 6 * 3600
_GIVE_UP_AFTER = timedelta(days=7)
_ROWS_AT_A_TIME = 200


class DeliveryError(BoundwatchError):
    def __init__(self, message: str, *, is_permanent: bool = False, wait_seconds: float = 0) -> None:
        super().__init__(printable(message[:500]))
        self.is_permanent, self.wait_seconds = is_permanent, wait_seconds


class Kept(Exception):
    """There is nowhere to send it."""


def due_among(rows: QuerySet[_Row]) -> QuerySet[_Row]:
    return rows.filter(state=Outgoing.State.QUEUED, due_at__lte=timezone.now())


def send_due(rows: QuerySet[_Row], send: Callable[[_Row], None], seconds: float = math.inf) -> None:
    """None is begun after that many seconds."""
    due, deadline = due_among(rows), time.monotonic() + seconds
    for pk in list(due.order_by("due_at", "pk").values_list("pk", flat=True)[:_ROWS_AT_A_TIME]):
        if time.monotonic() > deadline:
            return
        if not (row := due.filter(pk=pk).first()):
            continue
        # Claimed by moving it into the future: if we die while sending, it comes due again.
        # Not by `rows`, whose filter a failure may change, as when it pauses a forge.
        same = rows.model._default_manager.filter(pk=pk, state=Outgoing.State.QUEUED, version=row.version)
        if earlier := row.waits_for():
            same.update(due_at=earlier.due_at)
            continue
        lease = timezone.now() + timedelta(seconds=4 * TIMEOUT_SECONDS)
        if not same.filter(tries=row.tries).update(tries=F("tries") + 1, due_at=lease):
            continue
        state, note, pause = _try(row, send)
        # If it changed meanwhile, it is due again, and stays so.
        same.update(state=state, note=note, due_at=timezone.now() + timedelta(seconds=pause))
        logger.info("%s %s: %s%s", type(row).__name__, state, row, f" ({note})" if note else "")


def again() -> dict[str, object]:
    """The fields that make a row due anew."""
    now = timezone.now()
    fresh = {"state": Outgoing.State.QUEUED, "tries": 0, "note": "", "due_at": now, "created_at": now}
    return {**fresh, "version": F("version") + 1}


def sooner() -> dict[str, object]:
    """The fields that make a row due now, and keep the record of its tries."""
    return {"state": Outgoing.State.QUEUED, "due_at": timezone.now()}


def pause_seconds(failures: int) -> float:
    return float(min(settings.FIRST_PAUSE_SECONDS * 2 ** min(failures, 16), _LONGEST_PAUSE_SECONDS))


def asked_pause(headers: Mapping[str, str]) -> float:
    """How long an HTTP answer tells us to stay away, in whichever of the usual ways."""
    now, seconds = timezone.now().timestamp(), 0.0
    try:
        if after := headers.get("retry-after"):
            seconds = int(after) if after.isdigit() else parsedate_to_datetime(after).timestamp() - now
        for prefix in () if after else ("x-ratelimit", "ratelimit"):
            if headers.get(f"{prefix}-remaining") == "0":
                seconds = int(headers.get(f"{prefix}-reset", "0")) - now
    except (ValueError, OverflowError):
        return 0
    return min(max(seconds, 0), _LONGEST_ASKED_PAUSE_SECONDS)


def _try(row: _Row, send: Callable[[_Row], None]) -> tuple[Outgoing.State, str, float]:
    try:
        send(row)
    except Kept as reason:
        return Outgoing.State.KEPT, str(reason), 0
    except DeliveryError as error:
        return _after_failure(row, error)
    except DATABASE_OUTAGES:
        raise
    except Exception as error:  # a fault of ours with this row must not hold up the next
        return _after_failure(row, DeliveryError(f"Boundwatch could not send it. {described(error)}"))
    return Outgoing.State.SENT, "", 0


def _after_failure(row: Outgoing, error: DeliveryError) -> tuple[Outgoing.State, str, float]:
    is_final = error.is_permanent or timezone.now() - row.created_at > _GIVE_UP_AFTER
    pause = max(error.wait_seconds, pause_seconds(row.tries))
    return Outgoing.State.FAILED if is_final else Outgoing.State.QUEUED, str(error), pause
