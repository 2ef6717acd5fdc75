"""A host's mirror of a project is a cache. What it lacks is fetched from the origin when it is first needed."""

import contextlib
import hashlib
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from collectors.checkouts.git import find_commit, git
from collectors.checkouts.mirror import Mirror
from collectors.errors import GitError

_PAUSE_AFTER_FAULT_SECONDS = 60


class MirrorCache:
    def __init__(self, folder: Path, project_id: int | None, origin: Callable[[], Mirror]) -> None:
        self.folder, self._origin = folder, origin
        self._seen_refs, self._last_fault = folder / "boundwatch-refs", folder / "boundwatch-fault"
        self._owner, self._project_id = folder / "boundwatch-project", str(project_id or "")
        # Another host may have removed a project, whose name this one now has.
        if project_id and _text_of(self._owner) not in ("", self._project_id):
            shutil.rmtree(folder, ignore_errors=True)

    def with_commit(self, sha: str) -> Path:
        if not self._has(sha):
            self._origin().fetch()
            self._claim()
            if not self._origin().find(sha):
                raise GitError(f"The repository no longer has the commit {sha[:12]}.")
        return self.folder

    def has_seen(self, refs_digest: str) -> bool:
        return not refs_digest or _text_of(self._seen_refs) == refs_digest

    def catch_up(self, refs_digest: str) -> None:
        """Fetch, unless this host has done so since the site saw those branches and tags."""
        if self.has_seen(refs_digest):
            return
        with contextlib.suppress(FileNotFoundError):
            if time.time() - self._last_fault.stat().st_mtime < _PAUSE_AFTER_FAULT_SECONDS:
                return
        try:
            self._origin().fetch()
        except GitError:  # polling reports it
            with contextlib.suppress(OSError):
                self._last_fault.touch()
        else:
            self._claim()
            self._seen_refs.write_text(refs_digest)

    def note_refs(self) -> str:
        """Return a digest of the branches and tags, which have just been fetched."""
        listing = git(
            self.folder, "for-each-ref", "--format=%(objectname) %(refname)", "refs/heads/", "refs/tags/"
        )
        digest = hashlib.sha256(listing).hexdigest()[:16]
        self._claim()
        if _text_of(self._seen_refs) != digest:
            with contextlib.suppress(OSError):
                self._seen_refs.write_text(digest)
        return digest

    def _has(self, sha: str) -> bool:
        return (self.folder / "HEAD").exists() and find_commit(self.folder, sha) is not None

    def _claim(self) -> None:
        if not _text_of(self._owner):
            with contextlib.suppress(OSError):
                self._owner.write_text(self._project_id)


def _text_of(path: Path) -> str:
    try:
        return path.read_text()
    except (FileNotFoundError, NotADirectoryError):
        return ""
