"""The statuses that a forge shows: one for a pull request's change, and another for the branch's state."""

from msgspec.structs import replace

from dashboard.forges.client import State, Status
from dashboard.forges.models import Forge
from dashboard.forges.outbox import want_status, wanted_status
from dashboard.jobs.models import Batch
from dashboard.projects.models import Commit
from dashboard.pulls.models import Pull
from workers.home import site_url

PULL_CONTEXT, BRANCH_CONTEXT = "boundwatch", "boundwatch/branch"

_STATES: dict[str, State] = {
    "pending": "pending",
    "pass": "success",
    "warn": "success",
    "fail": "failure",
    "error": "error",
}


def show_commit(forge: Forge, commit: Commit, is_tip: bool) -> None:
    """History gets none: a backfill would use up the forge's allowance of writes."""
    was_shown = wanted_status(forge, commit.sha, BRANCH_CONTEXT)
    if not (
        was_shown
        or (commit.on_branch and (is_tip or commit.jobs.filter(batch__kind=Batch.Kind.PUSH).exists()))
    ):
        return
    summaries = commit.runs.filter(is_current=True).order_by("build").values_list("summary", flat=True)
    description = "Measuring" if commit.status == "pending" else commit.problem or "; ".join(summaries)
    status = Status(
        sha=commit.sha,
        context=BRANCH_CONTEXT,
        state=_STATES[commit.status],
        description=description,
        url=site_url() + commit.get_absolute_url(),
        ref=forge.project.branch,
    )
    want_status(forge, status)


def show_pull(forge: Forge, pull: Pull) -> None:
    status = Status(
        sha=pull.head.sha,
        context=PULL_CONTEXT,
        state=_STATES[pull.status],
        description=pull.summary,
        url=site_url() + pull.get_absolute_url(),
        # A fork may call its branch "main" too.
        ref=forge.client().pull_ref(pull.number) if pull.is_fork else pull.branch,
    )
    want_status(forge, status)


def end_pending(forge: Forge, sha: str, reason: str) -> None:
    """For a commit whose pull request will get no result."""
    if (status := wanted_status(forge, sha, PULL_CONTEXT)) and status.state == "pending":
        want_status(forge, replace(status, state="error", description=f"Not checked: {reason}"))
