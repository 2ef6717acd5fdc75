"""What a push, an approval and a closing do to a pull request's jobs."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from collectors.errors import ConfigError
from dashboard.connections.statuses import end_pending
from dashboard.history.commit_graph import first_parent_line, track_commits
from dashboard.jobs.configs import config_of, is_held_to_base
from dashboard.jobs.planning import cancel_commit, lacks_a_result, new_batch, plan_commit, trust
from dashboard.models.history import Blob
from dashboard.models.jobs import Batch, Job
from dashboard.models.projects import NOT_MEASURED, Commit, Project
from dashboard.models.pulls import Pull
from dashboard.pipeline.settle import settle


def move_to(pull: Pull, head_sha: str, base_sha: str | None, is_fork: bool = False) -> None:
    """Call it with the project locked."""
    project, earlier = pull.project, (pull.head, pull.base) if pull.pk else (None, None)
    was_alike = pull.pk and pull.state == Pull.State.OPEN and pull.is_fork == is_fork
    pull.base = _row(project, base_sha) if base_sha else None
    pull.head, pull.state, pull.is_fork = _row(project, head_sha), Pull.State.OPEN, is_fork
    if was_alike and earlier == (pull.head, pull.base):
        pull.save()
        return
    pull.updated_at = timezone.now()
    pull.save()
    if earlier[0] and earlier[0] != pull.head:
        _abandon(earlier[0], f"{pull.head} has replaced it.")
    _start(pull)


@transaction.atomic
def approve(pull: Pull, sha: str, by: str) -> bool:
    """Return whether it waited for that. A push that came after the maintainer looked is not approved."""
    pull.project.lock()
    pull.refresh_from_db()
    if sha != pull.head.sha:
        raise ConfigError(f"The pull request is now at {pull.head.sha}. Look at that commit, and approve it.")
    if pull.state != Pull.State.OPEN:
        raise ConfigError(f"The pull request is {pull.state}.")
    if was_waiting := pull.needs_approval:
        pull.approved_sha, pull.approved_by = sha, by
        pull.save(update_fields=["approved_sha", "approved_by"])
        _start(pull)
        settle(pull.project)
    return was_waiting


def start_waiting(project: Project) -> None:
    """After a change of the project's rule on forks. Call it with the project locked."""
    for pull in project.pulls.filter(state=Pull.State.OPEN, is_fork=True, status="pending"):
        _start(pull)


def close(pull: Pull, state: Pull.State) -> None:
    pull.state, pull.updated_at = state, timezone.now()
    if pull.status == "pending":
        pull.status, pull.summary = "error", f"Not checked: it was {state} first."
    pull.save()
    _abandon(pull.head, f"its pull request was {state} first.")


def _row(project: Project, sha: str) -> Commit:
    if not project.commits.filter(sha=sha).exists():
        track_commits(project, first_parent_line(project, sha), [sha])
    return project.commits.get(sha=sha)


def _start(pull: Pull) -> None:
    project, head, base = pull.project, pull.head, pull.base
    project.commits.filter(pk=head.pk).update(is_unsettled=True)
    is_ours = head.is_followed or head == base or (not head.trusted_sha and not lacks_a_result(head))
    is_held = pull.is_fork and not is_ours
    if is_held and (not base or pull.needs_approval):
        head.trusted_sha = base.sha if base else head.sha
        # It was closed or replaced while it waited, and is back.
        if base and head.problem.startswith(NOT_MEASURED):
            head.problem, head.status = "", "pending"
        head.save(update_fields=["trusted_sha", "problem", "status"])
        if not base:
            cancel_commit(head, f"it shares no commit with {pull.target}.")
        return
    batch = new_batch(project, Batch.Kind.PULL)
    for commit in filter(None, [base] if is_held else dict.fromkeys([base, head])):
        if lacks_a_result(commit):
            plan_commit(trust(commit), batch)
        commit.jobs.deciding().update(priority=batch.priority)
    if is_held and base:
        head.trusted_sha = base.sha
        head.save(update_fields=["trusted_sha"])
        if head.problem or not _is_planned_for(head, base):
            plan_commit(head, batch, config_of(project, head.sha, base.sha))


def _is_planned_for(head: Commit, base: Commit) -> bool:
    """Only its newest jobs count: their runs replace the others'."""
    jobs = head.jobs.filter(task=Job.Task.MEASURE).exclude(state=Job.State.CANCELLED)
    job = jobs.order_by("-pk").first()
    return job is not None and is_held_to_base(head.project, Blob.load(job.config_id).decode(), base.sha)


def _abandon(commit: Commit, reason: str) -> None:
    """Its jobs go on only if something else has a use for them."""
    commit.refresh_from_db()
    others = commit.project.pulls.filter(state=Pull.State.OPEN)
    # The commit's status, and a fork's config, are now theirs alone.
    for pull in (heirs := others.filter(head=commit)):
        _start(pull)
    if (forge := commit.project.connected_forge) and not heirs:
        end_pending(forge, commit.sha, reason)
    if not commit.is_followed and not others.filter(Q(head=commit) | Q(base=commit)).exists():
        cancel_commit(commit, reason)
