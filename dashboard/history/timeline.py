"""One kernel over commits. From one run's figures, the change rows lead both back and forward."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Exists, F, OuterRef, Q, QuerySet

from collectors.rules.kernel_on_device import KernelOnDevice
from dashboard.history.gaps import unbuilt
from dashboard.models.history import LOSES_ITS_KEY, Change, Run, key_digest
from dashboard.models.projects import Branch, Commit

MAX_SAMPLES_EACH_WAY = 2000
DEFAULT_REACH = 100

_MAX_TRAILING_GAPS = 20
_COMMIT_FIELDS = ("project", "sha", "subject", "depth", "on_branch")


class Sample(NamedTuple):
    commit: Commit
    toolchain: str
    key: str
    points: dict[str, KernelOnDevice]
    change: Change | None  # what this commit did to the kernel
    run_id: int
    toolchain_digest: str = ""
    is_gap: bool = False  # the commit did not build


def timeline(
    anchor: Run,
    key: str,
    points: dict[str, KernelOnDevice],
    reach: int = DEFAULT_REACH,
    branch: Branch | None = None,
) -> list[Sample]:
    """Oldest first: `reach` commits back, and half as many on, along `branch` if that has the anchor.

    A removal is the last sample, and has no points.
    """
    # An incomplete run is on no line of changes.
    if not anchor.is_complete:
        return [_sample(anchor, key, points, None)]
    earlier, later = _line(anchor, reach, branch)
    for run in (*earlier, *later):
        run.commit.project = anchor.commit.project
    changes = _Changes([anchor, *earlier, *later])
    samples = list(_walk_back([anchor, *earlier], key, points, changes))[::-1]
    for run in later:
        change = changes.leaving(run, key)
        if change:
            key, points = change.key, change.points_after
        samples.append(_sample(run, key, points, change))
        if not key:
            break
    return samples


def with_gaps(samples: list[Sample], build: str, branch: Branch | None = None) -> list[Sample]:
    """With one for each commit of the branch that did not build, among them or right after them."""
    branch = branch or samples[0].commit.project.main_branch
    held = branch.among(sample.commit for sample in samples)
    on_branch = {sample.commit.depth: sample for sample in samples if sample.commit.pk in held}
    if not on_branch:
        return samples
    first, last = min(on_branch), max(on_branch)
    commits = branch.commits().filter(depth__range=(first, last + _MAX_TRAILING_GAPS))
    every, has_end = list(samples), samples[-1].commit.pk in held and bool(samples[-1].key)
    for commit in unbuilt(commits, build).reverse()[:MAX_SAMPLES_EACH_WAY]:
        if commit.depth < last or (has_end and commit.depth == last + 1):
            last = max(last, commit.depth)
            every += [Sample(commit, "", "", {}, None, 0, is_gap=True)] * (commit.depth not in on_branch)
    return sorted(every, key=lambda it: it.commit.depth)


def _sample(run: Run, key: str, points: dict[str, KernelOnDevice], change: Change | None) -> Sample:
    return Sample(run.commit, run.toolchain, key, points, change, run.pk, run.toolchain_digest)


def _walk_back(
    runs: list[Run], key: str, points: dict[str, KernelOnDevice], changes: "_Changes"
) -> Iterator[Sample]:
    for run in runs:
        change = changes.arriving(run, key)
        yield _sample(run, key, points, change)
        if change:
            key, points = change.base_key, change.points_before
        if not key:
            return


def _line(anchor: Run, reach: int, preferred: Branch | None = None) -> tuple[list[Run], list[Run]]:
    """The complete runs before the anchor, and those after it, nearest first. Each is the base of the next."""
    runs = Run.objects.filter(build=anchor.build, is_current=True, is_complete=True).select_related("commit")
    runs = runs.only("base", "toolchain", "toolchain_digest", *(f"commit__{it}" for it in _COMMIT_FIELDS))
    earlier, oldest = list[Run](), anchor
    while (
        not (branch := oldest.commit.branch(preferred))
        and len(earlier) < reach
        and (base := runs.filter(pk=oldest.base_id or 0).first())
    ):
        earlier.append(oldest := base)
    if branch:
        before = runs.filter(
            commit__in=_nearest(branch, oldest, "-depth", depth__lt=oldest.commit.depth)[
                : reach - len(earlier)
            ]
        )
        earlier += before.order_by("-commit__depth")
    # Before a change of its name, the build's runs are found under the old one.
    oldest = earlier[-1] if earlier else anchor
    renamed = Run.objects.filter(pk=oldest.base_id or 0).exclude(build=anchor.build).select_related("commit")
    if len(earlier) < reach and oldest.base_id and (base := renamed.first()):
        base.commit.project = anchor.commit.project
        earlier += [base, *_line(base, reach - len(earlier) - 1)[0]]
    if branch and branch.has(anchor.commit):
        after = runs.filter(
            commit__in=_nearest(branch, anchor, "depth", depth__gt=anchor.commit.depth)[: reach // 2]
        )
        return earlier, list(after.order_by("commit__depth"))
    # Off the branch, the line goes on for as long as it does not fork.
    following = [anchor]
    while len(following) <= reach and len(successors := list(runs.filter(base=following[-1])[:2])) == 1:
        following += successors
    return earlier, following[1:]


def _nearest(branch: Branch, run: Run, order: str, **limits: int) -> QuerySet[Commit]:
    """Asked of the commits, whose index gives them in order, so that the cost does not grow with history."""
    measured = Run.objects.filter(commit=OuterRef("pk"), build=run.build, is_current=True, is_complete=True)
    return branch.commits().filter(Exists(measured), **limits).order_by(order)


class _Changes:
    """Change rows, fetched with one query for each key that the kernel has had."""

    def __init__(self, runs: list[Run]) -> None:
        # `+ 0` keeps the database from going by run, which would read every change of every run.
        self._rows = Change.objects.alias(own=F("run") + 0).filter(own__in=[run.pk for run in runs])
        self._fetched: set[str] = set()
        self._arriving: dict[tuple[int, str], Change] = {}
        self._leaving: dict[tuple[int, str], Change] = {}

    def arriving(self, run: Run, key: str) -> Change | None:
        self._fetch(key)
        return self._arriving.get((run.pk, key))

    def leaving(self, run: Run, base_key: str) -> Change | None:
        self._fetch(base_key)
        return self._leaving.get((run.pk, base_key))

    def _fetch(self, key: str) -> None:
        if key not in self._fetched:
            self._fetched.add(key)
            digest = key_digest(key)
            for change in self._rows.filter(Q(digest=digest) | (Q(base_digest=digest) & LOSES_ITS_KEY)):
                self._arriving[change.run_id, change.key] = self._leaving[change.run_id, change.base_key] = (
                    change
                )
