"""Find the first bad commit, where those after the last good one were not measured."""

from django.db.models import F

from dashboard.history.commit_graph import first_parent_line, track_commits
from dashboard.jobs.planning import plan_commit
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Branch, Commit, Project

# A long stretch that does not build would otherwise be built commit by commit.
MAX_BROKEN_COMMITS = 16


def bisect(project: Project, branch: Branch | None = None) -> None:
    """One step for each gap. The rows are all its state, so it goes on after any restart."""
    if project.builder == Project.Builder.CI:
        return
    branch = branch or project.main_branch
    # With the toolchain to blame, every commit of the gap would fail.
    alerts = branch.alerts().exclude(state=Alert.State.RESOLVED).exclude(cause__in=("checking", "toolchain"))
    alerts = alerts.filter(
        branch.holding("first_commit"), first_commit__depth__gt=F("last_good_commit__depth") + 1
    )
    rows = alerts.values_list("last_good_commit", "first_commit", "first_build", "build")
    for good_id, bad_id, build in sorted({(good, bad, first or last) for good, bad, first, last in rows}):
        _step(branch, project.commits.get(pk=good_id), project.commits.get(pk=bad_id), build)


def _step(branch: Branch, good: Commit, bad: Commit, build: str) -> None:
    project = branch.project
    between = branch.commits().filter(depth__gt=good.depth, depth__lt=bad.depth)
    tried = set(between.values_list("depth", flat=True))
    untried = [depth for depth in range(good.depth + 1, bad.depth) if depth not in tried]
    is_busy = (
        Job.objects.deciding()
        .filter(commit__in=between)
        .exclude(build__in=set(bad.builds) - {build})
        .exists()
    )
    if is_busy or not untried or len(tried) >= MAX_BROKEN_COMMITS:
        return
    depth = max(untried, key=lambda it: min(it - good.depth, bad.depth - it) * _hope(it, broken=tried))
    line = first_parent_line(project, bad.sha)
    # In the batch that found it, so that its mail waits for the answer.
    batch = Run.objects.get(commit=bad, build=build, is_current=True).job.batch
    for commit in track_commits(project, line, [line[bad.depth - depth]]):
        plan_commit(commit, batch)


def _hope(depth: int, broken: set[int]) -> float:
    """A guess at the chance that a commit builds: the neighbours of one that does not seldom do."""
    return min((abs(depth - it) / (abs(depth - it) + 2) for it in broken), default=1)
