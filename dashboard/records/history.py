from datetime import datetime
from typing import Literal, cast

from typing_extensions import TypedDict

from collectors.rules.findings import Evidence, Finding
from dashboard.alerts.groups import groups_of
from dashboard.history.tables import counts_of
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.projects import Branch, Commit
from dashboard.models.pulls import Pull

Status = Literal["pending", "pass", "warn", "fail", "error"]
AlertState = Literal["open", "acknowledged", "resolved"]


class ProjectRecord(TypedDict):
    slug: str
    branch: str
    is_public: bool
    status: Status | None
    sha: str | None
    subject: str | None
    alerts: int  # groups that are not resolved
    kernels_judged: int | None
    kernels_to_judge: int | None
    is_stale: bool  # the repository cannot be fetched, so the status may be of an old commit


class BranchRecord(TypedDict):
    name: str
    is_main: bool
    sha: str | None
    status: Status | None
    alerts: int  # groups that are not resolved


class CommitRecord(TypedDict):
    sha: str
    status: Status
    subject: str
    author: str
    committed_at: datetime
    on_branch: bool
    kernels_judged: int | None
    kernels_to_judge: int | None


class PlaceRecord(TypedDict):
    source: str
    line: int


class FindingRecord(TypedDict):
    rule: str
    severity: Literal["fail", "warn"]
    kernel: str | None
    device: str | None
    evidence: Evidence
    message: str
    build: str | None
    source: str | None
    line: int | None
    driver_error: str | None
    launch_source: str | None
    launch_sites: list[PlaceRecord]
    estimate: bool
    inherited: bool
    waived: str | None
    input: str | None
    largest: int | None


class RunRecord(TypedDict):
    sha: str
    build: str
    status: Status
    toolchain: str
    toolchain_id: str
    gpu: str | None
    reused: bool
    kernels: int
    with_known_launch: int
    spilling: int
    near_limit: int
    refused: int
    kernels_judged: int | None
    kernels_to_judge: int | None


class AlertRecord(TypedDict):
    id: int
    rule: str
    kernel: str | None
    device: str | None
    build: str
    state: AlertState
    message: str
    evidence: str
    first_sha: str
    last_good_sha: str | None
    fix_sha: str | None
    cause: str | None
    ending: str | None  # fixed, removed or waived
    unconfirmed: str | None  # why it is not resolved, though the branch no longer shows it
    branch: str


class PullRecord(TypedDict):
    number: int
    title: str
    author: str
    state: str
    status: Status
    summary: str
    sha: str
    base_sha: str | None
    target: str
    is_fork: bool
    needs_approval: bool
    in_merge_queue: bool


def branch_record(branch: Branch) -> BranchRecord:
    tip = branch.tip()
    return {
        "name": str(branch),
        "is_main": branch.is_main,
        "sha": tip.sha if tip else None,
        "status": cast(Status, tip.status) if tip else None,
        "alerts": len(groups_of(branch.alerts().exclude(state=Alert.State.RESOLVED))),
    }


def commit_record(commit: Commit) -> CommitRecord:
    return cast(CommitRecord, {name: getattr(commit, name) for name in CommitRecord.__annotations__})


def finding_record(finding: Finding) -> FindingRecord:
    record = cast(FindingRecord, {name: getattr(finding, name) for name in FindingRecord.__annotations__})
    record["launch_sites"] = [{"source": it.source, "line": it.line} for it in finding.launch_sites]
    return record


def run_record(run: Run) -> RunRecord:
    counts = counts_of(run)
    return {
        "sha": run.commit.sha,
        "build": run.build,
        "status": cast(Status, run.status),
        "toolchain": run.toolchain,
        "toolchain_id": run.toolchain_digest,
        "gpu": run.gpu or None,
        "reused": run.reused_from_id is not None,
        "kernels": counts.kernels,
        "with_known_launch": counts.with_known_launch,
        "spilling": counts.spilling,
        "near_limit": counts.near_limit,
        "refused": counts.refused,
        "kernels_judged": counts.judged,
        "kernels_to_judge": counts.to_judge,
    }


def alert_record(alert: Alert) -> AlertRecord:
    return {
        "id": alert.pk,
        "rule": alert.rule,
        "kernel": alert.kernel or None,
        "device": alert.device or None,
        "build": alert.build,
        "state": cast(AlertState, alert.state),
        "message": alert.message,
        "evidence": alert.evidence,
        "first_sha": alert.first_commit.sha,
        "last_good_sha": alert.last_good_commit.sha if alert.last_good_commit else None,
        "fix_sha": alert.fix_commit.sha if alert.fix_commit else None,
        "cause": alert.cause or None,
        "ending": alert.ending or None,
        "unconfirmed": alert.unconfirmed or None,
        "branch": alert.branch_name,
    }


def pull_record(pull: Pull) -> PullRecord:
    return {
        "number": pull.number,
        "title": pull.title,
        "author": pull.author,
        "state": pull.state,
        "status": cast(Status, pull.status),
        "summary": pull.summary,
        "sha": pull.head.sha,
        "base_sha": pull.base.sha if pull.base else None,
        "target": pull.target,
        "is_fork": pull.is_fork,
        "needs_approval": pull.needs_approval,
        "in_merge_queue": bool(pull.queue_ref),
    }
