"""Choose the branches that a project follows, by name or by glob."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from collectors.errors import ConfigError, GitError, suggestion
from collectors.wording import printable
from dashboard.models.projects import Project

_MOST_PATTERNS = 100


def is_glob(pattern: str) -> bool:
    """git allows none of these in a name."""
    return any(mark in pattern for mark in "*?[")


def patterns_in(given: Sequence[str]) -> list[str]:
    patterns = list(dict.fromkeys(pattern.strip().removeprefix("refs/heads/") for pattern in given))
    for pattern in patterns:
        if not re.fullmatch(r"[^\x00-\x20\x7f~^:\\]{1,250}", pattern):
            raise ConfigError(f'"{printable(pattern[:80])}" is neither the name of a branch nor a glob.')
    if len(patterns) > _MOST_PATTERNS:
        raise ConfigError(
            f"Name at most {_MOST_PATTERNS} branches. A glob such as release/* stands for many."
        )
    return patterns


def choose_branches(
    project: Project, added: Sequence[str], dropped: Sequence[str], is_following: bool
) -> None:
    """Add to those that it follows, and take away. The main one stays so while it is wanted and exists."""
    added, dropped = patterns_in(added), patterns_in(dropped)
    if not (added or dropped or project.pk is None):
        return
    existing = project.origin.branch_names()
    for pattern in dropped:
        if pattern not in (project.branch, *project.other_branches):
            raise ConfigError(f'{project} does not follow "{pattern}". It follows {described(project)}.')
    for pattern in added:
        check_exists(project, pattern, existing)
    keeps_main = is_following and project.branch not in dropped and project.branch in ("", *existing)
    wanted = [
        pattern for pattern in dict.fromkeys([*project.other_branches, *added]) if pattern not in dropped
    ]
    if not keeps_main:
        names = [pattern for pattern in (*added, *wanted) if pattern in existing and pattern not in dropped]
        if not names and project.branch in dropped:
            raise ConfigError(
                f"{project.branch} is the main branch. Name another in its place with --branch."
            )
        # Settled once, or a local clone's project would jump with each `git switch`.
        project.branch = names[0] if names else project.branch or project.origin.default_branch() or ""
    project.other_branches = patterns_in([pattern for pattern in wanted if pattern != project.branch])


def check_exists(project: Project, pattern: str, existing: Sequence[str]) -> None:
    """A glob may wait for its first branch."""
    if not is_glob(pattern) and pattern not in existing:
        raise GitError(f'{project.shown_url} has no branch "{pattern}".{suggestion(pattern, existing)}')


def unmatched(project: Project) -> list[str]:
    """Return the names and globs for which the repository had no branch when it was last fetched."""
    names = [project.branch, *project.branches.values_list("name", flat=True)]
    patterns = project.other_branches if project.is_following and project.last else []
    return [pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in names)]


def described(project: Project) -> str:
    return ", ".join([str(project.main_branch), *project.other_branches])
