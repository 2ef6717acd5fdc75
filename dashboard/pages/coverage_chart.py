"""The share of a build's kernels that was judged at each commit, as the bars of an SVG chart."""

from typing import NamedTuple

from collectors.rules.tally import coverage_text
from dashboard.history.gaps import unbuilt
from dashboard.history.tags import tags_by_commit
from dashboard.models.history import Run
from dashboard.models.projects import Branch, Commit


class Bar(NamedTuple):
    commit: Commit
    percent: int | None  # None: the commit did not build
    text: str
    tags: str = ""


def coverage_bars(run: Run, recent: list[Run], preferred: Branch | None = None) -> list[Bar]:
    """Oldest first. `recent` are the complete runs up to `run`."""
    bars = [
        Bar(it.commit, round(100 * (it.kernels_judged or 0) / total), coverage_text(it.kernels_judged, total))
        for it in recent
        if (total := it.kernels_to_judge)
    ]
    if bars and (branch := run.commit.branch(preferred)):
        later = branch.commits().filter(depth__gt=bars[0].commit.depth)
        bars += [Bar(it, None, "did not build") for it in unbuilt(later, run.build)[: len(recent) + 20]]
    tags = tags_by_commit(run.commit.project)
    bars = [bar._replace(tags=", ".join(tags.get(bar.commit.sha, ()))) for bar in bars]
    return sorted(bars, key=lambda it: it.commit.depth)
