"""Show how far a check is: on one line of a terminal, or in a log with a line now and then."""

import contextlib
import os
import signal
import time
from collections.abc import Iterator

from collectors.builds.log import BuildLog
from collectors.wording import plural, printable

_TICK_SECONDS = 1
_LOG_SECONDS = 30
_CLEAR_LINE = "\r\x1b[K"


class Progress:
    def __init__(self, is_terminal: bool) -> None:
        self._is_terminal = is_terminal
        self._log: BuildLog | None = None
        self._started = self._said = time.monotonic()

    def say(self, line: str) -> None:
        self._started = self._said = time.monotonic()
        self._log = None
        self._write(f"{_CLEAR_LINE * self._is_terminal}{printable(line)}…\n")

    def follow(self, log: BuildLog) -> None:
        self._log = log

    def tick(self, now: float) -> None:
        if not self._log or not (self._is_terminal or now - self._said >= _LOG_SECONDS):
            return
        self._said = now
        compiled, cached = self._log.files_done()
        files = f"{plural(compiled + cached, 'file')} done, " * bool(compiled + cached)
        minutes, seconds = divmod(int(now - self._started), 60)
        line = printable(
            f"  {self._log.phase}: {files}{f'{cached:,} from the cache, ' * bool(cached)}{minutes}:{seconds:02}"
        )
        self._write(_CLEAR_LINE + line[: _columns() - 1] if self._is_terminal else f"{line}\n")

    def end(self) -> None:
        self._write(_CLEAR_LINE * self._is_terminal)

    def _write(self, text: str) -> None:
        # Unbuffered, since a tick may interrupt another write.
        with contextlib.suppress(OSError):
            os.write(2, text.encode(errors="replace"))


@contextlib.contextmanager
def shown_progress(verbose: bool) -> Iterator[Progress]:
    """By a timer and no thread, which would keep the readers from forking."""
    progress = Progress(os.isatty(2) and not verbose and os.environ.get("TERM") != "dumb")
    earlier = signal.signal(signal.SIGALRM, lambda *_: progress.tick(time.monotonic()))
    signal.setitimer(signal.ITIMER_REAL, _TICK_SECONDS, _TICK_SECONDS)
    try:
        yield progress
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
        progress.end()


def _columns() -> int:
    with contextlib.suppress(OSError):
        return os.get_terminal_size(2).columns or 80
    return 80
