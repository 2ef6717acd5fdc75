"""What the two readers share."""

import re

_MARK = re.compile(r'"[^"]*"|->|[(\[{<]|[)\]}>]|, ')


def split_list(text: str) -> list[str]:
    """Split at the commas that are not within brackets or quotes."""
    items, depth, start = [], 0, 0
    for mark in _MARK.finditer(text):
        if mark[0] == ", " and not depth:
            items.append(text[start : mark.start()])
            start = mark.end()
        elif len(mark[0]) == 1:
            depth += 1 if mark[0] in "([{<" else -1
    return [item.strip() for item in (*items, text[start:]) if item.strip()]
