"""What every forge's client does, and the HTTP that they share."""

import hashlib
import hmac
import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Literal, TypeVar
from urllib.parse import quote, urlsplit

import httpx
import msgspec

from dashboard.outbox.sending import TIMEOUT_SECONDS, DeliveryError, asked_pause

PAGE_SIZE = 50  # the most that Gitea gives

_T = TypeVar("_T")
_RATE_LIMIT_SECONDS = 60  # where the forge does not say
_MAX_COMMENT_PAGES = 100

State = Literal["pending", "success", "failure", "error"]


@dataclass(frozen=True)
class Connection:
    url: str
    repository: str
    token: str = field(default="", repr=False)
    app_id: str = ""
    app_key: str = field(default="", repr=False)


class PullInfo(msgspec.Struct, kw_only=True):
    number: int
    title: str
    author: str
    state: Literal["open", "closed", "merged"]
    sha: str
    branch: str
    target: str
    is_fork: bool
    updated_at: datetime


class Status(msgspec.Struct, kw_only=True):
    sha: str
    context: str
    state: State
    description: str
    url: str
    ref: str  # that holds the commit, by which GitLab finds its pipeline
    other_refs: list[str] = []  # where pull requests share the commit


class Comment(msgspec.Struct):
    id: int
    body: str | None = None


class ForgeError(DeliveryError):
    def __init__(self, message: str, status: int = 0, wait_seconds: float = 0) -> None:
        # A refused token can be mended. A request that the forge cannot make sense of stays so.
        super().__init__(message, is_permanent=status in (400, 410, 422), wait_seconds=wait_seconds)
        self.status = status

    @property
    def is_outage(self) -> bool:
        """Whether any other call would fare the same."""
        return bool(self.wait_seconds) or self.status in (0, 401) or self.status >= 500


class Client(ABC):
    title: ClassVar[str]
    token_needs: ClassVar[str]
    webhook_events: ClassVar[str]
    queue_prefix: ClassVar[str | None] = None  # of the branches of its merge queue

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    @staticmethod
    @abstractmethod
    def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool: ...

    @staticmethod
    @abstractmethod
    def is_news(headers: Mapping[str, str]) -> bool:
        """Whether a webhook may mean new commits. Our own comments and statuses come back as webhooks too."""

    @abstractmethod
    def check_access(self) -> None:
        """Raise a ForgeError unless the repository can be read and written to."""

    @abstractmethod
    def pulls(self, page: int) -> list[PullInfo]:
        """Open or not, the last updated first. Pages start at 1."""

    @abstractmethod
    def set_status(self, status: Status) -> None: ...

    @abstractmethod
    def create_comment(self, number: int, body: str) -> int: ...

    @abstractmethod
    def edit_comment(self, number: int, comment_id: str, body: str) -> None: ...

    @abstractmethod
    def pull_ref(self, number: int) -> str: ...

    @abstractmethod
    def git_credentials(self) -> tuple[str, str]: ...

    @abstractmethod
    def link(self, kind: Literal["commit", "pull", "file"], *parts: str) -> str: ...

    @abstractmethod
    def _comment_page(self, number: int, page: int) -> list[Comment]: ...

    @abstractmethod
    def api_url(self) -> str: ...

    @abstractmethod
    def _headers(self) -> dict[str, str]: ...

    def comments(self, number: int) -> Iterator[Comment]:
        """Oldest first."""
        seen: set[int] = set()
        for page in itertools.islice(itertools.count(1), _MAX_COMMENT_PAGES):
            # Gitea gives them all, whichever page is asked for.
            found = [it for it in self._comment_page(number, page) if it.id not in seen]
            yield from found
            if len(found) < PAGE_SIZE:
                return
            seen.update(it.id for it in found)

    def _page_link(self, *parts: str) -> str:
        return "/".join([self.connection.url, *map(quote, (self.connection.repository, *parts))])

    def _call(
        self, method: str, path: str, kind: type[_T], headers: dict[str, str] | None = None, **options: Any
    ) -> _T:
        url = self.api_url() + path
        try:
            response = httpx.request(
                method,
                url,
                headers={"User-Agent": "Boundwatch", **(headers or self._headers())},
                timeout=TIMEOUT_SECONDS,
                trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost"),  # no proxy for loopback
                **options,
            )
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # A protocol error would quote the header, which holds the token.
            cause = error if isinstance(error, httpx.NetworkError) else type(error).__name__
            raise ForgeError(f"Cannot reach {self.connection.url}: {cause}.") from None
        if not response.is_success:
            raise self._refusal(response)
        try:
            return msgspec.json.decode(response.content, type=kind)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            raise ForgeError(f"{self.connection.url} does not answer as {self.title} does.") from None

    def _refusal(self, response: httpx.Response) -> ForgeError:
        status = response.status_code
        try:
            said = f": {response.json()['message']}"
        except (ValueError, KeyError, TypeError):
            said = ""
        if self.connection.token:
            said = said.replace(self.connection.token, "(the token)")
        wait = asked_pause(response.headers)
        if status == 429 or (status == 403 and "rate limit" in said.lower()):
            wait = wait or _RATE_LIMIT_SECONDS
        hint = {
            301: " The repository has moved; give its new name.",
            401: " The token is wrong, or has expired.",
            403: "" if wait else f" The token needs {self.token_needs}.",
            404: f" Check the repository's name. The token needs {self.token_needs}.",
        }.get(status, "")
        return ForgeError(f"{self.title} answered {status}{said[:200].rstrip('.')}.{hint}", status, wait)


def signature(secret: str, body: bytes) -> str:
    return hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
