"""Judge stored runs. Runs arrive in any order, so one is judged again whenever its base changes."""

from collections import Counter

import msgspec

from collectors.report import Report
from collectors.rules.findings import Status, worst
from collectors.rules.judge import Verdict, counterparts, judge
from collectors.rules.kernel_table import points_by_key
from collectors.rules.policy import unused_entries
from collectors.wording import plural
from dashboard.history.bases import complete_run, find_base, nearest_runs_after
from dashboard.history.changes import KernelChange, store_changes, table_changes
from dashboard.history.failures import failures_of
from dashboard.history.storage import assessment_of, load_config
from dashboard.history.tables import store_table, table_of
from dashboard.models.history import Change, Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Commit


def judge_run(run: Run, report: Report | None = None) -> None:
    """Its own `report` spares loading it."""
    is_control = run.job.task == Job.Task.CONTROL
    # A control is set against the same commit, so that what is new in it is the toolchain's doing.
    run.base = complete_run(run.commit, run.build) if is_control else find_base(run.commit, run.build)
    base = assessment_of(run.base) if run.base else None
    head = assessment_of(run, like=base, report=report)
    base = base if head.report.kernels else None
    pairs = counterparts(head, base)
    verdict = judge(head, base, pairs, is_fork=not run.job.is_trusted)
    earlier = table_of(run.base) if run.base else {}
    table = points_by_key(head, (base, earlier) if base else None)
    store_table(run, table, like=run.base or latest_run(run), tally=verdict.coverage.overall)
    # A kernel that an incomplete run lacks is not removed, so such a run records no changes.
    changes = []
    if base and run.is_complete:
        changes = list(table_changes((base.report, earlier), (head.report, table), pairs))
    run.verdict = verdict
    run.status = verdict.status(count_inherited=True)
    run.failures = msgspec.to_builtins(failures_of(verdict, pairs))
    run.summary = _summary(verdict, changes, has_base=base is not None)
    run.save()
    store_changes(run, changes)
    update_status(run.commit)


def latest_run(run: Run) -> Run | None:
    """Of the same project and build. With no base, it is the likeliest to be like this one."""
    others = Run.objects.filter(commit__project=run.commit.project_id, build=run.build, is_complete=True)
    return others.exclude(pk=run.pk).order_by("-pk").first()


def rejudge_after(commit: Commit, build: str) -> None:
    """Judge again each later run whose base has changed, now that this commit's run has."""
    for run in nearest_runs_after(commit, build):
        base = find_base(run.commit, run.build)
        if run.base_id != (base and base.pk):
            judge_run(run)


def update_status(commit: Commit) -> None:
    runs = list(commit.runs.filter(is_current=True).select_related("job"))
    findings = []
    if commit.jobs.deciding().exists():
        commit.status = "pending"
    else:
        is_whole = bool(runs) and {run.build for run in runs} >= set(commit.builds)
        if is_whole and all(run.is_complete for run in runs):
            used = set().union(*(run.verdict.used_entries for run in runs))
            findings = unused_entries(load_config(runs[0].job.config_id), used)
        statuses = msgspec.convert(
            [run.status for run in runs] + ["pass" if is_whole else "error"], list[Status]
        )
        commit.status = worst([*statuses, *(finding.severity for finding in findings)])
    commit.config_findings = msgspec.to_builtins(findings)
    commit.kernels_judged, commit.kernels_to_judge = _coverage(runs)
    commit.is_unsettled = True
    commit.save(
        update_fields=["status", "config_findings", "kernels_judged", "kernels_to_judge", "is_unsettled"]
    )


def _coverage(runs: list[Run]) -> tuple[int | None, int | None]:
    counts = [(run.kernels_judged, run.kernels_to_judge) for run in runs]
    if not counts or any(judged is None for judged, _ in counts):
        return None, None
    return sum(judged or 0 for judged, _ in counts), sum(total or 0 for _, total in counts)


def _summary(verdict: Verdict, changes: list[KernelChange], has_base: bool) -> str:
    if verdict.errors:
        return verdict.errors[0]
    severities: Counter[str] = Counter(finding.severity for finding in verdict.findings if not finding.waived)
    parts = [
        plural(severities[it], noun)
        for it, noun in (("fail", "failure"), ("warn", "warning"))
        if severities[it]
    ]
    kinds = Counter(change.kind for change in changes if change.kind != Change.Kind.OUTCOME)
    parts += [f"{count:,} {kind}" for kind, count in kinds.items()]
    if not has_base and verdict.coverage.kernels:
        parts.append(plural(verdict.coverage.kernels, "kernel"))
    return ", ".join(parts) or "no change"
