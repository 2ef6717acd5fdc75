"""What every forge's client does, and the HTTP that they share."""

import hashlib
import hmac
import json
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, ClassVar, Literal, TypeVar
from urllib.parse import quote, urlsplit

import httpx
import msgspec

from dashboard.outbox.sending import TIMEOUT_SECONDS, DeliveryError, asked_pause

logger = logging.getLogger(__name__)

NO_COMMIT = "0" * 40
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
    ref: str  # that holds the commit
    other_refs: list[str] = []  # where pull requests share the commit
    pulls: list[int] = []  # the numbers of those that it is about
    is_dropped: bool = False  # an error only in that no result will come


class Pipeline(msgspec.Struct, frozen=True):
    """Where a status goes, at a forge that keeps them by pipeline and not by commit."""

    sha: str
    ref: str
    id: int | None = None  # None: the newest of that commit and ref, or a new one
    fork: int | None = None  # the id of its project, if that is not ours


class Shown(msgspec.Struct):
    """What became of a status at such a forge."""

    pipelines: list[Pipeline] = []
    is_pending: bool = False
    warning: str = ""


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
        """Whether any other call may fare the same. `Client.is_down` finds out."""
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
    def repository_id(self) -> int: ...

    @abstractmethod
    def has_commit(self, sha: str) -> bool: ...

    @abstractmethod
    def _pull(self, number: int) -> PullInfo: ...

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

    def show_status(self, status: Status, earlier: Shown) -> Shown:
        """Set a status that may have been set before."""
        self.set_status(status)
        return Shown()

    def has_moved(self, status: Status, shown: Shown) -> bool:
        """Whether a pull request now looks for its status in a pipeline that lacks it."""
        return False

    def pull(self, number: int) -> PullInfo | None:
        """Return None if it was deleted."""
        try:
            return self._pull(number)
        except ForgeError as error:
            if error.status not in (404, 410):
                raise
        self.repository_id()  # a repository that the token cannot see gives 404 too
        return None

    def is_down(self, error: ForgeError) -> bool:
        """Tell an outage from a fault of one item: Gitea answers 500 for a deleted pull request's comments."""
        if not error.is_outage or error.wait_seconds or error.status == 401:
            return error.is_outage
        try:
            self.repository_id()
        except ForgeError:
            return True
        return False

    def comments(self, number: int) -> Iterator[Comment]:
        """Oldest first."""
        seen: set[int] = set()
        for page in range(1, _MAX_COMMENT_PAGES + 1):
            # Gitea gives them all, whichever page is asked for.
            if not (found := [it for it in self._comment_page(number, page) if it.id not in seen]):
                return
            yield from found
            seen.update(it.id for it in found)

    def _root(self) -> str:
        """Return what the path of each call is added to."""
        return self.api_url()

    def _page_link(self, *parts: str) -> str:
        return "/".join([self.connection.url, *map(quote, (self.connection.repository, *parts))])

    def _exists(self, path: str, **options: Any) -> bool:
        try:
            self._call("GET", path, object, **options)
        except ForgeError as error:
            if error.status != 404:
                raise
            return False
        return True

    def _insist_on_right(self, method: str, path: str, body: dict[str, str]) -> None:
        """Write to something that does not exist: a forge checks the token before it looks for that."""
        try:
            self._call(method, path, object, json=body)
        except ForgeError as error:
            if error.status in (0, 401, 403, 429):
                raise

    def _list(self, path: str, kind: type[_T], parameters: Mapping[str, object]) -> list[_T]:
        """An item that cannot be read is left out. Gitea lists null for one that it cannot load."""
        items = []
        for raw in self._call("GET", path, list[msgspec.Raw], params=parameters):
            try:
                items.append(msgspec.json.decode(raw, type=kind))
            except (msgspec.MsgspecError, UnicodeDecodeError) as error:
                logger.warning("%s listed an item that is left out: %s.", self._root() + path, error)
        return items

    def _call(
        self, method: str, path: str, kind: type[_T], headers: dict[str, str] | None = None, **options: Any
    ) -> _T:
        url = self._root() + path
        is_remote = urlsplit(url).hostname not in ("127.0.0.1", "localhost")
        try:
            with httpx.stream(
                method,
                url,
                headers={"User-Agent": "Boundwatch", **(headers or self._headers())},
                timeout=TIMEOUT_SECONDS,
                trust_env=is_remote,  # no proxy for loopback
                verify=_certificates(trust_env=is_remote),
                **options,
            ) as response:
                content = _read_in_time(response)
        except httpx.TimeoutException:
            raise ForgeError(f"{self.connection.url} did not answer in {TIMEOUT_SECONDS} s.") from None
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # A protocol error would quote the header, which holds the token.
            cause = error if isinstance(error, httpx.NetworkError) else type(error).__name__
            raise ForgeError(f"Cannot reach {self.connection.url}: {cause}.") from None
        if not response.is_success:
            raise self._refusal(response, content)
        try:
            return msgspec.json.decode(content, type=kind)
        except (msgspec.MsgspecError, UnicodeDecodeError):
            raise ForgeError(f"{self.connection.url} does not answer as {self.title} does.") from None

    def _refusal(self, response: httpx.Response, content: bytes) -> ForgeError:
        status = response.status_code
        try:
            answer = json.loads(content)
            said = f": {reason}" if (reason := answer.get("message") or answer.get("error")) else ""
        except (ValueError, AttributeError):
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


_certificates = cache(httpx.create_ssl_context)  # reading them takes longer than most calls


def _read_in_time(response: httpx.Response) -> bytes:
    """httpx times each read alone, so an answer that trickles would never end."""
    chunks, deadline = [], time.monotonic() + TIMEOUT_SECONDS
    for chunk in response.iter_bytes():
        if time.monotonic() > deadline:
            raise httpx.ReadTimeout("The answer is too slow.")
        chunks.append(chunk)
    return b"".join(chunks)


def signature(secret: str, body: bytes) -> str:
    return hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
