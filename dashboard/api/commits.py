import msgspec
from django.http import HttpRequest, HttpResponse
from ninja import Query

from collectors.rules.findings import Finding
from dashboard.accounts.roles import Role
from dashboard.accounts.visitors import user_of
from dashboard.api.core import Body, Count, Items, Paging, Text, api, project_of, visitor
from dashboard.api.later import LaterOut, later_out
from dashboard.history.browsing import CommitQuery, find_branch, find_commits
from dashboard.jobs import followups
from dashboard.models.history import Blob
from dashboard.models.jobs import Job
from dashboard.pipeline import job_actions
from dashboard.records.fleet import JobRecord, job_records
from dashboard.records.history import (
    CommitRecord,
    FindingRecord,
    RunRecord,
    commit_record,
    finding_record,
    run_record,
)
from dashboard.records.lookup import find_commit, runs_at


class CommitDetail(CommitRecord):
    errors: list[str]
    findings: list[FindingRecord]
    runs: list[RunRecord]
    jobs: list[JobRecord]


class RefIn(Body):
    ref: Text


class CountIn(Body):
    count: int
    branch: Text = ""


@api.get("/projects/{slug}/commits", response=Items[CommitRecord])
def list_commits(
    request: HttpRequest,
    slug: str,
    paging: Query[Paging],
    branch: str = "",
    author: str = "",
    status: str = "",
    kernel: str = "",
) -> object:
    """The main branch's commits, newest first, then the others. `branch` gives one branch's alone."""
    commits = find_commits(project_of(request, slug), CommitQuery(branch or "*", author, status, kernel))
    return paging.of(commits if branch else commits.order_by("-on_branch", "-depth", "sha"), commit_record)


@api.post("/projects/{slug}/commits", response=CommitRecord)
def measure_commit(request: HttpRequest, slug: str, body: RefIn) -> CommitRecord:
    """For maintainers: measure a commit, a tag or a branch's tip."""
    return commit_record(job_actions.measure(project_of(request, slug, Role.MAINTAINER), body.ref))


@api.post("/projects/{slug}/backfill", response=Count)
def backfill(request: HttpRequest, slug: str, body: CountIn) -> object:
    """For maintainers: measure the newest commits of a branch that never were. Gives the number of jobs."""
    project = project_of(request, slug, Role.MAINTAINER)
    return {"count": job_actions.backfill(project, body.count, find_branch(project, body.branch))}


@api.get("/projects/{slug}/commits/{sha}", response=CommitDetail)
def get_commit(request: HttpRequest, slug: str, sha: str) -> CommitDetail:
    """One commit with its findings. The sha may be shortened."""
    commit = find_commit(project_of(request, slug), sha)
    runs = list(commit.runs.filter(is_current=True).order_by("build"))
    verdicts = [run.verdict for run in runs]
    findings = [
        *(it for verdict in verdicts for it in verdict.findings),
        *msgspec.convert(commit.config_findings, list[Finding]),
    ]
    return {
        **commit_record(commit),
        "errors": [commit.problem]
        if commit.problem
        else [error for verdict in verdicts for error in verdict.errors],
        "findings": [finding_record(it) for it in findings],
        "runs": [run_record(it) for it in runs],
        "jobs": job_records(commit.jobs.in_line()),
    }


@api.get(
    "/projects/{slug}/commits/{sha}/log", openapi_extra={"responses": {200: {"content": {"text/plain": {}}}}}
)
def get_log(request: HttpRequest, slug: str, sha: str, build: str = "") -> HttpResponse:
    """A build's log, as text. While the build runs, its end so far."""
    project = project_of(request, slug)
    running = find_commit(project, sha).jobs.deciding().filter(state=Job.State.RUNNING).order_by("build")
    job = (running.filter(build=build) if build else running).first()
    log = job.log_tail if job else Blob.load(runs_at(project, sha, build)[0].log_id)
    return HttpResponse(log, content_type="text/plain; charset=utf-8")


@api.post("/projects/{slug}/commits/{sha}/rerun", response=Count)
def rerun(request: HttpRequest, slug: str, sha: str) -> object:
    """For maintainers. Gives the number of jobs."""
    return {"count": job_actions.rerun(find_commit(project_of(request, slug, Role.MAINTAINER), sha))}


@api.post("/projects/{slug}/commits/{sha}/cancel", response={204: None})
def cancel(request: HttpRequest, slug: str, sha: str) -> None:
    """For maintainers."""
    job_actions.cancel(
        find_commit(project_of(request, slug, Role.MAINTAINER), sha), user_of(visitor(request)).username
    )


@api.get("/projects/{slug}/commits/{sha}/advice", response=LaterOut)
def get_advice(request: HttpRequest, slug: str, sha: str, build: str = "") -> object:
    """`result` is the list that `boundwatch advise --json` prints."""
    run = runs_at(project_of(request, slug), sha, build)[0]
    return later_out(followups.latest_job(run.commit, run.build, Job.Task.ADVISE))


@api.post("/projects/{slug}/commits/{sha}/advice", response=LaterOut)
def ask_for_advice(request: HttpRequest, slug: str, sha: str, build: str = "") -> object:
    """For maintainers."""
    return later_out(
        followups.ask_for_advice(runs_at(project_of(request, slug, Role.MAINTAINER), sha, build)[0])
    )
