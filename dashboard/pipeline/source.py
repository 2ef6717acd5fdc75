"""A job's source as one file, and whose fault it is when there is none."""

import contextlib
import tempfile
from typing import IO

from collectors.checkouts.git import git, read_file
from collectors.checkouts.snapshot import write_snapshot
from collectors.checkouts.submodules import Tree
from collectors.errors import BoundwatchError, GitError
from dashboard.base.disk import disk_fault_behind
from dashboard.models.projects import Commit
from workers.home import home


class SiteFault(BoundwatchError):
    """The commit is not to blame, and another try may work."""


def source_of(commit: Commit) -> IO[bytes]:
    """A GitError is the commit's own fault, such as a submodule that does not exist."""
    project = commit.project
    try:
        folder = project.mirror_with(commit.sha)
    except GitError as error:
        raise SiteFault(disk_fault_behind(error) or f"The site's mirror lacks this commit. {error}") from None
    try:
        has_submodules = read_file(folder, commit.sha, ".gitmodules") is not None
        login = project.login() if has_submodules else None
    except GitError as error:
        raise _site_fault(commit, error) or SiteFault(
            f"The site cannot sign in to the forge: {error}"
        ) from None
    tree = Tree(folder, project.url, commit.sha, login=login, trusted_sha=commit.trusted_sha or None)
    with contextlib.ExitStack() as unless_written:
        snapshot = unless_written.enter_context(tempfile.TemporaryFile(dir=home()))
        try:
            # Each project has its own, or one could name a submodule that only another's credentials reach.
            write_snapshot(tree, folder / "submodules", snapshot)
        except GitError as error:
            raise _site_fault(commit, error) or error from None
        snapshot.seek(0)
        unless_written.pop_all()
    return snapshot


def _site_fault(commit: Commit, error: GitError) -> SiteFault | None:
    if full := disk_fault_behind(error):
        return SiteFault(full)
    project = commit.project
    try:
        git(project.mirror.folder, "rev-list", "--objects", "--no-walk", "--quiet", commit.sha)
    except GitError:
        project.ask_for_fetch()
        with contextlib.suppress(GitError):  # by its hash, since no branch holds a pull request's commit
            project.origin.find(commit.sha)
        return SiteFault(f"The site's mirror of the repository lacks this commit ({error}).")
    # With the mirror whole, only its submodules can be wrong with a commit.
    is_commits = read_file(project.mirror.folder, commit.sha, ".gitmodules") is not None
    return None if is_commits else SiteFault(f"The site cannot pack the source ({error}).")
