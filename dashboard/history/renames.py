"""Follow a build through a change of its name."""

from collections.abc import Iterable
from typing import NamedTuple

from collectors.config.model import Build
from collectors.config.renames import earlier_names
from dashboard.history.storage import load_config
from dashboard.models.jobs import Job
from dashboard.models.projects import Commit

Lineage = dict[int, str]  # one build's name, by each commit whose config has it


class Builds(NamedTuple):
    commit_id: int
    names: list[str]


def builds_of(commit: Commit) -> Builds:
    return Builds(commit.pk, commit.builds)


def renames(before: Builds, after: Builds) -> dict[str, str]:
    """The earlier name by the later, for each build that both have."""
    gone, new = set(before.names) - set(after.names), set(after.names) - set(before.names)
    is_ambiguous = len(gone) * len(new) > 1
    return earlier_names(*(_configured(it) if is_ambiguous else _named(it) for it in (before, after)))


def earlier_name(before: Commit, after: Commit, build: str) -> str:
    return renames(builds_of(before), builds_of(after)).get(build, build)


def later_name(before: Builds, after: Builds, build: str) -> str:
    return next((new for new, old in renames(before, after).items() if old == build), build)


def lineages(line: Iterable[Builds]) -> list[Lineage]:
    """`line` is oldest first. A build that is dropped goes on if its name comes back."""
    every: list[Lineage] = []
    by_name: dict[str, Lineage] = {}
    previous = None
    for commit in line:
        if previous and previous.names != commit.names:
            moved = {new: old for new, old in renames(previous, commit).items() if new != old}
            by_name |= {new: by_name.pop(old) for new, old in moved.items()}
        for name in commit.names:
            if name not in by_name:
                every.append(by_name.setdefault(name, {}))
            by_name[name][commit.commit_id] = name
        previous = commit
    return every


def _named(commit: Builds) -> list[Build]:
    return [Build(name) for name in commit.names]


def _configured(commit: Builds) -> list[Build]:
    jobs = Job.objects.filter(commit=commit.commit_id, task=Job.Task.MEASURE).order_by("-pk")
    digest = jobs.values_list("config", flat=True).first()
    known = {build.name: build for build in load_config(digest).builds} if digest else {}
    return [known.get(it.name, it) for it in _named(commit)]
