"""Schemas and readers that take and give models.

The routes answer with the flat records of `dashboard.records`, which hold these fields and more.
"""

from datetime import datetime
from typing import Literal

import msgspec
from django.db.models import QuerySet
from django.http import HttpRequest
from ninja import Field, Schema
from ninja.pagination import LimitOffsetPagination, paginate

from collectors.rules.findings import Evidence
from dashboard.alerts.groups import find_alerts
from dashboard.api.core import Paging
from dashboard.models.alerts import Alert
from dashboard.models.projects import Commit, Project
from dashboard.records.history import AlertState, Status
from dashboard.records.lookup import find_commit, find_project


class _Pages(LimitOffsetPagination):
    class Input(Paging):
        pass


class CommitOut(Schema):
    sha: str
    status: Status
    subject: str
    author: str
    committed_at: datetime
    on_branch: bool


class PlaceOut(Schema):
    source: str
    line: int


class FindingOut(Schema):
    rule: str
    severity: Literal["fail", "warn"]
    kernel: str | None
    device: str | None
    evidence: Evidence
    message: str
    build: str | None = None
    source: str | None = None
    line: int | None = None
    driver_error: str | None = None
    launch_source: str | None = None
    launch_sites: list[PlaceOut] = []
    estimate: bool = False
    inherited: bool = False
    waived: str | None = None


class CommitDetailOut(CommitOut):
    errors: list[str]
    findings: list[FindingOut]

    @staticmethod
    def resolve_errors(commit: Commit) -> list[str]:
        errors = [error for run in commit.runs.filter(is_current=True) for error in run.verdict.errors]
        return [commit.problem] if commit.problem else errors

    @staticmethod
    def resolve_findings(commit: Commit) -> list[object]:
        findings = [it for run in commit.runs.filter(is_current=True) for it in run.verdict.findings]
        return [*msgspec.to_builtins(findings), *commit.config_findings]


class AlertOut(Schema):
    id: int
    rule: str
    kernel: str | None
    device: str | None
    build: str
    state: AlertState
    message: str
    evidence: str
    first_sha: str = Field(alias="first_commit.sha")
    last_good_sha: str | None = Field(None, alias="last_good_commit.sha")
    fix_sha: str | None = Field(None, alias="fix_commit.sha")

    @staticmethod
    def resolve_kernel(alert: Alert) -> str | None:
        return alert.kernel or None

    @staticmethod
    def resolve_device(alert: Alert) -> str | None:
        return alert.device or None


@paginate(_Pages)
def list_projects(request: HttpRequest) -> QuerySet[Project]:
    return Project.visible_to(request.user).order_by("slug")


@paginate(_Pages)
def list_commits(request: HttpRequest, slug: str) -> QuerySet[Commit]:
    return find_project(request, slug).commits.order_by("-on_branch", "-depth", "sha")


def get_commit(request: HttpRequest, slug: str, sha: str) -> Commit:
    return find_commit(find_project(request, slug), sha)


@paginate(_Pages)
def list_alerts(request: HttpRequest, slug: str, state: AlertState | None = None) -> QuerySet[Alert]:
    return find_alerts(find_project(request, slug), state or "")
