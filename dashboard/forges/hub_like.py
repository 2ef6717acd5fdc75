"""The API that GitHub has, and that Gitea took over."""

from abc import ABC
from datetime import datetime
from typing import Any
from urllib.parse import quote

import msgspec

from dashboard.forges.client import NO_COMMIT, PAGE_SIZE, Client, Comment, ForgeError, PullInfo, Status

_MAX_DESCRIPTION = 140


class _User(msgspec.Struct):
    login: str


class _Permissions(msgspec.Struct):
    push: bool = False


class _Repository(msgspec.Struct):
    id: int
    permissions: _Permissions | None = None


class _Side(msgspec.Struct):
    ref: str
    sha: str
    repo: _Repository | None = None  # None once a fork is deleted


class _Pull(msgspec.Struct):
    number: int
    title: str
    state: str
    head: _Side
    base: _Side
    updated_at: datetime
    user: _User | None = None
    merged_at: datetime | None = None


class HubLike(Client, ABC):
    @property
    def _repository(self) -> str:
        return f"/repos/{quote(self.connection.repository)}"

    def check_access(self) -> None:
        permissions = self._call("GET", self._repository, _Repository).permissions
        # An App's rights are not listed here.
        if permissions and not permissions.push and not self.connection.app_id:
            raise ForgeError(
                f"The token can read the repository, but not write. It needs {self.token_needs}.", 403
            )
        self.pulls(1)
        self._insist_on_right("POST", f"{self._repository}/statuses/{NO_COMMIT}", {"state": "pending"})
        self._insist_on_right("PATCH", f"{self._repository}/issues/comments/0", {"body": "A test"})

    def repository_id(self) -> int:
        return self._call("GET", self._repository, _Repository).id

    def has_commit(self, sha: str) -> bool:
        return self._exists(f"{self._repository}/git/commits/{sha}")

    def set_status(self, status: Status) -> None:
        body = {
            "state": status.state,
            "context": status.context,
            "description": _cut(status.description),
            "target_url": status.url,
        }
        self._call("POST", f"{self._repository}/statuses/{status.sha}", object, json=body)

    def create_comment(self, number: int, body: str) -> int:
        return self._call(
            "POST", f"{self._repository}/issues/{number}/comments", Comment, json={"body": body}
        ).id

    def edit_comment(self, number: int, comment_id: str, body: str) -> None:
        self._call("PATCH", f"{self._repository}/issues/comments/{comment_id}", object, json={"body": body})

    def pull_ref(self, number: int) -> str:
        return f"refs/pull/{number}/head"

    def _comment_page(self, number: int, page: int) -> list[Comment]:
        path = f"{self._repository}/issues/{number}/comments"
        return self._list(path, Comment, {"per_page": PAGE_SIZE, "page": page})

    def _pull(self, number: int) -> PullInfo:
        return _info(self._call("GET", f"{self._repository}/pulls/{number}", _Pull))

    def _list_pulls(self, **parameters: Any) -> list[PullInfo]:
        return list(
            map(_info, self._list(f"{self._repository}/pulls", _Pull, {"state": "all", **parameters}))
        )


def _info(pull: _Pull) -> PullInfo:
    return PullInfo(
        number=pull.number,
        title=pull.title,
        author=pull.user.login if pull.user else "",
        state="open" if pull.state == "open" else "merged" if pull.merged_at else "closed",
        sha=pull.head.sha,
        branch=pull.head.ref,
        target=pull.base.ref,
        is_fork=not (pull.head.repo and pull.base.repo and pull.head.repo.id == pull.base.repo.id),
        updated_at=pull.updated_at,
    )


def _cut(description: str) -> str:
    # GitHub refuses characters of four bytes here.
    text = "".join(it if ord(it) <= 0xFFFF else "?" for it in description)
    return text if len(text) <= _MAX_DESCRIPTION else f"{text[: _MAX_DESCRIPTION - 1]}…"
