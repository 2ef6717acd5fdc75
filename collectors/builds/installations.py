"""Toolkits and packages in the cache: installed once, however many jobs ask at the same time."""

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from collectors.builds.cache import INSTALLED, Cache
from collectors.builds.eviction import READY, size_of
from collectors.errors import ToolError


@contextlib.contextmanager
def installed(cache: Cache, name: str, install: Callable[[Path], None]) -> Iterator[Path]:
    """It is not evicted while it is in use. `install` fills a folder that does not exist yet."""
    with contextlib.ExitStack() as stack:
        if cache.shared:
            with contextlib.suppress(OSError):
                stack.enter_context(_locked(cache.shared / INSTALLED / f"{name}.lock", fcntl.LOCK_SH))
        if cache.shared and _is_whole(cache.shared / INSTALLED / name):
            yield cache.shared / INSTALLED / name
            return
        folder = cache.folder / INSTALLED / name
        try:
            cache.make()
            folder.parent.mkdir(exist_ok=True)
            stack.enter_context(_locked(Path(f"{folder}.lock"), fcntl.LOCK_SH, os.O_CREAT))
            with _locked(Path(f"{folder}.installing"), fcntl.LOCK_EX, os.O_CREAT):
                if not _is_whole(folder):
                    _install(folder, install)
            (folder / READY).touch()
        except OSError as error:
            raise ToolError(f"Could not install {name} in {cache.folder}: {error.strerror}.") from None
        yield folder


def installed_names(cache: Cache) -> list[str]:
    return sorted(
        path.parent.name for folder in cache.folders for path in folder.glob(f"{INSTALLED}/*/{READY}")
    )


def _install(folder: Path, install: Callable[[Path], None]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    try:
        install(folder)
        (folder / READY).write_text(str(size_of(folder)))
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _is_whole(folder: Path) -> bool:
    """It may have grown, as Python caches its bytecode, but must have lost nothing."""
    try:
        marker = (folder / READY).read_text()
        return size_of(folder) - len(marker) >= int(marker)
    except (OSError, ValueError):
        return False


@contextlib.contextmanager
def _locked(path: Path, how: int, flags: int = 0) -> Iterator[None]:
    with os.fdopen(os.open(path, os.O_RDONLY | flags, 0o600)) as file:
        fcntl.flock(file, how)
        yield
