"""Remove pull requests that were closed long ago, and the commits that were measured only for pull requests.

A commit goes only if nothing that stays points at it, so no verdict, base or alert changes.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.models.history import Run
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import Commit, Project, on_a_followed_branch
from dashboard.models.pulls import Pull

_COMMITS_AT_A_TIME = 100
_ALERT_LINKS = ("first_commit", "last_commit", "last_good_commit", "fix_commit")


def remove_pulls(project: Project, before: datetime) -> tuple[int, int]:
    """How many pull requests, and how many commits."""
    closed = project.pulls.filter(updated_at__lt=before).exclude(state=Pull.State.OPEN)
    pulls = commits = 0
    # A few at a time, since ingests wait for the lock.
    while True:
        with transaction.atomic():
            project.lock()
            if not (some := _unneeded(project, closed, before)[:_COMMITS_AT_A_TIME]):
                pulls += closed.delete()[0]
                project.batches.filter(~Exists(Job.objects.filter(batch=OuterRef("pk")))).delete()
                return pulls, commits
            pulls += closed.filter(head__in=some).delete()[0]
            project.commits.filter(pk__in=some).delete()
            commits += len(some)


def _unneeded(project: Project, closed: QuerySet[Pull], before: datetime) -> list[int]:
    """Descendants first."""
    candidates = list(_candidates(project, closed, before).order_by("-depth").values_list("pk", flat=True))
    if not (unneeded := set(candidates)):
        return []
    needs = defaultdict(list)
    for holder, needed in _links(project):
        needs[holder].append(needed)
    staying = project.pulls.exclude(pk__in=closed.values("pk"))
    rows = [*staying.values_list("head", "base"), *project.alerts.values_list(*_ALERT_LINKS)]
    kept = [pk for row in rows for pk in row]
    kept += [pk for holder, own in needs.items() if holder not in unneeded for pk in own]
    while kept:
        if (pk := kept.pop()) in unneeded:
            unneeded.remove(pk)
            kept += needs[pk]
    return [pk for pk in candidates if pk in unneeded]


def _candidates(project: Project, closed: QuerySet[Pull], before: datetime) -> QuerySet[Commit]:
    jobs = Job.objects.filter(commit=OuterRef("pk"))
    # No row remembers the heads that a push replaced, but their jobs say what they were for.
    is_a_pulls = (
        Q(pk__in=closed.values("head"))
        | Q(Exists(jobs.filter(batch__kind=Batch.Kind.PULL)))
        | (~Q(trusted_sha="") & Q(committed_at__lt=before))
    )
    # CI's uploads for a pull request are filed as single commits.
    was_asked_for = jobs.exclude(batch__kind=Batch.Kind.PULL).exclude(worker="CI")
    is_in_use = jobs.filter(Q(created_at__gte=before) | Q(state__in=Job.UNFINISHED))
    return project.commits.filter(
        is_a_pulls, ~Exists(was_asked_for), ~Exists(is_in_use), ~on_a_followed_branch()
    )


def _links(project: Project) -> Iterator[tuple[int, int]]:
    """A commit, and one off the branch that it leans on."""
    yield from project.commits.filter(parent__on_branch=False).values_list("pk", "parent")
    runs = Run.objects.filter(commit__project=project)
    for link in ("base", "reused_from"):
        yield from runs.filter(**{f"{link}__commit__on_branch": False}).values_list(
            "commit", f"{link}__commit"
        )
