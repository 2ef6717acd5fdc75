"""Plain aligned tables. Rich would take longer to import than a scan takes, and minutes for 50,000 rows."""

import itertools
import re
from collections.abc import Iterator, Sequence

from collectors.wording import printable, shorten

_NAMESPACE = re.compile(r"(?:\(anonymous namespace\)|(?<![\w>:])\w+)::(?:\w+::)*")
_MIN_NAME_WIDTH = 32


def short_name(name: str, width: int) -> str:
    """A kernel's name: namespaces in its arguments go first, then the innermost arguments, then its own namespaces."""
    if len(name) <= width:
        return name
    head, bracket, arguments = name.partition("<")
    name = head + bracket + _NAMESPACE.sub("", arguments)
    depths = list(itertools.accumulate((it == "<") - (it == ">") for it in name))
    for most in range(min(max(depths), 4), 0, -1):
        if len(name) <= width:
            break
        kept = [
            (it, depth)
            for it, depth in zip(name, depths, strict=True)
            if depth <= most or (it, depth) == ("<", most + 1)
        ]
        name, depths = "".join(it for it, _ in kept), [depth for _, depth in kept]
    name = name.replace("<>", "<…>")
    if len(name) <= width or not bracket:
        return shorten(name, width)
    # Its own name tells the most, so it is the last to be cut.
    own, arguments = head.rpartition("::")[2], name[len(head) :]
    head = head if len(head) <= width // 2 or own == head else f"…::{own}"
    room = width - len(head)
    return head + shorten(arguments, room) if room >= 3 else shorten(head + arguments, width)


def figure(value: int | None, absent: str = "?") -> str:
    return absent if value is None else str(value)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], width: int | None) -> Iterator[str]:
    """The first column is a name, shortened to fit `width`. Columns of numbers align right."""
    columns = list(zip(header, *rows, strict=True))
    widths = [max(map(len, column)) for column in columns]
    room = width - sum(widths[1:]) - 2 * len(widths) if width else 100
    widths[0] = min(widths[0], max(room, _MIN_NAME_WIDTH))
    is_numeric = [any(cell[:1].isdigit() for cell in column[1:]) for column in columns]
    for name, *cells in (header, *rows):
        aligned = (
            cell.rjust(size) if right else cell.ljust(size)
            for cell, size, right in zip(cells, widths[1:], is_numeric[1:], strict=True)
        )
        first = shorten(name, widths[0]) if width else name
        yield printable("  ".join([first.ljust(widths[0]), *aligned]).rstrip())
