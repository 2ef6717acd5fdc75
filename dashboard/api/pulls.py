from django.http import HttpRequest
from ninja import Query

from dashboard.accounts.roles import Role
from dashboard.accounts.visitors import user_of
from dashboard.api.core import Body, Id, Items, Paging, Text, api, project_of, visitor
from dashboard.pipeline.pull_lifecycle import approve
from dashboard.pulls.browsing import find_pull, find_pulls
from dashboard.records.history import FindingRecord, PullRecord, finding_record, pull_record


class PullDetail(PullRecord):
    errors: list[str]
    findings: list[FindingRecord]
    loosenings: list[str]


class ApprovalIn(Body):
    sha: Text


@api.get("/projects/{slug}/pulls", response=Items[PullRecord])
def list_pulls(
    request: HttpRequest,
    slug: str,
    paging: Query[Paging],
    state: str = "",
    author: str = "",
    status: str = "",
    kernel: str = "",
) -> object:
    return paging.of(find_pulls(project_of(request, slug), state, author, status, kernel), pull_record)


@api.get("/projects/{slug}/pulls/{number}", response=PullDetail)
def get_pull(request: HttpRequest, slug: str, number: Id) -> PullDetail:
    """With the findings that it brings."""
    pull = find_pull(project_of(request, slug), number)
    result = pull.result
    findings = [finding_record(it) for it in result.counted]
    return {
        **pull_record(pull),
        "errors": result.errors,
        "findings": findings,
        "loosenings": result.loosenings,
    }


@api.post("/projects/{slug}/pulls/{number}/approve", response={204: None})
def approve_pull(request: HttpRequest, slug: str, number: Id, body: ApprovalIn) -> None:
    """For maintainers: let a fork's commit be built. `sha` is its whole hash."""
    pull = find_pull(project_of(request, slug, Role.MAINTAINER), number)
    approve(pull, body.sha, user_of(visitor(request)).username)
