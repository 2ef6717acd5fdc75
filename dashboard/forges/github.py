import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal
from urllib.parse import urlsplit

import jwt
import msgspec
from django.utils.crypto import constant_time_compare

from dashboard.forges.client import PAGE_SIZE, Connection, ForgeError, PullInfo, signature
from dashboard.forges.hub_like import HubLike

_TOKEN_SECONDS = 1800  # an installation's token lasts an hour


class _Installation(msgspec.Struct):
    id: int


class _Token(msgspec.Struct):
    token: str


class GitHub(HubLike):
    title = "GitHub"
    token_needs = "read access to contents, and write access to commit statuses and pull requests"
    webhook_events = "Pushes, Pull requests and Merge groups"
    queue_prefix = "gh-readonly-queue/"

    @staticmethod
    def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
        return constant_time_compare(
            headers.get("X-Hub-Signature-256", ""), f"sha256={signature(secret, body)}"
        )

    @staticmethod
    def is_news(headers: Mapping[str, str]) -> bool:
        return headers.get("X-GitHub-Event") in ("push", "pull_request", "merge_group", "delete")

    def pulls(self, page: int) -> list[PullInfo]:
        return self._list_pulls(sort="updated", direction="desc", per_page=PAGE_SIZE, page=page)

    def git_credentials(self) -> tuple[str, str]:
        return "x-access-token", self._token()

    def link(self, kind: Literal["commit", "pull", "file"], *parts: str) -> str:
        return self._page_link("blob" if kind == "file" else kind, *parts)

    def new_installation_token(self) -> str:
        now = int(time.time())
        claims = {"iat": now - 60, "exp": now + 540, "iss": self.connection.app_id}  # clocks drift
        try:
            headers = _bearing(jwt.encode(claims, self.connection.app_key, "RS256"))
        except (jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise ForgeError("The App's private key is not an RSA key in PEM form.", 401) from None
        installation = self._call("GET", f"{self._repository}/installation", _Installation, headers)
        only_ours = {"repositories": [self.connection.repository.partition("/")[2]]}
        path = f"/app/installations/{installation.id}/access_tokens"
        return self._call("POST", path, _Token, headers, json=only_ours).token

    def api_url(self) -> str:
        host = urlsplit(self.connection.url).netloc
        if host == "github.com" or host.endswith(".ghe.com"):
            return f"https://api.{host}"
        return f"{self.connection.url}/api/v3"  # Enterprise Server

    def _headers(self) -> dict[str, str]:
        return _bearing(self._token())

    def _token(self) -> str:
        if not self.connection.app_id:
            return self.connection.token
        return _installation_token(self.connection, int(time.time() // _TOKEN_SECONDS))


@lru_cache(maxsize=256)
def _installation_token(connection: Connection, period: int) -> str:
    return GitHub(connection).new_installation_token()


def _bearing(token: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
