"""What the commands share about standard output and exit statuses."""

import os
import sys
from collections.abc import Iterable

EXIT_STATUS = {"pass": 0, "warn": 0, "fail": 1, "error": 2}


def terminal_width() -> int | None:
    """None in a pipe or a file, where nothing is shortened unless COLUMNS is set."""
    if (columns := os.environ.get("COLUMNS", "")).isdecimal() and int(columns) >= 20:
        return int(columns)
    return (os.get_terminal_size(1).columns or None) if os.isatty(1) else None


def write_bytes(pieces: Iterable[bytes | memoryview]) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.writelines(pieces)
    sys.stdout.buffer.flush()
