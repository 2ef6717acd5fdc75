"""The folder that one job works in."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from collectors.checkouts.places import first_free_folder, remove_tree
from workers.home import home


def work_folder() -> Path:
    (folder := home() / "work").mkdir(exist_ok=True)
    return folder


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """Locked while it is in use."""
    remove_abandoned()
    with first_free_folder(
        work_folder(), "job-"
    ) as folder:  # with no sandbox, the cache knows a build by this path
        (folder / "home").mkdir()
        (folder / "tmp").mkdir()
        yield folder


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield descriptor
    finally:
        os.close(descriptor)


def remove_abandoned() -> None:
    """A killed worker leaves its folder, but not its lock."""
    for folder in list(work_folder().iterdir()):
        with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as descriptor:
            if os.path.samestat(
                os.fstat(descriptor), folder.lstat()
            ):  # its name may have passed to a new job
                remove_tree(folder)
