"""Find what a URL names. What the visitor may not see is not found, just as what does not exist."""

from django.http import Http404, HttpRequest

from dashboard.accounts.visitors import project_for, visitor_of
from dashboard.history.browsing import NotFound, commit_by_hash, find_branch, latest_runs
from dashboard.history.kernel_renames import former_keys
from dashboard.history.tables import find_key
from dashboard.models.history import Run, key_digest
from dashboard.models.projects import Commit, Project


def find_project(request: HttpRequest, slug: str) -> Project:
    return project_for(visitor_of(request), slug)[0]


def find_commit(project: Project, sha: str) -> Commit:
    if commit := commit_by_hash(project, sha):
        return commit
    raise Http404


def runs_at(project: Project, sha: str, build: str = "", branch: str = "") -> list[Run]:
    """The current runs of that commit, or else of the branch's newest. There is at least one."""
    if sha:
        runs = list(
            find_commit(project, sha).runs.filter(is_current=True).select_related("job").order_by("build")
        )
    else:
        runs = latest_runs(project, find_branch(project, branch))
    if runs := [run for run in runs if build in ("", run.build)]:
        return runs
    raise NotFound(
        f"There is no run of the build “{build[:64]}” there." if build else "Nothing is measured there yet."
    )


def find_kernel(project: Project, digest: str, sha: str, build: str, branch: str = "") -> tuple[Run, str]:
    """By the digest of its key, or else of one that it had before it was renamed."""
    runs = runs_at(project, sha, build, branch)
    for run in runs:
        if key := find_key(run, digest):
            return run, key
    for run in runs:
        for former, key in former_keys(run).items():
            if key_digest(former) == digest:
                return run, key
    raise NotFound("That commit has no such kernel.")
