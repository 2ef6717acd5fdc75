"""Where a checkout is built. Compilers write its path into what they make, so the cache needs it to repeat."""

import contextlib
import fcntl
import hashlib
import itertools
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def scratch_checkout(name: str) -> Iterator[Path]:
    """A path that ends in `name`, with nothing at it. It is the same each time, unless another build holds it."""
    name = name or "checkout"
    # It passes unquoted through nvcc's flags and the loader's variables.
    is_plain = re.fullmatch(r"[\w/.+-]+", tempfile.gettempdir(), re.ASCII)
    parent = Path(tempfile.gettempdir() if is_plain else "/tmp").resolve()
    stem = f"boundwatch-{os.getuid()}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:8]}-"
    with first_free_folder(parent, stem) as folder:
        yield folder / name


@contextlib.contextmanager
def first_free_folder(parent: Path, stem: str) -> Iterator[Path]:
    """An empty folder with the lowest number that nobody holds. It is locked while in use, and then deleted."""
    for number in itertools.count():
        folder = parent / f"{stem}{number}"
        with contextlib.suppress(FileExistsError):
            folder.mkdir(mode=0o700)
        if (descriptor := _take(folder)) is None:
            continue
        try:
            if any(folder.iterdir()):  # its holder was killed
                remove_tree(*folder.iterdir())
            if not any(folder.iterdir()):
                yield folder
                return
        finally:
            remove_tree(folder)
            os.close(descriptor)


def remove_tree(*paths: Path) -> None:
    # Builds make read-only folders, and trees too deep for Python's own walk. Neither program follows links in them.
    env = {"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"}
    for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
        named = [path for path in paths if command[0] == "rm" or not path.is_symlink()]
        subprocess.run([*command, "--", *named], env=env, stderr=subprocess.DEVNULL)


def _take(folder: Path) -> int | None:
    """None if it is in use, another user's, or was deleted before the lock was ours."""
    try:
        descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return None
    with contextlib.suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        status = os.fstat(descriptor)
        if status.st_uid == os.geteuid() and os.path.samestat(status, folder.lstat()):
            return descriptor
    os.close(descriptor)
    return None
