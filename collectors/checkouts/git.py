"""Run git."""

import base64
import contextlib
import os
import re
import signal
import subprocess
import time
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

from collectors.checkouts.silence import Silence, silence_seconds
from collectors.errors import GitError

_TIMEOUT_SECONDS = 3600
_REMOTE_VERBS = ("fetch", "ls-remote")
# Set inside hooks, these would point git at another repository.
REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
)
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")


class RemoteSilent(GitError):
    """The remote took the connection, and then stopped answering."""


class Login:
    """A user and a password for one host. It is no tuple, so that printing it shows neither."""

    def __init__(self, url: str, user: str, password: str) -> None:
        parts = urlsplit(without_credentials(url))
        self._origin = f"{parts.scheme}://{parts.netloc}/"
        self._basic = base64.b64encode(f"{user}:{password}".encode()).decode()

    def settings(self, env: dict[str, str]) -> dict[str, str]:
        """For git's environment, which other users cannot read as they can its command line."""
        count = int(env.get("GIT_CONFIG_COUNT") or 0)
        return {
            "GIT_CONFIG_COUNT": str(count + 1),
            f"GIT_CONFIG_KEY_{count}": f"http.{self._origin}.extraHeader",
            f"GIT_CONFIG_VALUE_{count}": f"Authorization: Basic {self._basic}",
        }


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes | IO[bytes] = b"",
    stdout: IO[bytes] | None = None,
    allow_local: bool = True,
    login: Login | None = None,
) -> bytes:
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    env |= {
        "GIT_ALLOW_PROTOCOL": "git:http:https:ssh" + (":file" if allow_local else ""),
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_HTTP_LOW_SPEED_LIMIT": "1",
        "GIT_HTTP_LOW_SPEED_TIME": "120",
        "LC_ALL": "C",
    }
    env |= login.settings(env) if login else {}
    try:
        process = subprocess.Popen(
            ["git", "-C", str(folder), "-c", f"core.hooksPath={os.devnull}", *arguments],
            stdin=subprocess.PIPE if isinstance(stdin, bytes) else stdin,
            stdout=stdout or subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=env,
            start_new_session=True,  # with no terminal, ssh cannot stop to ask a question
        )
    except FileNotFoundError:
        raise GitError("git is not installed.") from None
    with process:
        try:
            if arguments[0] in _REMOTE_VERBS:
                output, errors = _await_remote(process)
            else:
                given = stdin if isinstance(stdin, bytes) else None
                output, errors = process.communicate(given, _TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            raise GitError(f"git {arguments[0]} did not finish in {_TIMEOUT_SECONDS} s.") from None
        finally:
            _end(process)
    if process.returncode:
        lines = [line for line in errors.decode(errors="replace").splitlines() if line.strip()]
        cause = next((line for line in lines if line.startswith(("fatal:", "error:", "ssh:"))), "")
        cause = cause or (lines[0] if lines else f"git {arguments[0]} failed")
        raise GitError(without_credentials(cause.removeprefix("fatal: ").removeprefix("error: ").strip(" :")))
    return output or b""


def _await_remote(process: "subprocess.Popen[bytes]") -> tuple[bytes, bytes]:
    silence, limit = Silence(process.pid), silence_seconds()
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while True:
        try:
            return process.communicate(timeout=1)
        except subprocess.TimeoutExpired:
            if time.monotonic() > deadline:
                raise
        if silence.seconds() >= limit:
            raise RemoteSilent(f"it sent nothing for {limit} s")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """With ssh and its other helpers. It is asked first, so that it removes its lock files."""
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, signal_number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(5)


def git_text(folder: Path, *arguments: str) -> str:
    return git(folder, *arguments).decode(errors="replace").strip()


def find_commit(folder: Path, ref: str) -> str | None:
    try:
        return git_text(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
    except GitError:
        return None


def read_file(folder: Path, sha: str, path: str) -> bytes | None:
    """A file of a commit, through any links inside it."""
    answer = git(folder, "cat-file", "--batch", "--follow-symlinks", stdin=os.fsencode(f"{sha}:{path}\n"))
    header, _, body = answer.partition(b"\n")
    return body[:-1] if header.split()[1:2] == [b"blob"] else None


def merge_base(folder: Path, one: str, other: str) -> str | None:
    try:
        return git_text(folder, "merge-base", "--end-of-options", one, other)
    except GitError:
        return None


def without_credentials(text: str) -> str:
    return _CREDENTIALS.sub("", text)


def split_credentials(url: str) -> tuple[str, str]:
    """An HTTP URL without its "user:password", and that."""
    if not (match := re.match(r"(?i)(https?://)([^/\s]*)@", url)):
        return url, ""
    user, _, password = match[2].partition(":")
    return match[1] + url[match.end() :], f"{unquote(user)}:{unquote(password)}"
