"""The repository's tags, and where they lie among measured commits."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from collectors.checkouts.git import git_text
from collectors.errors import GitError
from collectors.wording import printable
from dashboard.models.projects import Commit, Project


def tags_by_commit(project: Project) -> dict[str, list[str]]:
    """Return the names by each commit's hash. Shared between callers, who must not change it."""
    folder = project.mirror.folder
    fetched = folder / "FETCH_HEAD"  # every fetch writes it, and a mirror that was just restored has none
    try:
        # No page waits for a fetch on account of its tags.
        return _tags(folder, fetched.stat().st_mtime_ns if fetched.exists() else 0)
    except (GitError, OSError):  # this host has not fetched yet
        return {}


def tags_along(commits: Sequence[Commit]) -> list[tuple[float, str]]:
    """Return each tag on a line of commits, oldest first, with its position.

    The tag of a commit that was not measured lies halfway between its neighbours.
    """
    if not commits or not (tags := tags_by_commit(project := commits[-1].project)):
        return []
    oldest, newest = commits[0], commits[-1]
    line = [commit.sha for commit in commits]
    if (span := newest.depth - oldest.depth + 1) > len(commits):
        try:
            options = ("--first-parent", f"--max-count={span}")
            line = git_text(project.mirror.folder, "rev-list", *options, newest.sha).split()[::-1]
        except GitError:  # the origin has lost it, so only the measured commits are known
            pass
    positions, position, found = {commit.sha: n for n, commit in enumerate(commits)}, 0, []
    for sha in line:
        position = positions.get(sha, position)
        found += [(position + 0.5 * (sha not in positions), name) for name in tags.get(sha, ())]
    return found


@lru_cache(maxsize=64)
def _tags(mirror: Path, fetched_at: int) -> dict[str, list[str]]:
    listing = git_text(
        mirror, "for-each-ref", "--format=%(refname:strip=2) %(objectname) %(*objectname)", "refs/tags/"
    )
    found: dict[str, list[str]] = {}
    for line in filter(None, listing.split("\n")):
        # An annotated tag is an object of its own, and its commit comes last.
        name, *hashes = line.rstrip(" ").split(" ")
        found.setdefault(hashes[-1], []).append(printable(name[:100]))
    return found
