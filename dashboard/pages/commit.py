import msgspec
from django.db.models import F
from django.http import HttpResponse

from collectors.rules.findings import Finding
from collectors.wording import plural
from dashboard.accounts.roles import Role
from dashboard.connections.links import commit_link
from dashboard.history.blame import differ, toolchain_change
from dashboard.history.changes import read_changes
from dashboard.history.compare import compare, ranked, unshared_devices
from dashboard.history.gaps import gap_between
from dashboard.history.tags import tags_by_commit
from dashboard.history.unjudged import unjudged_in
from dashboard.jobs.followups import ask_for_advice, latest_job
from dashboard.models.history import Blob, Change, Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Commit
from dashboard.pages.cards import MAX_CARDS, add_history, cards_of
from dashboard.pages.export import export_findings, wants_export
from dashboard.pages.guards import ACT, ProjectVisit, project_page
from dashboard.pages.kernels import kernels
from dashboard.pages.rows import change_row
from dashboard.pipeline import job_actions
from dashboard.records.fleet import JobRecord, job_records
from dashboard.records.lookup import find_commit, runs_at

__all__ = ["commit", "kernels", "log"]

_MAX_CHANGES = 25
_LOG_LINES = 200


@project_page()
def commit(visit: ProjectVisit, sha: str) -> HttpResponse:
    commit = find_commit(visit.project, sha)
    runs = list(
        commit.runs.filter(is_current=True).select_related("job", "base__commit__project").order_by("build")
    )
    config_findings = msgspec.convert(commit.config_findings, list[Finding])
    if wants_export(visit):
        findings = [*(it for run in runs for it in run.verdict.findings), *config_findings]
        changes = [(run.build, compare(run.base, run)) for run in runs if run.base and run.is_complete]
        return export_findings(visit, f"{visit.project}-{commit}-findings", findings, changes)
    return visit.render(
        "commit",
        tab="history",
        commit=commit,
        child=commit.children.order_by("-on_branch", F("branches").asc(nulls_last=True)).first(),
        branches=commit.followed_branches(),
        tags=tags_by_commit(visit.project).get(commit.sha, ()),
        forge_link=commit_link(visit.project, commit.sha),
        pulls=commit.pulls.defer("packed_result")[:5],
        jobs=live_jobs(commit),
        config_cards=cards_of(config_findings),
        builds=[_build(run) for run in runs],
    )


def live_jobs(*commits: Commit | None) -> list[tuple[JobRecord, str]]:
    """Each with the end of its log so far."""
    jobs = list(Job.objects.filter(commit__in=[it for it in commits if it]).in_line().defer(None))
    return [
        (record, "\n".join(job.log_tail.splitlines()[-40:]))
        for record, job in zip(job_records(jobs), jobs, strict=True)
    ]


@project_page()
def log(visit: ProjectVisit, sha: str) -> HttpResponse:
    run = runs_at(visit.project, sha, visit.get("build"))[0]
    return HttpResponse(Blob.load(run.log_id), content_type="text/plain; charset=utf-8")


@project_page(Role.MAINTAINER, ACT)
def rerun(visit: ProjectVisit, sha: str) -> HttpResponse:
    commit = find_commit(visit.project, sha)
    if commit.jobs.deciding().exists():
        return visit.unchanged(f"{commit} is being measured already.", commit.get_absolute_url())
    if jobs := job_actions.rerun(commit):
        return visit.done(f"{plural(jobs, 'build')} queued.", commit.get_absolute_url())
    return visit.unchanged(f"Nothing was queued. {commit.problem}", commit.get_absolute_url())


@project_page(Role.MAINTAINER, ACT)
def cancel(visit: ProjectVisit, sha: str) -> HttpResponse:
    commit = find_commit(visit.project, sha)
    if jobs := job_actions.cancel(commit, visit.user.username):
        return visit.done(f"{plural(jobs, 'job')} cancelled.", commit.get_absolute_url())
    return visit.unchanged("It has no job left to cancel.", commit.get_absolute_url())


@project_page(Role.MAINTAINER, ACT)
def advise(visit: ProjectVisit, sha: str) -> HttpResponse:
    run = runs_at(visit.project, sha, visit.posted("build"))[0]
    if latest_job(run.commit, run.build, Job.Task.ADVISE) == ask_for_advice(run):
        return visit.unchanged("That was asked for already.", run.commit.get_absolute_url())
    return visit.done("A worker will compile the candidates.", run.commit.get_absolute_url())


def _build(run: Run) -> dict[str, object]:
    verdict, cards = run.verdict, cards_of(run.verdict.findings, run)
    add_history(cards, run)
    changes = run.changes.exclude(kind=Change.Kind.OUTCOME)
    worst = ranked(read_changes(changes.order_by("-weight", "pk")[: 4 * _MAX_CHANGES]))[:_MAX_CHANGES]
    count = changes.count()
    if run.base and run.is_complete and unshared_devices(run.base, run):
        every = compare(run.base, run)
        worst, count = every[:_MAX_CHANGES], len(every)
    lines = Blob.load(run.log_id).decode(errors="replace").rsplit("\n", _LOG_LINES)
    has_new_toolchain = run.is_complete and run.base and differ(run.base, run)
    return {
        "run": run,
        "verdict": verdict,
        "cards": cards[:MAX_CARDS],
        "more_cards": len(cards[MAX_CARDS:]),
        "changes": [change_row(it, it.direction) for it in worst],
        "change_count": count,
        "gap": gap_between(run.base.commit, run.commit) if run.base and run.is_complete else None,
        "unjudged": unjudged_in(run),
        "toolchain_change": toolchain_change(run.base, run) if run.base and has_new_toolchain else "",
        "config": Blob.load(run.job.config_id).decode(),
        "log": "\n".join(line[:2000] for line in lines[-_LOG_LINES:]),
        "is_log_cut": len(lines) > _LOG_LINES,
    }
