"""The statuses that a forge shows: one for a pull request's change, and another for the branch's state."""

from django.db.models import Q
from msgspec.structs import replace

from collectors.rules.tally import NO_VERDICT, has_no_verdict
from dashboard.connections.writes import status_row, want_status, wanted_status
from dashboard.forges.client import State, Status
from dashboard.models.forges import Forge
from dashboard.models.jobs import Batch
from dashboard.models.projects import Commit, Project
from dashboard.models.pulls import Pull
from workers.site_url import site_url

PULL_CONTEXT, BRANCH_CONTEXT = "boundwatch", "boundwatch/branch"

_STATES: dict[str, State] = {
    "pending": "pending",
    "pass": "success",
    "warn": "success",
    "fail": "failure",
    "error": "error",
}
_WORST_FIRST = ("fail", "error", "pending", "warn", "pass")


def show_commit(forge: Forge, commit: Commit, is_tip: bool) -> None:
    """History gets none: a backfill would use up the forge's allowance of writes."""
    if is_tip and forge.project.builder == Project.Builder.CI:
        # It may have a row only as a merge base, which CI was never asked to build.
        is_tip = commit.runs.filter(Q(is_complete=True) | Q(job__worker="CI")).exists()
    was_shown = wanted_status(forge, commit.sha, BRANCH_CONTEXT)
    branch = commit.branch()
    if not (was_shown or (branch and (is_tip or commit.jobs.filter(batch__kind=Batch.Kind.PUSH).exists()))):
        return
    summaries = commit.runs.filter(is_current=True).order_by("build").values_list("summary", flat=True)
    lead = f"{NO_VERDICT}: " * has_no_verdict(commit.status, commit.kernels_judged) + commit.coverage
    result = commit.problem or "; ".join(filter(None, (lead, *summaries)))
    description = "Measuring" if commit.status == "pending" else result
    status = Status(
        sha=commit.sha,
        context=BRANCH_CONTEXT,
        state=_STATES[commit.status],
        description=description,
        url=site_url() + commit.get_absolute_url(),
        ref=branch.name if branch else was_shown.ref if was_shown else "",
    )
    want_status(forge, status)


def show_head(forge: Forge, head: Commit) -> None:
    """A forge keeps statuses by commit, so the open pull requests that share a head show their worst."""
    pulls = head.pulls.filter(state=Pull.State.OPEN).defer("packed_result").order_by("pk")
    worst = min(pulls, key=lambda it: _WORST_FIRST.index(it.status))
    # A fork may call its branch "main" too.
    refs = [forge.client().pull_ref(it.number) if it.is_fork else it.branch for it in pulls]
    ref, *other_refs = dict.fromkeys(refs)
    status = Status(
        sha=head.sha,
        context=PULL_CONTEXT,
        state=_STATES[worst.status],
        description=f"{worst} into {worst.target}: {worst.summary}" if len(pulls) > 1 else worst.summary,
        url=site_url() + worst.get_absolute_url(),
        ref=ref,
        other_refs=other_refs,
        pulls=[pull.number for pull in pulls],
    )
    want_status(forge, status)


def end_pending(forge: Forge, sha: str, reason: str) -> None:
    """For a commit whose pull request will get no result."""
    if status := wanted_status(forge, sha, PULL_CONTEXT):
        want_status(forge, ended(status, reason))


def ended(status: Status, reason: str) -> Status:
    """A result stays as it is."""
    if status.state != "pending":
        return status
    return replace(status, state="error", description=f"Not checked: {reason}", is_dropped=True)


def status_warning(pull: Pull) -> str:
    """Return why the forge does not heed the pull request's status, if it does not."""
    forge = pull.project.connected_forge if pull.state == Pull.State.OPEN else None
    row = status_row(forge, pull.head.sha, PULL_CONTEXT) if forge else None
    return row.shown.warning if row else ""
