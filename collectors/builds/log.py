"""A build's output, bounded: its start, its end, and every line that we may need to parse."""

import re
from collections.abc import Callable

_HEAD_BYTES = 256 * 1024
_TAIL_BYTES = 1024 * 1024
_MAX_LINE_BYTES = 64 * 1024
_MAX_NOTABLE_BYTES = 64 * 1024 * 1024
_NOTABLE = re.compile(
    rb"ptxas|nvlink|[Ee]rror|occupancy target|bytes stack frame|not found|No such file|fatal"
    rb"|undefined reference|fdump-tree"
)
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


class BuildLog:
    def __init__(self, echo: Callable[[bytes], object] | None = None) -> None:
        self.notable_lines: list[str] = []
        self.phase = "Preparing"
        self.files_done: Callable[[], tuple[int, int]] = lambda: (0, 0)  # compiled, and taken from the cache
        self._echo = echo
        self._kept = bytearray()
        self._dropped = self._notable_bytes = 0
        self._partial_line = b""

    def write(self, chunk: bytes) -> None:
        if self._echo:
            self._echo(chunk)
        self._kept += chunk
        if (excess := len(self._kept) - _HEAD_BYTES - _TAIL_BYTES) > 0:
            del self._kept[_HEAD_BYTES : _HEAD_BYTES + excess]
            self._dropped += excess
        *lines, partial = (self._partial_line + chunk).split(b"\n")
        self._partial_line = partial[:_MAX_LINE_BYTES]
        for line in filter(_NOTABLE.search, lines):
            self._notable_bytes += len(line) + 100
            if self._notable_bytes < _MAX_NOTABLE_BYTES:
                self.notable_lines.append(_readable(line))

    def say(self, line: str) -> None:
        """Add a line of our own."""
        self.end_line()
        self.write(line.encode(errors="replace") + b"\n")

    def begin(self, phase: str) -> None:
        self.phase = phase
        self.say(f"{phase}…")

    def end_line(self) -> None:
        if self._partial_line:
            self.write(b"\n")

    def tail(self, characters: int) -> str:
        """Another thread may call this while the build writes."""
        return _readable(self._kept[-characters:])

    def text(self) -> str:
        if not self._dropped:
            return _readable(self._kept)
        head, tail = self._kept[:_HEAD_BYTES], self._kept[_HEAD_BYTES:]
        return f"{_readable(head)}\n[{self._dropped:,} bytes left out]\n{_readable(tail)}"


def _readable(data: bytes | bytearray) -> str:
    return _TERMINAL_CODES.sub("", data.decode(errors="replace"))
