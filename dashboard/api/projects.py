from typing import Literal

from django.http import HttpRequest
from ninja import Field, Query, Schema

from dashboard.accounts.people import find_user, set_role
from dashboard.accounts.roles import Role
from dashboard.accounts.visitors import administrator_of, project_for, user_of, writer_of
from dashboard.api.core import Body, Items, Paging, Text, api, project_of, visitor
from dashboard.history.browsing import find_branch, latest_runs
from dashboard.history.trends import recent_runs
from dashboard.mail.readers import notify_warnings, subscribe
from dashboard.models.projects import DEFAULT_LAST, Project
from dashboard.projects.repository import change_repository
from dashboard.projects.settings import change_settings, remove_project
from dashboard.projects.tracking import Tracking, add_project
from dashboard.records.history import BranchRecord, RunRecord, Status, branch_record, run_record


class ProjectOut(Schema):
    slug: str
    branch: str
    is_public: bool


class OverviewOut(ProjectOut):
    status: Status | None
    runs: list[RunRecord]
    is_stale: bool = Field(False, description="The repository cannot be fetched, so the status may be old.")


class RepositoryOut(Schema):
    url: str
    branch: str
    other_branches: list[str]
    has_credentials: bool
    fetch_error: str


class RepositoryIn(Body):
    url: Text | None = None
    branch: Text | None = None
    other_branches: list[Text] | None = Field(None, description="Names and globs.")
    credentials: Text | None = Field(None, description="As user:token. Empty deletes them.")


class NewProject(Body):
    source: Text
    name: Text | None = None
    branch: Text | None = None
    last: int = Field(DEFAULT_LAST, ge=1, le=10_000)
    builder: Literal["workers", "ci"] = "workers"
    is_public: bool = False
    allow_network: bool = False
    config: Text = ""
    branches: list[Text] = Field([], description="Names and globs to follow too.")


class SettingsOut(Schema):
    notify: list[str]
    forks: str
    whole_push: int
    rebuild_hours: int
    poll_seconds: int
    config: str
    builder: str
    allow_network: bool
    is_public: bool
    notify_warnings: list[str] = []

    @staticmethod
    def resolve_notify_warnings(project: Project) -> list[str]:
        return notify_warnings(project) if isinstance(project, Project) else []


class SettingsIn(Body):
    notify: list[Text] | None = None
    forks: Literal["approve", "build"] | None = None
    whole_push: int | None = None
    rebuild_hours: int | None = None
    poll_seconds: int | None = None
    config: Text | None = None
    builder: Literal["workers", "ci"] | None = None
    allow_network: bool | None = None
    is_public: bool | None = None


class MemberOut(Schema):
    username: str
    role: str


class RoleIn(Body):
    role: Literal["viewer", "maintainer"] | None


_Level = Literal["nothing", "failures", "warnings", "everything"]


class LevelIn(Body):
    level: _Level


class LevelOut(Schema):
    level: _Level | None


@api.get("/projects", response=Items[ProjectOut])
def list_projects(request: HttpRequest, paging: Query[Paging]) -> object:
    return paging.of(visitor(request).projects().order_by("slug"))


@api.post("/projects", response=ProjectOut)
def create_project(request: HttpRequest, body: NewProject) -> object:
    """For administrators. The first fetch follows in the background."""
    administrator_of(visitor(request))
    return add_project(Tracking(**body.model_dump(exclude={"config"})), body.config)


@api.get("/projects/{slug}", response=OverviewOut)
def get_project(request: HttpRequest, slug: str, branch: str = "") -> object:
    """The status of a branch's tip, and its newest complete runs. Default: the main branch."""
    project = project_of(request, slug)
    chosen = find_branch(project, branch)
    tip, runs = chosen.tip(), [run_record(run) for run in latest_runs(project, chosen)]
    state = {"status": tip and tip.status, "runs": runs, "is_stale": bool(project.fetch_error)}
    return {**ProjectOut.from_orm(project).model_dump(), "branch": chosen.name, **state}


@api.get("/projects/{slug}/branches", response=Items[BranchRecord])
def list_branches(request: HttpRequest, slug: str, paging: Query[Paging]) -> object:
    """Those that it follows, the main one first."""
    return paging.of(project_of(request, slug).followed_branches(), branch_record)


@api.get("/projects/{slug}/repository", response=RepositoryOut)
def get_repository(request: HttpRequest, slug: str) -> object:
    """For administrators."""
    project = project_of(request, slug, Role.ADMINISTRATOR)
    fields = {name: getattr(project, name) for name in ("branch", "other_branches", "fetch_error")}
    return {"url": project.shown_url, "has_credentials": bool(project.credentials), **fields}


@api.patch("/projects/{slug}/repository", response=RepositoryOut)
def update_repository(request: HttpRequest, slug: str, body: RepositoryIn) -> object:
    """For administrators. Nothing is stored unless the repository answers and has the named branches."""
    change_repository(project_of(request, slug, Role.ADMINISTRATOR), **body.model_dump())
    return get_repository(request, slug)


@api.delete("/projects/{slug}", response={204: None})
def delete_project(request: HttpRequest, slug: str) -> None:
    """For administrators."""
    remove_project(project_of(request, slug, Role.ADMINISTRATOR))


@api.get("/projects/{slug}/trends", response=Items[RunRecord])
def list_trends(request: HttpRequest, slug: str, paging: Query[Paging], branch: str = "") -> object:
    """Counts of kernels over a branch's last 100 commits, oldest first."""
    project = project_of(request, slug)
    latest = latest_runs(project, find_branch(project, branch))
    return paging.of([earlier for run in latest for earlier in recent_runs(run)], run_record)


@api.get("/projects/{slug}/settings", response=SettingsOut)
def get_settings(request: HttpRequest, slug: str) -> Project:
    """For maintainers."""
    return project_of(request, slug, Role.MAINTAINER)


@api.patch("/projects/{slug}/settings", response=SettingsOut)
def update_settings(request: HttpRequest, slug: str, body: SettingsIn) -> Project:
    """For maintainers. `config`, `builder`, `allow_network` and `is_public` take an administrator."""
    project, role = project_for(visitor(request), slug, Role.MAINTAINER)
    change_settings(project, role, body.model_dump(exclude_none=True))
    return project


@api.get("/projects/{slug}/members", response=Items[MemberOut])
def list_members(request: HttpRequest, slug: str, paging: Query[Paging]) -> object:
    """For administrators."""
    members = (
        project_of(request, slug, Role.ADMINISTRATOR)
        .members.select_related("user")
        .order_by("user__username")
    )
    return paging.of(members, lambda it: {"username": it.user.username, "role": it.role})


@api.put("/projects/{slug}/members/{username}", response={204: None})
def put_member(request: HttpRequest, slug: str, username: str, body: RoleIn) -> None:
    """For administrators. A role of null takes the person off the project."""
    set_role(project_of(request, slug, Role.ADMINISTRATOR), find_user(username), body.role)


@api.get("/projects/{slug}/subscription", response=LevelOut)
def get_subscription(request: HttpRequest, slug: str) -> object:
    """What the caller is mailed about. It is null until they choose."""
    subscriptions = project_of(request, slug).subscriptions.filter(user=user_of(visitor(request)))
    return {"level": subscriptions.values_list("level", flat=True).first()}


@api.put("/projects/{slug}/subscription", response={204: None})
def put_subscription(request: HttpRequest, slug: str, body: LevelIn) -> None:
    """What the caller is mailed about."""
    project = project_of(request, slug)
    subscribe(project, writer_of(visitor(request), project), body.level)
