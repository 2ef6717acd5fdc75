"""Whose change brought a failure."""

from typing import NamedTuple

from collectors.checkouts.git import git_text
from collectors.errors import GitError
from collectors.wording import printable
from dashboard.alerts.groups import Group
from dashboard.models.projects import Commit

_FEW = 5


class Author(NamedTuple):
    name: str
    address: str


def is_cause_certain(group: Group) -> bool:
    """Nobody is told that their commit broke it unless that is certain."""
    return group.suspects == 1 and group.lead.cause in ("", "code")


def merged_authors(group: Group) -> list[Author]:
    """Return who wrote what its first commit merged. Of many, only those who changed the kernel's file."""
    commit, source = group.lead.first_commit, group.lead.place.rpartition(":")[0]
    authors = _authors(commit)
    if len(authors) > _FEW:
        authors = _authors(commit, f":(literal){source}") if source else []
    return authors


def _authors(commit: Commit, *paths: str) -> list[Author]:
    merged = (f"{commit.sha}^@", "--not", f"{commit.sha}^1")
    options = ("--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%aE%x00%aN")
    try:
        log = git_text(commit.project.mirror_with(commit.sha), "log", *options, *merged, "--", *paths)
    except GitError:  # a root commit, or one that the origin has lost
        return []
    lines = (line.partition("\0") for line in log.split("\n") if line)
    found = {address.lower(): Author(printable(name[:200]), address) for address, _, name in lines}
    return list(found.values())
