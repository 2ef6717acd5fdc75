"""Stretches of commits over which one failure lasts.

They are worked out from the runs alone, in git's order, so the order of arrival cannot matter.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import msgspec

from collectors.rules.judge import Verdict


class Failure(msgspec.Struct, array_like=True):
    """What a run keeps of each failing finding. Stored as an array, so a new field goes last."""

    rule: str
    device: str
    subject: str
    base_subject: str | None  # the same kernel's key on the base
    kernel: str
    message: str
    evidence: str
    place: str
    needs_trace: bool = False  # no other source gives its launch


class Measured(NamedTuple):
    """One build of one commit. A commit whose config has dropped the build counts as a clean run of it."""

    commit_id: int
    is_complete: bool
    failures: list[Failure]
    missed_trace: bool = False


# Whether a commit's run got far enough to show that a simulated failure is gone.
Confirms = Callable[[int, Failure], bool]


class Episode(msgspec.Struct):
    latest: Failure
    members: list[tuple[int, str]]  # each failing commit, with the subject that it had there
    last_good_id: int | None
    fix_id: int | None = None


def failures_of(verdict: Verdict, pairs: dict[str, str]) -> list[Failure]:
    failures = {
        (it.rule, it.device, it.subject): Failure(
            it.rule,
            it.device or "",
            it.subject,
            pairs.get(it.key) if it.key else it.subject,
            it.kernel or "",
            " ".join(filter(None, (it.message, it.launched_at if it.launch_sites else ""))),
            it.evidence,
            it.place,
            it.launch_source == "trace" and not it.is_confirmed,
        )
        for it in verdict.findings
        if it.severity == "fail" and not it.waived
    }
    return list(failures.values())


def episodes(line: Iterable[Measured], confirms: Confirms = lambda commit_id, failure: True) -> list[Episode]:
    """`line` is one build's runs, oldest first."""
    every: list[Episode] = []
    current: dict[tuple[str, str, str | None], Episode] = {}
    last_good = None
    for commit_id, is_complete, failures, missed_trace in line:
        # Renames are followed first, since one kernel may now have the key that another had.
        found = [current.pop((it.rule, it.device, it.base_subject), None) for it in failures]
        found = [
            was or current.pop((it.rule, it.device, it.subject), None)
            for was, it in zip(found, failures, strict=True)
        ]
        # A run that is broken, or partly unread, shows no fix.
        if is_complete:
            # Nor does one with no GPU, of what only the program's own run has shown.
            unseen = {
                key: it
                for key, it in current.items()
                if (missed_trace and it.latest.needs_trace)
                or (it.latest.evidence == "simulated" and not confirms(commit_id, it.latest))
            }
            for key in current.keys() - unseen:
                current[key].fix_id = commit_id
            current = unseen
        for failure, continued in zip(failures, found, strict=True):
            episode = continued or Episode(failure, [], last_good)
            if not continued:
                every.append(episode)
            episode.latest = failure
            episode.members.append((commit_id, failure.subject))
            current[failure.rule, failure.device, failure.subject] = episode
        if is_complete:
            last_good = commit_id
    return every
