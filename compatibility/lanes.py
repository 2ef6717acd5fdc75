"""Work that waits for other people's servers. Each gets a thread, so that one that hangs holds up no other."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from django.db import connection

from dashboard.base.logs import described

logger = logging.getLogger(__name__)

_MOST_OVERDUE = 16  # each thread holds a connection to the database


class _Lane(NamedTuple):
    thread: threading.Thread
    started_at: float


class Lanes:
    """`due` gives the keys that have work, and `work` does some of one's. No key has two threads at once.

    `most` threads run at a time. One that takes longer than `patience_seconds` is probably waiting for a
    server that hangs, so it stops counting, and another starts beside it. Without `takes_turns`,
    the keys start in the order that `due` gives.
    """

    def __init__(
        self,
        name: str,
        due: Callable[[], Iterable[int]],
        work: Callable[[int], None],
        most: int,
        patience_seconds: float = math.inf,
        takes_turns: bool = True,
    ) -> None:
        self._name, self._due, self._work, self._most = name, due, work, most
        self._patience_seconds, self._takes_turns = patience_seconds, takes_turns
        self._lanes: dict[int, _Lane] = {}
        self._line: list[int] = []

    def start_due(self) -> None:
        self._lanes = {key: lane for key, lane in self._lanes.items() if lane.thread.is_alive()}
        due = dict.fromkeys(key for key in self._due() if key not in self._lanes)
        # One that has had its turn goes to the back.
        line = [key for key in dict.fromkeys([*self._line, *due]) if key in due]
        now = time.monotonic()
        counted = sum(now - lane.started_at < self._patience_seconds for lane in self._lanes.values())
        free = min(self._most - counted, self._most + _MOST_OVERDUE - len(self._lanes))
        self._line = line[free:] if self._takes_turns else []
        for key in line[:free]:
            thread = threading.Thread(target=self._run, args=(key,), name=self._name, daemon=True)
            thread.start()
            self._lanes[key] = _Lane(thread, now)

    def _run(self, key: int) -> None:
        try:
            self._work(key)
        except Exception as error:  # it stays due
            message = "The sweeper's %s chore failed, and will be tried again. %s"
            logger.warning(message, self._name, described(error), extra={"chore": self._name})
        finally:
            connection.close()
