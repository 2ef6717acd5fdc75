from collections.abc import Mapping
from datetime import datetime
from typing import Literal
from urllib.parse import quote

import msgspec
from django.utils.crypto import constant_time_compare

from dashboard.forges.client import PAGE_SIZE, Client, Comment, ForgeError, PullInfo, Status

_STATES = {"pending": "pending", "success": "success", "failure": "failed", "error": "failed"}
_MAX_TEXT = 255
_DEVELOPER = 30


class _Author(msgspec.Struct):
    username: str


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


class _Access(msgspec.Struct):
    access_level: int


class _Project(msgspec.Struct):
    id: int
    permissions: dict[str, _Access | None] = {}


class GitLab(Client):
    title = "GitLab"
    token_needs = "the scope api, and a role that may push to the branches"
    webhook_events = "Push events and Merge request events"

    @staticmethod
    def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        return constant_time_compare(headers.get("X-Gitlab-Token", ""), secret)

    @staticmethod
    def is_news(headers: Mapping[str, str]) -> bool:
        return headers.get("X-Gitlab-Event") in ("Push Hook", "Merge Request Hook")

    def check_access(self) -> None:
        levels = [it.access_level for it in self._call("GET", "", _Project).permissions.values() if it]
        if levels and max(levels) < _DEVELOPER:
            raise ForgeError(
                f"The token can read the repository, but not write. It needs {self.token_needs}.", 403
            )
        self.pulls(1)

    def pulls(self, page: int) -> list[PullInfo]:
        order = {
            "state": "all",
            "order_by": "updated_at",
            "sort": "desc",
            "per_page": PAGE_SIZE,
            "page": page,
        }
        return [
            PullInfo(
                number=it.iid,
                title=it.title,
                author=it.author.username if it.author else "",
                state="merged" if it.state == "merged" else "closed" if it.state == "closed" else "open",
                sha=it.sha or "",
                branch=it.source_branch,
                target=it.target_branch,
                is_fork=it.source_project_id != it.target_project_id,
                updated_at=it.updated_at,
            )
            for it in self._call("GET", "/merge_requests", list[_MergeRequest], params=order)
        ]

    def set_status(self, status: Status) -> None:
        body = {
            "state": _STATES[status.state],
            "name": status.context,
            "description": status.description[:_MAX_TEXT],
            "target_url": status.url,
        }
        for ref in (status.ref, *status.other_refs):
            try:
                self._call("POST", f"/statuses/{status.sha}", object, json=body | {"ref": ref})
            except ForgeError as error:
                is_so_already = status.state == "pending" and "Cannot transition status" in str(error)
                if not is_so_already:
                    raise

    def create_comment(self, number: int, body: str) -> int:
        return self._call("POST", f"/merge_requests/{number}/notes", Comment, json={"body": body}).id

    def edit_comment(self, number: int, comment_id: str, body: str) -> None:
        self._call("PUT", f"/merge_requests/{number}/notes/{comment_id}", object, json={"body": body})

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
        return self._call("GET", f"/merge_requests/{number}/notes", list[Comment], params=order)

    def api_url(self) -> str:
        return f"{self.connection.url}/api/v4/projects/{quote(self.connection.repository, safe='')}"

    def _headers(self) -> dict[str, str]:
        return {"PRIVATE-TOKEN": self.connection.token}
