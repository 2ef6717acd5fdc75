"""Plain aligned tables. Rich would take longer to import than a scan takes, and minutes for 50,000 rows."""

import itertools
import re
from collections.abc import Iterator, Sequence

from collectors.wording import printable, shorten

_NAMESPACE = re.compile(r"(?:\(anonymous namespace\)|(?<![\w>:])\w+)::(?:\w+::)*")
_LEAST_NAME_WIDTH, _USUAL_NAME_WIDTH, _MAX_NAME_WIDTH = 12, 32, 100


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


def table(
    header: Sequence[str], rows: Sequence[Sequence[str]], width: int | None, spare: Sequence[int] = ()
) -> Iterator[str]:
    """The first column is a name, and columns of numbers align right.

    To fit `width`, names are shortened, and then the `spare` columns are left out in their order.
    With no `width`, names that are too long to line the figures up behind them come last.
    """
    columns = list(zip(header, *rows, strict=True))
    widths = [max(map(len, column)) for column in columns]
    shown, left_out = list(range(1, len(columns))), iter(spare)

    def room() -> int:
        return (width or 0) - sum(widths[number] + 2 for number in shown)

    while width and room() < min(widths[0], _USUAL_NAME_WIDTH) and (number := next(left_out, None)):
        shown.remove(number)
    widths[0] = (
        min(widths[0], max(room(), _LEAST_NAME_WIDTH if spare else _USUAL_NAME_WIDTH)) if width else widths[0]
    )
    is_numeric = [any(cell[:1].isdigit() for cell in column[1:]) for column in columns]
    for row in (header, *rows):
        cells = [(row[n].rjust if is_numeric[n] else row[n].ljust)(widths[n]) for n in shown]
        if not width and widths[0] > _MAX_NAME_WIDTH:
            yield printable("  ".join([*cells, row[0]]))
        else:
            yield printable("  ".join([short_name(row[0], widths[0]).ljust(widths[0]), *cells]).rstrip())
