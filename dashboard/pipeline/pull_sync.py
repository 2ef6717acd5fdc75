"""Keep pull request rows in step with the forge, and plan their jobs."""

import re
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import F
from django.utils import timezone

from collectors.checkouts.git import merge_base
from collectors.errors import BoundwatchError, GitError
from collectors.wording import printable
from dashboard.base.logs import described
from dashboard.forges.client import ForgeError, PullInfo
from dashboard.jobs.configs import config_of
from dashboard.models.forges import Forge
from dashboard.models.projects import Project
from dashboard.models.pulls import Pull
from dashboard.outbox.sending import DATABASE_OUTAGES
from dashboard.pipeline.pull_lifecycle import close, move_to
from dashboard.pipeline.settle import settle

_MAX_PAGES = 40
_UNLISTED_AT_A_TIME = 5
# A repository can have hundreds of old ones open. Each is taken up when somebody next touches it.
_FORGOTTEN_AFTER = timedelta(days=14)


class Listing(NamedTuple):
    pulls: list[PullInfo]
    newest: datetime | None
    deleted: tuple[int, ...] = ()


def list_pulls(forge: Forge) -> Listing:
    """At least all that have changed since the last time."""
    client, found = forge.client(), dict[int, PullInfo]()
    # One that we hold to be open may have closed while the forge was disconnected.
    known = forge.project.pulls.filter(state=Pull.State.OPEN).values_list("updated_at", flat=True)
    since = forge.listed_at or min([timezone.now() - _FORGOTTEN_AFTER, *known])
    for page in range(1, _MAX_PAGES + 1):
        pulls = client.pulls(page)
        # A short page is not always the last: an item may be left out, or the forge may allow fewer.
        is_last = all(it.number in found for it in pulls) or pulls[-1].updated_at < since
        found = {it.number: it for it in pulls} | found
        if is_last:
            break
    newest = max((it.updated_at for it in found.values()), default=None)
    unlisted = _ask_for_unlisted(forge, list(found))
    deleted = tuple(number for number, info in unlisted.items() if info is None)
    return Listing([*found.values(), *filter(None, unlisted.values())], newest, deleted)


def _ask_for_unlisted(forge: Forge, listed: list[int]) -> dict[int, PullInfo | None]:
    """No list tells of a deletion, so the open ones that it lacks are asked for by number, in turns."""
    client, answers = forge.client(), {}
    rows = forge.project.pulls.filter(state=Pull.State.OPEN, queue_ref="").exclude(number__in=listed)
    turn = rows.order_by(F("asked_at").asc(nulls_first=True), "pk")[:_UNLISTED_AT_A_TIME]
    for number in turn.values_list("number", flat=True):
        try:
            answers[number] = client.pull(number)
        except ForgeError as error:
            if client.is_down(error):
                raise
        if answers.get(number, True):  # a deleted one stays first in line until it is closed
            rows.filter(number=number).update(asked_at=timezone.now())
    return answers


def sync_pulls(project: Project, forge: Forge, listing: Listing) -> None:
    """The mirror must have been fetched since the list was made. One that fails holds up no other."""
    branches = project.mirror.refs("refs/heads/")
    numbers = [it.number for it in listing.pulls]
    rows = {
        it.number: it for it in project.pulls.filter(queue_ref="", number__in=numbers).select_related("head")
    }
    faults = []
    for info, queue_ref in [*((it, "") for it in listing.pulls), *_queue_entries(project, forge, branches)]:
        row = project.pulls.filter(queue_ref=queue_ref).first() if queue_ref else rows.get(info.number)
        try:
            _sync_pull(project, forge, info, queue_ref, row, branches.get(info.target, ""))
        except DATABASE_OUTAGES:
            raise
        except Exception as error:
            cause = error if isinstance(error, BoundwatchError) else described(error)
            faults.append(f"Pull request #{info.number}: {cause}")
    for pull in project.pulls.filter(queue_ref="", number__in=listing.deleted):
        _close(project, pull, Pull.State.CLOSED)
        forge.writes.filter(target=f"#{pull.number}").delete()
        project.ask_for_fetch()  # more may have gone with it
    for entry in project.pulls.filter(state=Pull.State.OPEN).exclude(queue_ref=""):
        if entry.queue_ref not in branches:
            _close(project, entry, Pull.State.CLOSED)
    if faults:
        raise GitError(faults[0])
    Forge.objects.filter(pk=forge.pk).update(listed_at=listing.newest or forge.listed_at)


def _sync_pull(
    project: Project, forge: Forge, info: PullInfo, queue_ref: str, row: Pull | None, target_sha: str
) -> None:
    is_open = row is not None and row.state == Pull.State.OPEN
    if info.state != "open":
        if row and row.state != info.state:
            _close(project, row, Pull.State(info.state))
        return
    is_forgotten = not is_open and timezone.now() - info.updated_at > _FORGOTTEN_AFTER
    if is_forgotten or not re.fullmatch("[0-9a-f]{40,64}", info.sha):
        return
    texts = {name: printable(getattr(info, name)[:1000]) for name in ("title", "author", "branch", "target")}
    is_same = row and is_open and (row.head.sha, row.target_sha) == (info.sha, target_sha)
    if is_same and all(getattr(row, name) == text for name, text in texts.items()):
        return
    if not project.resolve(info.sha):
        project.origin.fetch_ref(forge.client().pull_ref(info.number))
        if not project.resolve(info.sha):
            raise GitError(f"the forge does not yet serve its commit {info.sha[:12]}.")
    base_sha = merge_base(project.mirror.folder, target_sha, info.sha) if target_sha else None
    if row and is_open and base_sha == info.sha == row.head.sha:
        return  # it has been merged, and the next list will say so
    # Gitea lets anybody open one with no fork, so the forge's word alone is not enough.
    is_fork = info.is_fork or not project.holds(info.sha)
    for sha in filter(None, (info.sha, base_sha)):
        config_of(project, sha)
    with transaction.atomic():
        project.lock()
        key = {"project": project, "number": info.number, "queue_ref": queue_ref}
        pull = Pull.objects.filter(**key).first() or Pull(**key)
        for name, value in {**texts, "target_sha": target_sha}.items():
            setattr(pull, name, value)
        move_to(pull, info.sha, base_sha, is_fork)
        settle(project)


@transaction.atomic
def _close(project: Project, pull: Pull, state: Pull.State) -> None:
    project.lock()
    pull.refresh_from_db()
    close(pull, state)
    settle(project)


def _queue_entries(project: Project, forge: Forge, branches: dict[str, str]) -> list[tuple[PullInfo, str]]:
    """A merge queue keeps a branch for each entry, such as gh-readonly-queue/main/pr-7-SHA."""
    prefix, entries = forge.client_class.queue_prefix, []
    for name, sha in branches.items() if prefix else ():
        if match := re.fullmatch(rf"{prefix}(.{{1,400}})/pr-(\d{{1,9}})-[0-9a-f]{{1,64}}", name):
            own = project.pulls.filter(number=match[2], queue_ref="").first()
            info = PullInfo(
                number=int(match[2]),
                title=own.title if own else name,
                author=own.author if own else "",
                state="open",
                sha=sha,
                branch=name,
                target=match[1],
                is_fork=False,
                updated_at=timezone.now(),
            )
            entries.append((info, name))
    return entries
