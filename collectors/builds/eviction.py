"""Hold caches to their size limit, by deleting what was used longest ago."""

import contextlib
import fcntl
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.builds.cache import ENTRIES, INSTALLED

READY = (
    ".boundwatch-ready"  # in an installation that is whole. It holds its size, and its time is its last use.
)
_GRACE_SECONDS = 600  # a worker installs in one sandbox, and builds in the next


class _Item(NamedTuple):
    used_at: float
    size_bytes: int
    path: str
    is_installation: bool = False


def trim(folders: Iterable[Path], limit_bytes: int) -> None:
    """The limit is for all of them together. No link is followed, since a build may have made it."""
    items = sorted(item for folder in folders for item in _items(folder))
    excess = sum(item.size_bytes for item in items) - limit_bytes
    for item in items:
        if excess <= 0:
            return
        with contextlib.suppress(OSError):
            if not item.is_installation:
                Path(item.path).unlink()
            elif not _uninstall(Path(item.path), item.used_at):
                continue
            excess -= item.size_bytes


def size_of(folder: Path) -> int:
    size = 0
    for parent, _, names in os.walk(folder):
        with contextlib.suppress(OSError):
            size += sum(Path(parent, name).lstat().st_size for name in names)
    return size


def _items(folder: Path) -> Iterator[_Item]:
    for group in _entries(folder / ENTRIES):
        for entry in _entries(Path(group.path)):
            with contextlib.suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                yield _Item(status.st_mtime, status.st_blocks * 512, entry.path)
    for entry in _entries(folder / INSTALLED):
        if entry.is_dir(follow_symlinks=False):
            try:
                marker = Path(entry.path, READY)
                with os.fdopen(os.open(marker, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                    yield _Item(marker.lstat().st_mtime, abs(int(file.read(20) or b"")), entry.path, True)
            except (OSError, ValueError):  # it is being installed, or that was cut short
                yield _Item(0, size_of(Path(entry.path)), entry.path, True)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return [] if folder.is_symlink() else list(os.scandir(folder))
    except OSError:
        return []


def _uninstall(folder: Path, used_at: float) -> bool:
    """Raises OSError while a build holds it."""
    if time.time() - used_at < _GRACE_SECONDS:
        return False
    flags = os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK
    with os.fdopen(os.open(f"{folder}.lock", flags, 0o600)) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        (folder / READY).unlink(missing_ok=True)
        shutil.rmtree(folder)
    return True
