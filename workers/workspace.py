"""The folder that one job works in."""

import contextlib
import fcntl
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from workers.environment import SYSTEM_PATH
from workers.home import home


def work_folder() -> Path:
    (folder := home() / "work").mkdir(exist_ok=True)
    return folder


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """Locked while it is in use."""
    remove_abandoned()
    parent = work_folder()
    with contextlib.ExitStack() as stack:
        with _locked(parent, fcntl.LOCK_SH):
            folder = Path(tempfile.mkdtemp(dir=parent))
            stack.enter_context(_locked(folder, fcntl.LOCK_EX))
        stack.callback(_remove, folder)
        (folder / "home").mkdir()
        (folder / "tmp").mkdir()
        yield folder


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def remove_abandoned() -> None:
    """A killed worker leaves its folder, but not its lock."""
    with _locked(work_folder(), fcntl.LOCK_EX):  # so that none is listed between its making and its locking
        folders = list(work_folder().iterdir())
    for folder in folders:
        with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            _remove(folder)


def _remove(folder: Path) -> None:
    # Builds make read-only folders, and trees too deep for Python's own walk. Neither program follows links.
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        subprocess.run([*command, "--", folder], env={"PATH": SYSTEM_PATH}, stderr=subprocess.DEVNULL)
