from collections.abc import Iterator

from django.http import HttpResponse
from django.shortcuts import redirect

from collectors.config.model import Build
from collectors.errors import ConfigError
from collectors.grouping import group_by
from collectors.hardware.words import words_for
from collectors.identity.names import kernel_parameters
from collectors.rules.standing import Standing
from collectors.rules.unjudged import reason_text, step_text
from dashboard.accounts.roles import Role
from dashboard.history.gaps import MAX_NAMED, Gap
from dashboard.history.one_kernel import one_kernel
from dashboard.history.search import KernelRow
from dashboard.history.storage import build_of
from dashboard.history.tables import table_of
from dashboard.history.timeline import DEFAULT_REACH, MAX_SAMPLES_EACH_WAY, Sample, timeline, with_gaps
from dashboard.jobs.explanations import explanations_of
from dashboard.jobs.followups import ask_for_tuning, latest_tuning, tuning_of
from dashboard.jobs.patches import patch_for
from dashboard.models.history import Change, key_digest
from dashboard.models.projects import Commit
from dashboard.pages.cards import add_history, cards_of
from dashboard.pages.chart import plotly_style_ids, register_chart
from dashboard.pages.commit import live_jobs
from dashboard.pages.export import export, wants_export
from dashboard.pages.filters import kernel_url
from dashboard.pages.guards import ACT, ProjectVisit, project_page
from dashboard.pages.launches import launch_rows, limit_rows
from dashboard.pages.rows import ChangeRow, by_vendor, change_row
from dashboard.records.kernels import SampleRecord, sample_records
from dashboard.records.lookup import find_kernel
from dashboard.records.occupancy import next_cliff, occupancy_chart


@project_page()
def kernel(visit: ProjectVisit, digest: str) -> HttpResponse:
    """As of the commit that `?at=` names, or else of the branch's newest."""
    run, key = find_kernel(visit.project, digest, visit.get("at"), visit.get("build"), visit.get("branch"))
    if key_digest(key) != digest:  # it has been renamed
        return redirect(f"{visit.url('kernel', key_digest(key))}?{visit.request.GET.urlencode()}".rstrip("?"))
    branch = run.commit.branch(visit.project.followed_branch(visit.get("branch")))
    points, reach = table_of(run)[key], _reach(visit)
    samples = timeline(run, key, points, reach, branch)
    if wants_export(visit):
        return export(visit, f"{visit.project}-kernel-{digest}", SampleRecord, sample_records(samples))
    copy, standings = one_kernel(run, key)
    real = [it for it in standings if not it.kernel.is_stub]
    chosen = next((it for it in real if it.device.name == visit.get("device")), real[0] if real else None)
    cards = cards_of([finding for finding in run.verdict.findings if finding.key == key], run)
    add_history(cards, run, branch)
    job = latest_tuning(run, key)
    tuning, tip = tuning_of(job), branch and branch.tip()
    line = with_gaps(samples, run.build, branch)
    chart = register_chart(line, run.commit, words_for(copy.arch))
    return visit.render(
        "kernel",
        tab="kernels",
        commit=run.commit,
        run=run,
        digest=digest,
        kernel=copy,
        parameters=kernel_parameters(copy.symbol),
        words=words_for(copy.arch),
        cards=cards,
        tables=by_vendor(KernelRow(key, device, point) for device, point in points.items()),
        launches=launch_rows(standings),
        input_limits=limit_rows(standings),
        had_input_limit=any(point.largest_input for sample in samples for point in sample.points.values()),
        has_stub=len(real) < len(standings),
        amd_copies=[standing for standing in standings if standing.kernel.is_amd],
        chart={**chart, "occupancy": chosen and occupancy_chart(chosen), "tuning": job and job.result},
        tuning=tuning,
        patch=patch_for(tip or run.commit, job, tuning.patch if tuning else None),
        branch=branch,
        branches=visit.project.followed_branches(),
        plotly_styles=plotly_style_ids(),
        chosen=chosen,
        cliff=chosen and next_cliff(chosen),
        devices=[it.device.name for it in real],
        changes=list(_changes(line))[::-1],
        unjudged=_unjudged(real, build_of(run)),
        samples=len(samples),
        further=min(5 * reach, MAX_SAMPLES_EACH_WAY)
        if reach < min(len(samples), MAX_SAMPLES_EACH_WAY)
        else None,
        explanation=explanations_of(run.pk).get(key),
        tuning_job=job,
        jobs=[it for it in live_jobs(job.commit) if it[0]["id"] == job.pk] if job else [],
        has_run=bool(build_of(run).run),
    )


@project_page(Role.MAINTAINER, ACT)
def tune(visit: ProjectVisit, digest: str) -> HttpResponse:
    run, key = find_kernel(visit.project, digest, visit.posted("at"), visit.posted("build"))
    if latest_tuning(run, key) == ask_for_tuning(run, key):
        return visit.unchanged(
            "That was asked for already.", f"{kernel_url(run.commit, run.build, key)}#tuning"
        )
    return visit.done(
        "A worker with a GPU will time the candidates.", f"{kernel_url(run.commit, run.build, key)}#tuning"
    )


def _changes(line: list[Sample]) -> Iterator[tuple[Commit, ChangeRow, Gap | None]]:
    """Each with the commits before it that gave no result."""
    previous, unbuilt = None, list[Commit]()
    for sample in line:
        if sample.is_gap:
            unbuilt.insert(0, sample.commit)
            continue
        if sample.change and sample.change.kind != Change.Kind.OUTCOME:
            size = sample.commit.depth - previous.depth - 1 if previous else 0
            yield (
                sample.commit,
                change_row(sample.change),
                Gap(size, unbuilt[:MAX_NAMED]) if size > 0 else None,
            )
        previous, unbuilt = sample.commit, []


def _unjudged(standings: list[Standing], build: Build) -> list[tuple[str, str, str]]:
    """How it stands on which devices, why, and the step."""
    groups = group_by(standings, lambda it: (it.judgement, it.reason))
    return [
        (
            f"{judgement} on {', '.join(it.device.name for it in own)}",
            reason_text(reason),
            step_text(reason, build),
        )
        for (judgement, reason), own in groups.items()
        if reason
    ]


def _reach(visit: ProjectVisit) -> int:
    text = visit.get("commits") or str(DEFAULT_REACH)
    if not text.isdecimal() or len(text) > 9 or not 1 <= int(text) <= MAX_SAMPLES_EACH_WAY:
        raise ConfigError(f"Show from 1 to {MAX_SAMPLES_EACH_WAY:,} commits.")
    return int(text)
