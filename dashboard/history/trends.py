from dashboard.models.history import Run

_COMMITS = 100


def recent_runs(run: Run) -> list[Run]:
    """The complete runs of this one's build, over the branch's last commits up to it. Oldest first."""
    branch = run.commit.branch() or run.commit.project.main_branch
    commits = branch.commits().filter(depth__lte=run.commit.depth)[:_COMMITS]
    runs = Run.objects.filter(commit__in=commits, build=run.build, is_current=True, is_complete=True)
    fields = (
        "commit__sha",
        "commit__depth",
        "build",
        "status",
        "toolchain",
        "toolchain_digest",
        "gpu",
        "reused_from",
        "counts",
    )
    return list(runs.select_related("commit").only(*fields).order_by("commit__depth")) or [run]
