"""Notice a git that waits for a remote which says nothing. git has no such timeout for git:// and ssh."""

import contextlib
import os
import time
from pathlib import Path

from collectors.errors import ConfigError

_BUSY_TICKS = 5  # of processor time between two looks; polling a socket takes fewer


def silence_seconds() -> int:
    text = os.environ.get("BOUNDWATCH_GIT_SILENCE_SECONDS") or "60"
    if not text.isdecimal() or not int(text):
        raise ConfigError("BOUNDWATCH_GIT_SILENCE_SECONDS must be a whole number above 0.")
    return int(text)


class Silence:
    """How long the processes of one session have neither moved a byte nor computed."""

    def __init__(self, session: int) -> None:
        self._session, self._since = session, time.monotonic()
        self._bytes = self._ticks = 0

    def seconds(self) -> float:
        moved, ticks = _work_of(self._session)
        # Where the system keeps no count, nothing is known to be silent.
        if not moved or moved != self._bytes or ticks - self._ticks >= _BUSY_TICKS:
            self._since = time.monotonic()
        self._bytes, self._ticks = moved, ticks
        return time.monotonic() - self._since


def _work_of(session: int) -> tuple[int, int]:
    """Return the bytes that its processes have read and written, and their processor time."""
    moved = ticks = 0
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended
            if os.getsid(int(folder.name)) == session:
                times = (folder / "stat").read_bytes().rpartition(b")")[2].split()[11:13]
                ticks += sum(map(int, times))
                moved += sum(int(line.split()[1]) for line in (folder / "io").read_bytes().splitlines()[:2])
    return moved, ticks
