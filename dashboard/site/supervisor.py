"""Keep a command's child processes running, and stop them all together."""

import logging
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

from collectors.errors import BoundwatchError
from collectors.processes import python_command

logger = logging.getLogger(__name__)

_STOP_SECONDS = 10
# A child that dies this soon, this often, will not be cured by another start.
_QUICK_DEATH_SECONDS, _MAX_QUICK_DEATHS = 10, 5


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str],
        env: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
        on_death: Callable[[], None] = lambda: None,
    ) -> None:
        self._name, self._command, self._env = name, command, env
        self._descriptors, self._on_death = descriptors, on_death
        self._quick_deaths = 0
        self._start()

    def _start(self) -> None:
        self._started = time.monotonic()
        # In a session of its own, so that Ctrl-C reaches only their parent, which stops them in order.
        self._process = subprocess.Popen(
            self._command,
            env=self._env,
            stdin=subprocess.DEVNULL,
            pass_fds=self._descriptors,
            start_new_session=True,
        )

    def keep_running(self) -> None:
        if (status := self._process.poll()) is None:
            return
        is_quick = time.monotonic() - self._started < _QUICK_DEATH_SECONDS
        self._quick_deaths = self._quick_deaths + 1 if is_quick else 0
        if self._quick_deaths >= _MAX_QUICK_DEATHS:
            raise BoundwatchError(f"The {self._name} keeps stopping, with status {status}.")
        logger.warning("The %s stopped with status %s. Starting it again.", self._name, status)
        self._on_death()
        self._start()

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(_STOP_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def web_server(listener: socket.socket, processes: int = 1) -> Child:
    command = [*python_command("dashboard.site.server"), str(listener.fileno()), str(processes)]
    return Child("site", command, descriptors=[listener.fileno()])
