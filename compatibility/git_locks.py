"""A git that is killed in a fetch leaves its lock files, and each later fetch then fails."""

import contextlib
import fcntl
import logging
import time
from pathlib import Path

from dashboard.models.projects import Project

logger = logging.getLogger(__name__)

_OURS = "boundwatch.lock"  # held for the whole of each fetch, and let go by a process that dies
_STALE_SECONDS = 30  # a killed `serve` can leave a git running, and so can a fetch that starts a repack


def remove_stale_locks() -> None:
    for project in Project.objects.filter(fetch_error__contains=".lock"):
        with contextlib.suppress(BlockingIOError, FileNotFoundError):
            if _unlock(project.mirror.folder):
                logger.warning(
                    "The mirror of %s had the locks of a git that was killed. They are removed.", project
                )
                project.ask_for_fetch()


def _unlock(mirror: Path) -> bool:
    with (mirror / _OURS).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        found = [*mirror.glob("*.lock"), *mirror.glob("refs/**/*.lock")]
        stale = [it for it in found if it.name != _OURS and time.time() - it.stat().st_mtime > _STALE_SECONDS]
        for path in stale:
            path.unlink()
    return bool(stale)
