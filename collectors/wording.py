"""Small helpers for the text of messages."""

import re
from collections.abc import Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(parts: Sequence[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else "".join(parts)


def printable(text: str) -> str:
    """Names come from other people's binaries, and must not steer a terminal."""
    return _CONTROL.sub("?", text)


def shorten(name: str, width: int) -> str:
    """Cut from the middle: instantiations of a template differ most at their end."""
    if len(name) <= width:
        return name
    tail = width // 3
    return f"{name[: width - tail - 1]}…{name[-tail:]}"


def with_commas(value: int | str) -> str:
    return value if isinstance(value, str) else f"{value:,}"
