"""A project's overview."""

from typing import Any, NamedTuple

from django.http import HttpResponse

from collectors.output.labels import labels_of
from collectors.rules.kernel_on_device import KernelOnDevice
from dashboard.alerts.groups import find_alerts, groups_of
from dashboard.history.browsing import latest_runs
from dashboard.history.search import KernelRow, tightest
from dashboard.history.storage import build_of
from dashboard.history.tables import Counts, counts_of, ranked_rows, table_of
from dashboard.history.trends import recent_runs
from dashboard.history.unjudged import unjudged_in
from dashboard.models.alerts import Alert
from dashboard.models.history import Blob, Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Branch
from dashboard.pages.commit import live_jobs
from dashboard.pages.coverage_chart import coverage_bars
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import ProjectVisit, project_page
from dashboard.pages.history import with_summaries
from dashboard.pages.projects import projects
from dashboard.pages.rows import by_vendor
from dashboard.pages.sparkline import sparkline
from dashboard.records.fleet import job_records
from dashboard.records.history import RunRecord, branch_record, run_record

__all__ = ["project", "projects"]

_ALERTS, _COMMITS, _JOBS, _TIGHTEST, _HEAT_ROWS, _HEAT_COLUMNS = 5, 8, 5, 6, 16, 12


class Cell(NamedTuple):
    tone: str
    text: str
    title: str


@project_page()
def project(visit: ProjectVisit) -> HttpResponse:
    project, branch = visit.project, visit.branch
    latest = latest_runs(project, branch)
    if wants_export(visit):
        return export(
            visit,
            f"{project}-trends",
            RunRecord,
            (run_record(it) for run in latest for it in recent_runs(run)),
        )
    live = groups_of(find_alerts(project, "live", branch=str(branch)))
    last_fixed = (
        branch.alerts().filter(state=Alert.State.RESOLVED).order_by("-pk").values_list("first_commit")[:1]
    )
    fixed = (
        []
        if live
        else groups_of(
            find_alerts(project, "resolved", branch=str(branch)).filter(first_commit__in=last_fixed)
        )
    )
    commits = branch.commits() if project.last else project.commits.order_by("-depth")
    jobs = Job.objects.filter(batch__project=project).in_line()
    shown, followed = list(jobs[:_JOBS]), project.followed_branches()
    run = next((it for it in latest if it.build == visit.get("build")), latest[0] if latest else None)
    return visit.render(
        "project",
        tab="overview",
        tip=branch.tip(),
        branch=branch,
        branches=[
            (other, other.tip(), branch_record(other)["alerts"]) for other in followed if len(followed) > 1
        ],
        groups=(live or fixed)[:_ALERTS],
        live_count=len(live),
        commits=with_summaries(commits[:_COMMITS]),
        jobs=job_records(shown),
        job_count=jobs.count(),
        first_job=None if latest or not shown else _first_job(shown[0]),
        waiting_forks=[
            it
            for it in project.pulls.filter(state="open", status="pending", is_fork=True)
            if it.needs_approval
        ],
        builds=[it.build for it in latest],
        **(_figures(run, branch) if run else {}),
    )


def _first_job(job: Job) -> dict[str, object]:
    return {"job": job, "live": live_jobs(job.commit), "config": Blob.load(job.config_id).decode()}


def _figures(run: Run, branch: Branch) -> dict[str, Any]:
    rows, table, counts = ranked_rows(run), table_of(run), counts_of(run)
    # Only a kernel with a known block has headroom. Those at risk have a list of their own.
    rows = sorted(rows, key=lambda row: row[2].block is None and not row[2].is_refused)
    keys = [row[0] for row in tightest(rows, _HEAT_ROWS)]
    # A listed device for which no kernel has code is in no row of the table, and must not go unseen.
    listed = [it.name for it in build_of(run).devices]
    devices = list(dict.fromkeys([*(device for key in keys for device in table[key]), *listed]))
    devices = devices[:_HEAT_COLUMNS]
    recent = recent_runs(run)
    series = [it.counts for it in recent if it.counts]
    return {
        "run": run,
        "counts": counts,
        "coverage": run.verdict.coverage,
        "tables": by_vendor(KernelRow(*row) for row in tightest(rows, _TIGHTEST)),
        "bars": coverage_bars(run, recent, branch),
        "heat_labels": labels_of(keys, 70),
        "unjudged": unjudged_in(run),
        "devices": devices,
        "heat": [(key, [_cell(table[key].get(device)) for device in devices]) for key in keys],
        "tiles": [
            (label, show, _count(counts, name), sparkline([it[name] for it in series]))
            for label, show, name in (
                ("Refused", "refused", "refused"),
                ("Near the limit", "near", "near_limit"),
                ("Spilling", "spilling", "spilling"),
            )
        ],
    }


def _count(counts: Counts, name: str) -> int | None:
    """None where a zero would only mean that no launch was there to be judged."""
    count: int = getattr(counts, name)
    return count if count or counts.with_known_launch or name == "spilling" else None


def _cell(point: KernelOnDevice | None) -> Cell:
    if point is None:
        return Cell("absent", "–", "no code for this device")
    if point.is_refused:
        return Cell("refused", "✕", point.result)
    if point.headroom is None:
        return Cell("unknown", "?", point.result)
    tone = "near" if point.is_near_limit else "tight" if point.headroom < 24 else "roomy"
    return Cell(
        tone, f"{'! ' * point.is_near_limit}{point.headroom}", f"{point.registers} of {point.register_limit}"
    )
