"""Send a check's reports."""

import os
import re
import time
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import msgspec
import zstandard

from collectors.check import CheckResult
from collectors.checkouts.git import git_text
from collectors.checkouts.scratch import checkout_top, untracked_sources
from collectors.errors import ConfigError
from collectors.upload.message import BuildReport, CiUpload, CommitReports, Receipt

_PAUSES_SECONDS = (0, 1, 3, 10, 30)
_ADDRESS = re.compile(r"(https?://[^/\s@]+)(?:/(?:p|api/v1/projects)/([\w-]+)|/api/v1/uploads)?/?")


class Uploader:
    def __init__(self, folder: Path, url: str, in_place: bool = False) -> None:
        """Whatever would stop the upload is found here, before the build."""
        if not (address := _ADDRESS.fullmatch(url)):
            raise ConfigError("--upload takes the site's address, such as https://boundwatch.example.org.")
        self._site, self._project = address[1], address[2]
        # Taken out, since a build gets this process's environment.
        self._token = os.environ.pop("BOUNDWATCH_TOKEN", "").strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise ConfigError("--upload needs the project's upload token in BOUNDWATCH_TOKEN.")
        if not folder.is_dir() or not (top := checkout_top(folder.resolve())):
            raise ConfigError("--upload needs a git checkout.")
        if changed := git_text(top, "diff", "--name-only", "HEAD", "--"):
            raise ConfigError(
                f"--upload sends a report of the commit, but {changed.splitlines()[0]} differs from it."
            )
        if not git_text(folder, "ls-files"):
            raise ConfigError(f"--upload sends a report of the commit, which has nothing in {folder}.")
        # A copy is made without them. A build in place would see them.
        self.left_out = list(untracked_sources(top))
        if self.left_out and in_place:
            raise ConfigError(
                f"--upload sends a report of the commit, but {self.left_out[0]} is not in it. "
                "Commit or remove it, or have git ignore it if the build makes it."
            )
        self._sha = git_text(top, "rev-parse", "HEAD")

    def upload(self, result: CheckResult) -> Receipt:
        builds = [BuildReport(it.assessment.report, it.log) for it in result.builds]
        message = CiUpload(CommitReports(self._sha, result.config_text, builds))
        bases = [BuildReport(it.base) for it in result.builds if it.base]
        if bases and result.base and result.base != self._sha:
            message.base = CommitReports(result.base, result.base_config_text, bases)
        return self._send(zstandard.compress(msgspec.json.encode(message)))

    def _send(self, body: bytes) -> Receipt:
        """Trying again is safe: the site stores a report once."""
        for pause in _PAUSES_SECONDS:
            time.sleep(pause)
            try:
                response = httpx.post(
                    f"{self._site}/api/v1/uploads",
                    params={"project": self._project} if self._project else {},
                    content=body,
                    headers={"Authorization": f"Bearer {self._token}", "Content-Type": "application/zstd"},
                    timeout=httpx.Timeout(30, read=900, write=900),
                    trust_env=urlsplit(self._site).hostname
                    not in ("127.0.0.1", "localhost"),  # no proxy for loopback
                )
                if response.is_success:
                    return msgspec.json.decode(response.content, type=Receipt)
            except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
                cause = f"{error if isinstance(error, httpx.NetworkError) else type(error).__name__}."
                continue
            cause = _cause(response)
            if response.status_code < 500 and response.status_code != 429:
                break
        raise ConfigError(f"Cannot upload to {self._site}: {cause}")


def _cause(response: httpx.Response) -> str:
    try:
        return str(response.json()["detail"])
    except (ValueError, KeyError, TypeError):
        return f"it answered {response.status_code}."
