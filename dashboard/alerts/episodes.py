"""Stretches of commits over which one failure lasts.

They are worked out from the runs alone, in git's order, so the order of arrival cannot matter.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from collectors.rules.endings import Ending
from dashboard.history.failures import Failure


class Measured(NamedTuple):
    """One build of one commit."""

    commit_id: int
    is_complete: bool
    failures: list[Failure]
    missed_trace: bool = False
    build: str = ""  # its name there; empty if the commit's config does not have it


class Episode(msgspec.Struct):
    latest: Failure
    members: list[tuple[int, str]]  # each failing commit, with the subject that it had there
    last_good_id: int | None
    fix_id: int | None = None  # the commit that ends it
    builds: list[str] = []  # its build's names, oldest first
    ending: Ending | None = None  # what the newest run after its last member says of it

    @property
    def first_build(self) -> str:
        return self.builds[0]

    @property
    def build(self) -> str:
        return self.builds[-1]


# What a run that does not have an episode's failure says of it.
Follow = Callable[[Episode, Measured], Ending]


def episodes(
    line: Iterable[Measured], follow: Follow | None = None, running: Iterable[Episode] = ()
) -> list[Episode]:
    """`line` is one build's runs, oldest first. `running` are the episodes that have not ended before it."""
    follow = follow or _by_absence
    current = list(running)
    every, last_good = list(current), None
    for step in line:
        found, unseen = _continued(current, step.failures)
        new = {(it.rule, it.device, it.subject): n for n, it in enumerate(step.failures) if not found[n]}
        current = []
        for episode in unseen:
            ending = episode.ending = follow(episode, step)
            # Its kernel may have been renamed while it was out of sight.
            if (
                position := new.pop((episode.latest.rule, episode.latest.device, ending.key or ""), None)
            ) is not None:
                found[position] = episode
            elif ending.kind == "open":
                current.append(episode)
            else:
                episode.fix_id = step.commit_id
        for failure, continued in zip(step.failures, found, strict=True):
            episode = continued or Episode(failure, [], last_good)
            if not continued:
                every.append(episode)
            episode.latest, episode.ending = failure, None
            episode.builds += [step.build] * (episode.builds[-1:] != [step.build])
            episode.members.append((step.commit_id, failure.subject))
            current.append(episode)
        if step.is_complete:
            last_good = step.commit_id
    return every


def _continued(current: list[Episode], failures: list[Failure]) -> tuple[list[Episode | None], list[Episode]]:
    """The episode that each failure continues, and those that none does."""
    by_key: dict[tuple[str, str, str | None], Episode] = {
        (it.latest.rule, it.latest.device, it.latest.subject): it for it in current
    }
    # Renames are followed first, since one kernel may now have the key that another had.
    found = [by_key.pop((it.rule, it.device, it.base_subject), None) for it in failures]
    found = [
        was or by_key.pop((it.rule, it.device, it.subject), None)
        for was, it in zip(found, failures, strict=True)
    ]
    taken = set(map(id, found))
    return found, [it for it in current if id(it) not in taken]


def _by_absence(episode: Episode, step: Measured) -> Ending:
    """For a caller that has no reports to look into."""
    is_unseen = not step.is_complete or (step.missed_trace and episode.latest.needs_trace)
    return Ending("open" if is_unseen else "fixed")
