"""The commits between two results. Any of them may have brought what the later one shows."""

from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, QuerySet

from dashboard.models.history import Run
from dashboard.models.projects import NOT_MEASURED, Commit

MAX_NAMED = 5


class Gap(NamedTuple):
    size: int
    unbuilt: list[Commit]  # the newest of those that were tried

    def __str__(self) -> str:
        names = ", ".join(map(str, self.unbuilt))
        if self.size == 1:
            which = f"{names}, which did not build" if names else "the commit before it, which gave no result"
        else:
            which = f"one of the {self.size:,} before it, which gave no result"
            which += f" ({names} did not build)" if names else ""
        return f"The cause may also be {which}."


def gap_between(good: Commit | None, commit: Commit) -> Gap | None:
    if not good or (size := commit.depth - good.depth - 1) < 1:
        return None
    if not (branch := commit.branch()):
        return Gap(size, [])
    between = branch.commits().filter(depth__gt=good.depth, depth__lt=commit.depth)
    return Gap(size, list(unbuilt(between)[:MAX_NAMED]))


def unbuilt(commits: QuerySet[Commit], build: str | None = None) -> QuerySet[Commit]:
    """Those whose config or build is broken: the named build, or any."""
    broken = Run.objects.filter(commit=OuterRef("pk"), is_current=True, is_complete=False)
    has_problem = ~Q(problem="") & ~Q(problem__startswith=NOT_MEASURED)
    return commits.filter(Exists(broken.filter(build=build) if build else broken) | has_problem)
