"""Changes to source text, and the diff that `git apply` takes for them."""

import difflib
import os
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from collectors.errors import BoundwatchError
from collectors.grouping import group_by
from collectors.source.checkout import Sources
from collectors.source.file import SourceFile


class NoEdit(BoundwatchError):
    """The change cannot be written in this source. The message says why."""


class Edit(NamedTuple):
    path: str
    start: int
    end: int
    text: str


def line_above(file: SourceFile, offset: int, line: str, replaces: str | None = None) -> Edit | None:
    """None if something else stands before `offset` on its line. `replaces` starts an older such line."""
    start = file.text.rfind("\n", 0, offset) + 1 or int(file.text.startswith("\ufeff"))
    indent, above = (
        file.text[start:offset],
        file.text[file.text.rfind("\n", 0, max(start - 1, 0)) + 1 : start],
    )
    if indent.strip() or above.rstrip().endswith("\\"):
        return None
    newline = (
        "\r\n" if file.text[start:].partition("\n")[0].endswith("\r") or above.endswith("\r\n") else "\n"
    )
    first = start - len(above) if replaces and above.lstrip().startswith(replaces) else start
    return Edit(file.path, first, start, indent + line + newline)


def edited_files(edits: Collection[Edit], sources: Sources) -> dict[str, bytes]:
    contents = {}
    for path, own in group_by(sorted(set(edits)), lambda edit: edit.path).items():
        text, pieces, position = sources[path].text, [], 0
        for edit in own:
            if edit.start < position:
                raise NoEdit(f"Two changes overlap at {path}:{sources[path].line_of(edit.start)}.")
            pieces += [text[position : edit.start], edit.text]
            position = edit.end
        contents[path] = _encoded("".join([*pieces, text[position:]]))
    return contents


def as_diff(edits: Collection[Edit], sources: Sources, is_from_top: bool) -> bytes:
    """git reads the paths under a `diff --git` line from the top of its checkout, and others from where it runs."""
    lines: list[bytes] = []
    for path, after in edited_files(edits, sources).items():
        old, new = _quoted(f"a/{path}"), _quoted(f"b/{path}")
        if hunks := list(_hunks(_encoded(sources[path].text), after)):
            ending = b"\t\n" if " " in path else b"\n"
            lines += [b"diff --git %s %s\n" % (old, new)] if is_from_top else []
            lines += [b"--- " + old + ending, b"+++ " + new + ending, *hunks]
    return b"".join(lines)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _hunks(before: bytes, after: bytes) -> Iterator[bytes]:
    # `splitlines` would also break at a lone carriage return, which git does not.
    sides = [re.findall(rb"[^\n]*\n|[^\n]+", it) for it in (before, after)]
    for line in list(difflib.diff_bytes(difflib.unified_diff, sides[0], sides[1]))[2:]:
        yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"


def _quoted(path: str) -> bytes:
    raw = os.fsencode(path)
    escaped = re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], raw)
    return raw if escaped == raw else b'"%s"' % escaped
