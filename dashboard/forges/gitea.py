from collections.abc import Mapping
from typing import Literal

from django.utils.crypto import constant_time_compare

from dashboard.forges.client import PAGE_SIZE, PullInfo, signature
from dashboard.forges.hub_like import HubLike


class Gitea(HubLike):
    """Forgejo too, which also sends Gitea's headers."""

    title = "Gitea or Forgejo"
    token_needs = "the scopes write:repository and write:issue"
    webhook_events = "Push, Pull Request and Pull Request Synchronized"

    @staticmethod
    def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        given = headers.get("X-Gitea-Signature") or headers.get("X-Forgejo-Signature", "")
        return constant_time_compare(given, signature(secret, body))

    @staticmethod
    def is_news(headers: Mapping[str, str]) -> bool:
        event = headers.get("X-Gitea-Event") or headers.get("X-Forgejo-Event")
        return event in ("push", "pull_request", "delete")

    def pulls(self, page: int) -> list[PullInfo]:
        return self._list_pulls(sort="recentupdate", limit=PAGE_SIZE, page=page)

    def has_commit(self, sha: str) -> bool:
        no_diff = {"stat": "false", "files": "false", "verification": "false"}
        return self._exists(f"{self._repository}/git/commits/{sha}", params=no_diff)

    def git_credentials(self) -> tuple[str, str]:
        return "boundwatch", self.connection.token

    def link(self, kind: Literal["commit", "pull", "file"], *parts: str) -> str:
        return self._page_link({"commit": "commit", "pull": "pulls", "file": "src/commit"}[kind], *parts)

    def api_url(self) -> str:
        return f"{self.connection.url}/api/v1"

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"token {self.connection.token}"}
