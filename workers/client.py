"""A worker's calls to the dashboard."""

import contextlib
import math
import time
from collections.abc import Callable
from typing import IO
from urllib.parse import urlsplit

import httpx
import msgspec

from collectors.errors import BoundwatchError, ConfigError, GitError
from collectors.wording import printable
from workers.protocol import (
    ATTEMPT_HEADER,
    NEXT_HEARTBEAT_HEADER,
    RESPOND_ASYNC,
    Claim,
    ClaimRequest,
    Heartbeat,
    Upload,
    encode_upload,
)
from workers.waiting import Stopped, pause

# A job in hand is worth waiting out a restart of the site.
_PAUSES_SECONDS = (0.5, 1, 2, 4, *(8,) * 36)
_SHORT = httpx.Timeout(15)  # well inside a lease, so that a lost heartbeat can be repeated
_LONG = httpx.Timeout(30, read=3600)  # the dashboard may first have to fetch a submodule


class SiteUnavailable(BoundwatchError):
    pass


class JobLost(BoundwatchError):
    """The lease ran out, or the job was cancelled."""


class WorkerRefused(BoundwatchError):
    """The dashboard will not have this worker: its token or its version is wrong."""


_REFUSALS = {400: ConfigError, 409: JobLost, 413: ConfigError, 422: GitError, 426: WorkerRefused}


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.heartbeat_seconds: float | None = None  # as the site last asked
        self.heard_at = -math.inf  # when the site last took a heartbeat for a hello
        self._http = httpx.Client(
            base_url=f"{url}/api/v1/worker/",
            headers={"Authorization": f"Bearer {token}", "Prefer": RESPOND_ASYNC},
            limits=httpx.Limits(max_keepalive_connections=0),
            trust_env=urlsplit(url).hostname not in ("127.0.0.1", "localhost"),  # no proxy for loopback
            verify=httpx.create_ssl_context(),  # which obeys SSL_CERT_FILE, for loopback too
        )

    def hello(self, request: ClaimRequest) -> None:
        self._post("hello", None, msgspec.json.encode(request))

    def claim(self, request: ClaimRequest) -> Claim | None:
        response = self._post("claim", None, msgspec.json.encode(request))
        try:
            return msgspec.json.decode(response.content, type=Claim) if response.content else None
        except (msgspec.MsgspecError, UnicodeDecodeError) as error:
            raise self._unavailable(f"its answer is no claim ({error})") from None

    def heartbeat(self, claim: Claim, heartbeat: Heartbeat | None = None) -> None:
        answer = self._post(
            f"jobs/{claim.job}/heartbeat", claim, msgspec.json.encode(heartbeat or Heartbeat())
        )
        with contextlib.suppress(KeyError, ValueError):  # a site of an earlier release does not say
            self.heartbeat_seconds = max(float(answer.headers[NEXT_HEARTBEAT_HEADER]), 0.1)
            self.heard_at = time.monotonic()

    def release(self, claim: Claim, fault: str | None) -> None:
        """Give the job back: through a fault of this node, or with none because it is shutting down."""
        self._post(f"jobs/{claim.job}/release", claim, (fault or "").encode(errors="replace"))

    def download_source(
        self, claim: Claim, file: IO[bytes], should_stop: Callable[[], bool] = lambda: False
    ) -> None:
        def download() -> None:
            file.seek(0)
            file.truncate()
            path, headers = f"jobs/{claim.job}/source", {ATTEMPT_HEADER: claim.attempt}
            try:
                with self._http.stream("GET", path, headers=headers, timeout=_LONG) as response:
                    if not response.is_success:
                        response.read()
                        self._raise_for(response)
                    for chunk in response.iter_bytes():
                        if should_stop():
                            raise Stopped
                        file.write(chunk)
            except httpx.HTTPError as error:
                raise self._unavailable(error) from None

        _persist(download, should_stop)

    def upload(self, claim: Claim, upload: Upload, should_stop: Callable[[], bool]) -> None:
        body = encode_upload(upload)
        _persist(lambda: self._post(f"jobs/{claim.job}/report", claim, body, _LONG), should_stop)

    def _post(
        self, path: str, claim: Claim | None, body: bytes, timeout: httpx.Timeout = _SHORT
    ) -> httpx.Response:
        headers = {ATTEMPT_HEADER: claim.attempt} if claim else {}
        try:
            response = self._http.post(path, content=body, headers=headers, timeout=timeout)
        except httpx.HTTPError as error:
            raise self._unavailable(error) from None
        self._raise_for(response)
        return response

    def _raise_for(self, response: httpx.Response) -> None:
        if response.is_success:
            return
        if response.status_code == 401:
            raise WorkerRefused(
                f"The dashboard at {self.url} refuses this worker's token: it is wrong, expired or revoked. "
                "`boundwatch token create --scope worker --name NODE` makes one there."
            )
        is_ours = response.headers.get("Content-Type", "").startswith("text/plain")
        if is_ours and response.status_code in _REFUSALS:
            raise _REFUSALS[response.status_code](printable(response.text.strip()[:2000]))
        if response.is_redirect:
            raise self._unavailable(f"it redirects to {printable(response.headers.get('Location', ''))}")
        reason = f". {printable(response.text.strip()[:500])}" if is_ours and response.text else ""
        raise self._unavailable(f"HTTP {response.status_code}{reason}")

    def _unavailable(self, cause: object) -> SiteUnavailable:
        return SiteUnavailable(f"Cannot use the dashboard at {self.url}: {str(cause).rstrip('.')}.")


def _persist(call: Callable[[], object], should_stop: Callable[[], bool]) -> None:
    for seconds in _PAUSES_SECONDS:
        try:
            call()
            return
        except SiteUnavailable:
            pause(seconds, should_stop)
            if should_stop():
                raise Stopped from None
    call()
