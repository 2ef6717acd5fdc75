"""A commit that changes none of a build's `paths` takes over a result, and is not built."""

import hashlib
from pathlib import Path

from collectors.checkouts.git import git, git_text
from collectors.config.model import Build
from dashboard.history.bases import find_base
from dashboard.history.recording import record_reuse
from dashboard.models.history import Run
from dashboard.models.jobs import Job


def inputs_digest(mirror: Path, sha: str, build: Build, config_text: str) -> str:
    """Empty with no `paths`, and where one of them matches nothing: a typo must not pass every commit."""
    if not build.paths:
        return ""
    nothing = git_text(mirror, "hash-object", "-t", "tree", "--stdin")
    listings = [
        git(mirror, "diff-tree", "-r", "-z", nothing, sha, "--", f":(glob){it}") for it in build.paths
    ]
    if not all(listings):
        return ""
    return hashlib.sha256(b"\0".join([config_text.encode(), *listings])).hexdigest()[:32]


def reuse_base(job: Job) -> None:
    base = find_base(job.commit, job.build) if job.may_reuse else None
    if base and base.job.inputs == job.inputs and _is_reusable(base):
        record_reuse(job, base)


def share_result(run: Run) -> None:
    """Commits are built newest first, so those that wait may have the inputs of the one just built."""
    if run.job.inputs and run.is_current and _is_reusable(run):
        waiting = Job.objects.filter(
            state=Job.State.QUEUED, may_reuse=True, inputs=run.job.inputs, build=run.build
        )
        for job in waiting.filter(commit__project=run.commit.project_id).order_by("commit__depth"):
            # A worker may be claiming it this very moment.
            if waiting.filter(pk=job.pk).update(state=Job.State.DONE):
                record_reuse(job, run)


def _is_reusable(run: Run) -> bool:
    """A fork's build could have written any report."""
    return run.is_complete and run.job.is_trusted
