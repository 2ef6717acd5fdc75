"""Which earlier run each run is compared with."""

from collections.abc import Iterator

from django.db.models import Exists, OuterRef

from dashboard.history.renames import Builds, earlier_name, later_name
from dashboard.models.history import Run
from dashboard.models.projects import Commit


def complete_run(commit: Commit, build: str) -> Run | None:
    return commit.runs.filter(build=build, is_current=True, is_complete=True).select_related("job").first()


def find_base(commit: Commit, build: str) -> Run | None:
    """The nearest ancestor's complete run, under whatever name the build had there."""
    return next((it for it in _ancestry(commit, build) if isinstance(it, Run)), None)


def last_good_id(commit: Commit, build: str) -> int | None:
    """The nearest ancestor that has a complete run of the build, or whose config does not have the build."""
    return next((it.commit_id if isinstance(it, Run) else it.pk for it in _ancestry(commit, build)), None)


def nearest_runs_after(commit: Commit, build: str) -> Iterator[Run]:
    """Down each line of descendants, as far as the first complete run."""
    later = Run.objects.filter(commit__project=commit.project_id, commit__depth__gt=commit.depth)
    if not later.exists():  # the walk would take two queries for each commit that is still being built
        return
    frontier = {commit.pk: (Builds(commit.pk, list(dict.fromkeys([*commit.builds, build]))), build)}
    while frontier:
        children = {}
        for pk, parent, names in Commit.objects.filter(parent__in=frontier).values_list(
            "pk", "parent", "builds"
        ):
            known, name = frontier[parent]
            own = Builds(pk, names) if names else known
            children[pk] = own, name if name in own.names else later_name(known, own, name)
        names = {name for _, name in children.values()}
        runs = Run.objects.filter(commit__in=children, build__in=names, is_current=True).select_related("job")
        own_runs = [run for run in runs if run.build == children[run.commit_id][1]]
        yield from own_runs
        settled = {run.commit_id for run in own_runs if run.is_complete}
        frontier = {pk: it for pk, it in children.items() if pk not in settled}


def _ancestry(commit: Commit, build: str) -> Iterator[Commit | Run]:
    """Nearest first: each ancestor at which the config lacks the build, and last the base."""
    known = commit  # the nearest whose config was read
    while True:
        if commit.on_branch:
            base, ancestor = _on_branch(commit, known, build)
        else:
            base, ancestor = None, commit.parent
        if not ancestor:
            yield from filter(None, [base])
            return
        commit = ancestor
        if commit.builds:
            build, known = earlier_name(commit, known, build), commit
        if run := complete_run(commit, build):
            yield run
            return
        if commit.builds and build not in commit.builds:
            yield commit


def _on_branch(commit: Commit, known: Commit, build: str) -> tuple[Run | None, Commit | None]:
    """The nearest complete run under this name, and any nearer commit whose config has other builds."""
    runs = Run.objects.filter(commit=OuterRef("pk"), build=build, is_current=True, is_complete=True)
    # Asked of the commits, whose index gives them in order, so that it stops at the first.
    earlier = Commit.objects.filter(project=commit.project_id, on_branch=True, depth__lt=commit.depth)
    nearest = earlier.filter(Exists(runs)).order_by("-depth").first()
    base = complete_run(nearest, build) if nearest else None
    if nearest and nearest.pk == commit.parent_id:
        return base, None
    between = earlier.filter(depth__gt=nearest.depth) if nearest else earlier
    return base, between.exclude(builds=[]).exclude(builds=known.builds).order_by("-depth").first()
