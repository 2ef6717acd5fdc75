"""Work that waits for other people's servers. Each gets a thread, so that one that hangs holds up no other."""

import logging
import threading
from collections.abc import Callable, Iterable

from django.db import connection

from dashboard.operations.logs import described

logger = logging.getLogger(__name__)


class Lanes:
    """`due` gives the keys that have work, and `work` does some of one's. No key has two threads at once."""

    def __init__(
        self, name: str, due: Callable[[], Iterable[int]], work: Callable[[int], None], most: int
    ) -> None:
        self._name, self._due, self._work, self._most = name, due, work, most
        self._threads: dict[int, threading.Thread] = {}
        self._line: list[int] = []

    def start_due(self) -> None:
        self._threads = {key: thread for key, thread in self._threads.items() if thread.is_alive()}
        due = dict.fromkeys(key for key in self._due() if key not in self._threads)
        # One that has had its turn goes to the back.
        line = [key for key in dict.fromkeys([*self._line, *due]) if key in due]
        free = self._most - len(self._threads)
        self._line = line[free:]
        for key in line[:free]:
            self._threads[key] = threading.Thread(target=self._run, args=(key,), name=self._name, daemon=True)
            self._threads[key].start()

    def _run(self, key: int) -> None:
        try:
            self._work(key)
        except Exception as error:  # it stays due
            message = "The sweeper's %s chore failed, and will be tried again. %s"
            logger.warning(message, self._name, described(error), extra={"chore": self._name})
        finally:
            connection.close()
