"""A bare copy of a repository, kept up to date by fetching."""

import contextlib
import fcntl
import re
import time
from collections.abc import Iterator
from pathlib import Path

from collectors.checkouts.git import Login, RemoteSilent, find_commit, git, git_text, without_credentials
from collectors.errors import GitError

_REMOTE_HEAD = "refs/boundwatch/head"
_OUR_LOCK = "boundwatch.lock"  # held for the whole of each fetch, and let go by a process that dies
_STALE_LOCK_SECONDS = 30  # a killed process can leave a git running, and so can a fetch that starts a repack


def is_local(url: str) -> bool:
    """As git decides it: anything but scheme://… and host:path."""
    return url.lower().startswith("file:") or not re.match(r"[^/]+:", url)


class Mirror:
    def __init__(
        self,
        folder: Path,
        url: str,
        allow_local: bool = True,
        login: Login | None = None,
        spare_login: Login | None = None,
    ) -> None:
        """`spare_login` is tried where `login` fails."""
        self.folder, self.url, self._allow_local = folder, url, allow_local
        self._logins = [login, spare_login] if spare_login else [login]

    def default_branch(self) -> str | None:
        """The branch that the origin's HEAD names, which it does not when detached."""
        match = re.search(
            r"^ref: refs/heads/(\S+)\tHEAD$", self._remote("ls-remote", ["--symref"], "HEAD"), re.M
        )
        return match[1] if match else None

    def update(self, branch: str | None) -> str:
        """Fetch, and return the tip of a branch, or else of the origin's HEAD."""
        self.fetch(*([] if branch else [f"+HEAD:{_REMOTE_HEAD}"]))
        if tip := find_commit(self.folder, f"refs/heads/{branch}" if branch else _REMOTE_HEAD):
            return tip
        raise GitError(f'{without_credentials(self.url)} has no branch "{branch}", or no commit on it.')

    def fetch(self, *more: str) -> None:
        refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", *more)
        self._remote("fetch", ["--quiet", "--prune", "--update-shallow"], *refs)

    def fetch_ref(self, ref: str) -> None:
        """One that is neither a branch nor a tag, such as a pull request's."""
        self._remote("fetch", ["--quiet"], f"+{ref}:refs/boundwatch/fetched/{ref}")

    def refs(self, prefix: str) -> dict[str, str]:
        """The object of each ref under a prefix such as `refs/heads/`, by the rest of its name."""
        lines = git_text(self.folder, "for-each-ref", "--format=%(objectname) %(refname)", prefix).split("\n")
        return {name.removeprefix(prefix): sha for sha, _, name in (it.partition(" ") for it in lines if it)}

    def find(self, ref: str) -> str | None:
        """A commit, asked for by name if no branch or tag holds it, as with a pull request's."""
        name = re.sub(r"^HEAD\b", _REMOTE_HEAD, ref)
        if name != ref:
            self.fetch(f"+HEAD:{_REMOTE_HEAD}")
        if sha := find_commit(self.folder, name):
            return sha
        if not re.fullmatch(r"\w[\w./-]*", ref):
            return None
        try:
            self.fetch_ref(ref)
        except GitError:
            return None
        return find_commit(self.folder, f"refs/boundwatch/fetched/{ref}")

    def _remote(self, verb: str, options: list[str], *refs: str) -> str:
        arguments, faults = (verb, *options, "--", self.url, *refs), []
        with self._locked():
            for login in self._logins:
                try:
                    answer = git(self.folder, *arguments, allow_local=self._allow_local, login=login)
                    return answer.decode(errors="replace")
                except GitError as error:
                    faults.append(str(error))
                    if isinstance(error, RemoteSilent):  # another login would only wait as long
                        break
        cause = "it has no commits" if any("find remote ref HEAD" in it for it in faults) else faults[0]
        raise GitError(f"Cannot fetch {without_credentials(self.url)}: {cause}")

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / _OUR_LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self.folder / "HEAD").exists():
                git_text(self.folder, "init", "--quiet", "--bare")
                # A commit that a force push orphans may still have a job waiting.
                git_text(self.folder, "config", "gc.pruneExpire", "never")
            self._remove_stale_locks()
            yield

    def _remove_stale_locks(self) -> None:
        """A git that is killed in a fetch leaves its lock files, and each later fetch would fail."""
        for path in (*self.folder.glob("*.lock"), *self.folder.glob("refs/**/*.lock")):
            with contextlib.suppress(FileNotFoundError):
                if path.name != _OUR_LOCK and time.time() - path.stat().st_mtime > _STALE_LOCK_SECONDS:
                    path.unlink()
