"""Globs on a checkout's files, and paths that read the same wherever it was checked out."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_GLOB_PARTS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def files_under(root: Path) -> Iterator[str]:
    """Relative paths. Links to folders are not followed."""
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name != ".git")
        prefix = PurePosixPath(parent).relative_to(root)
        yield from (str(prefix / name) for name in sorted(names))


def matching(glob: str, paths: list[str]) -> list[str]:
    """`**` crosses folders, and naming a folder takes all that is in it."""
    if glob == ".":
        return paths
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", glob)
    pattern = re.compile(
        "".join(_GLOB_PARTS.get(part) or re.escape(part) for part in parts) + "(?:/.*)?", re.S
    )
    return [path for path in paths if pattern.fullmatch(path)]


def portable_path(source: str, top: Path) -> str:
    """Relative to the checkout; or, for a toolkit's header, to its include folder."""
    path = PurePosixPath(os.path.normpath(source))
    if path.is_relative_to(top):
        return str(path.relative_to(top))
    return str(path).rpartition("/include/")[2] if path.is_absolute() else str(path)
