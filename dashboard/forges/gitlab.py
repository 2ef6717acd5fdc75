"""GitLab keeps a status in a pipeline, and a merge request heeds only one pipeline: its `head_pipeline`."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal
from urllib.parse import quote

import msgspec
from django.utils.crypto import constant_time_compare
from msgspec.structs import replace

from dashboard.forges.client import (
    NO_COMMIT,
    PAGE_SIZE,
    Client,
    Comment,
    ForgeError,
    Pipeline,
    PullInfo,
    Shown,
    Status,
)

_STATES = {"pending": "pending", "success": "success", "failure": "failed", "error": "failed"}
_MAX_TEXT = 255
_DEVELOPER = 30
_FORK_WARNING = (
    "GitLab heeds a pipeline of the fork, where Boundwatch's token may not write, so this status does not "
    "block the merge. It will once a member runs the merge request's pipeline in this project."
)


class _Author(msgspec.Struct):
    username: str


class _Pipeline(msgspec.Struct):
    id: int
    sha: str
    ref: str
    project_id: int | None = None


class _Commit(msgspec.Struct):
    parent_ids: list[str] = []


class _Job(msgspec.Struct):
    pipeline_id: int | None = None


class _MergeRequest(msgspec.Struct):
    iid: int
    title: str
    state: str
    source_branch: str
    target_branch: str
    target_project_id: int
    updated_at: datetime
    sha: str | None = None  # None until it has a commit
    source_project_id: int | None = None
    author: _Author | None = None
    head_pipeline: _Pipeline | None = None  # a list of merge requests leaves it out


class _Access(msgspec.Struct):
    access_level: int


class _Project(msgspec.Struct):
    id: int
    permissions: dict[str, _Access | None] = {}


class GitLab(Client):
    title = "GitLab"
    token_needs = "the scope api, and a role that may push to the branches"
    webhook_events = "Push events, Merge request events and Pipeline events"

    @staticmethod
    def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        return constant_time_compare(headers.get("X-Gitlab-Token", ""), secret)

    @staticmethod
    def is_news(headers: Mapping[str, str]) -> bool:
        return headers.get("X-Gitlab-Event") in ("Push Hook", "Merge Request Hook", "Pipeline Hook")

    def check_access(self) -> None:
        levels = [
            it.access_level for it in self._call("GET", self._project(), _Project).permissions.values() if it
        ]
        if levels and max(levels) < _DEVELOPER:
            raise ForgeError(
                f"The token can read the repository, but not write. It needs {self.token_needs}.", 403
            )
        self.pulls(1)
        self._insist_on_right("POST", f"{self._project()}/statuses/{NO_COMMIT}", {"state": "pending"})

    def repository_id(self) -> int:
        return self._call("GET", self._project(), _Project).id

    def has_commit(self, sha: str) -> bool:
        return self._exists(f"{self._project()}/repository/commits/{sha}", params={"stats": "false"})

    def pulls(self, page: int) -> list[PullInfo]:
        order = {
            "state": "all",
            "order_by": "updated_at",
            "sort": "desc",
            "per_page": PAGE_SIZE,
            "page": page,
        }
        return list(map(_info, self._list(f"{self._project()}/merge_requests", _MergeRequest, order)))

    def set_status(self, status: Status) -> None:
        self.show_status(status, Shown())

    def show_status(self, status: Status, earlier: Shown) -> Shown:
        by_ref = [Pipeline(status.sha, ref) for ref in (status.ref, *status.other_refs)]
        # A merge request that has moved on leaves it where it was.
        heeded = (self._heeded(status, earlier) or earlier.pipelines or by_ref) if status.pulls else by_ref
        shown = Shown(is_pending=status.state == "pending")
        # One that is left pending would never end.
        for pipeline in earlier.pipelines if earlier.is_pending else ():
            if not any(_may_be_the_same(pipeline, it) for it in heeded):
                shown.pipelines += filter(None, [self._post_if_allowed(status, pipeline)])
        for pipeline in heeded:
            posted = (
                self._post_if_allowed(status, pipeline) if pipeline.fork else self._post(status, pipeline)
            )
            shown.pipelines.append(posted or pipeline)
            shown.warning = shown.warning if posted else _FORK_WARNING
        # The commit's own page can still show it.
        if shown.warning and all(it.fork for it in shown.pipelines):
            shown.pipelines.append(self._post(status, by_ref[0]))
        return shown

    def has_moved(self, status: Status, shown: Shown) -> bool:
        # One with no id stands for a merge request with no pipeline at all, which cannot be merged.
        return any(it.id and it not in shown.pipelines for it in self._heeded(status, shown))

    def create_comment(self, number: int, body: str) -> int:
        return self._call("POST", f"{self._request(number)}/notes", Comment, json={"body": body}).id

    def edit_comment(self, number: int, comment_id: str, body: str) -> None:
        self._call("PUT", f"{self._request(number)}/notes/{comment_id}", object, json={"body": body})

    def pull_ref(self, number: int) -> str:
        return f"refs/merge-requests/{number}/head"

    def git_credentials(self) -> tuple[str, str]:
        return "oauth2", self.connection.token

    def link(self, kind: Literal["commit", "pull", "file"], *parts: str) -> str:
        return self._page_link(
            "-", {"commit": "commit", "pull": "merge_requests", "file": "blob"}[kind], *parts
        )

    def _comment_page(self, number: int, page: int) -> list[Comment]:
        order = {"order_by": "created_at", "sort": "asc", "per_page": PAGE_SIZE, "page": page}
        return self._list(f"{self._request(number)}/notes", Comment, order)

    def api_url(self) -> str:
        return f"{self._root()}{self._project()}"

    def _root(self) -> str:
        return f"{self.connection.url}/api/v4"

    def _headers(self) -> dict[str, str]:
        return {"PRIVATE-TOKEN": self.connection.token}

    def _project(self, fork: int | None = None) -> str:
        return f"/projects/{fork or quote(self.connection.repository, safe='')}"

    def _request(self, number: int) -> str:
        return f"{self._project()}/merge_requests/{number}"

    def _pull(self, number: int) -> PullInfo:
        return _info(self._call("GET", self._request(number), _MergeRequest))

    def _heeded(self, status: Status, earlier: Shown) -> list[Pipeline]:
        """Return the pipeline of each of its merge requests that is still at its commit."""
        found = []
        for number in status.pulls:
            try:
                request = self._call("GET", self._request(number), _MergeRequest)
            except ForgeError as error:
                if error.status != 404:  # it was deleted
                    raise
                continue
            if request.sha == status.sha:
                found.append(self._pipeline_of(request, status.sha, earlier))
        return list(dict.fromkeys(found))

    def _pipeline_of(self, request: _MergeRequest, sha: str, earlier: Shown) -> Pipeline:
        def fork(project_id: int | None) -> int | None:
            return None if project_id == request.target_project_id else project_id

        # After a push, `head_pipeline` is the last commit's until the new one has its own.
        if head := request.head_pipeline:
            pipeline = Pipeline(head.sha, head.ref, head.id, fork(head.project_id))
            if head.sha == sha or pipeline in earlier.pipelines or self._is_trial_merge(head, sha):
                return pipeline
        if request.source_project_id is None:  # the fork was deleted, and its branch may be called "main"
            return Pipeline(sha, self.pull_ref(request.iid))
        return Pipeline(sha, request.source_branch, fork=fork(request.source_project_id))

    def _is_trial_merge(self, pipeline: _Pipeline, sha: str) -> bool:
        """Whether it is a merged results pipeline of that commit, whose own commit GitLab made."""
        if not (pipeline.ref.startswith("refs/merge-requests/") and pipeline.ref.endswith("/merge")):
            return False
        path = f"{self._project()}/repository/commits/{pipeline.sha}"
        return sha in self._call("GET", path, _Commit, params={"stats": "false"}).parent_ids

    def _post_if_allowed(self, status: Status, pipeline: Pipeline) -> Pipeline | None:
        try:
            return self._post(status, pipeline)
        except ForgeError as error:
            if error.is_outage or error.status not in (403, 404):
                raise
            return None

    def _post(self, status: Status, pipeline: Pipeline) -> Pipeline:
        """Return the pipeline with its id, which a new one gets only now."""
        body = {
            "state": "canceled" if status.is_dropped else _STATES[status.state],
            "name": status.context,
            "description": status.description[:_MAX_TEXT],
            "target_url": status.url,
            "ref": pipeline.ref,
            **({"pipeline_id": pipeline.id} if pipeline.id else {}),
        }
        try:
            job = self._call(
                "POST", f"{self._project(pipeline.fork)}/statuses/{pipeline.sha}", _Job, json=body
            )
        except ForgeError as error:
            is_so_already = status.state == "pending" and "Cannot transition status" in str(error)
            if not is_so_already:
                raise
            return pipeline
        return replace(pipeline, id=job.pipeline_id or pipeline.id)


def _may_be_the_same(one: Pipeline, other: Pipeline) -> bool:
    return one == other or replace(one, id=None) == other or one == replace(other, id=None)


def _info(request: _MergeRequest) -> PullInfo:
    return PullInfo(
        number=request.iid,
        title=request.title,
        author=request.author.username if request.author else "",
        state="merged" if request.state == "merged" else "closed" if request.state == "closed" else "open",
        sha=request.sha or "",
        branch=request.source_branch,
        target=request.target_branch,
        is_fork=request.source_project_id != request.target_project_id,
        updated_at=request.updated_at,
    )
