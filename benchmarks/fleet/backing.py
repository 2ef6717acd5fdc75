"""PostgreSQL and Redis, which can be crashed and flushed."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psycopg
import redis

_QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def unused_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def until(condition: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Gave up waiting for {what}.")
        time.sleep(0.2)


def postgres_tools() -> Path | None:
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, folder: Path) -> None:
        if not (tools := postgres_tools()):
            raise SystemExit("This needs PostgreSQL's server.")
        self._tools, self._port, self._databases = tools, unused_port(), 0
        self._options: dict[str, Any] = {"cwd": folder, **_QUIET}
        if not os.geteuid():  # it refuses to run as root
            shutil.chown(folder, "nobody")
            self._options["user"] = "nobody"
        command = [str(tools / "initdb"), "--pgdata=.", "--username=site", "--auth=trust", "--encoding=UTF8"]
        subprocess.run([*command, "--no-locale", "--no-sync"], check=True, **self._options)
        self._start()

    def new_database(self) -> str:
        self._databases += 1
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE site{self._databases}")
        return self._url(f"site{self._databases}")

    def crash(self, away_seconds: float) -> None:
        """With no checkpoint, so that it starts again through recovery."""
        self.close()
        time.sleep(away_seconds)
        self._start()

    def close(self) -> None:
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def _url(self, name: str) -> str:
        return f"postgres://site@127.0.0.1:{self._port}/{name}"

    def _start(self) -> None:
        # Only the server is ever crashed, not the machine, so it need not wait for the disk.
        options = ["-D", ".", "-h", "127.0.0.1", "-p", str(self._port), "-k", "", "-F"]
        self.process = subprocess.Popen([str(self._tools / "postgres"), *options], **self._options)
        until(self._answers, "PostgreSQL")

    def _answers(self) -> bool:
        with contextlib.suppress(psycopg.OperationalError), psycopg.connect(self._url("postgres")):
            return True
        return False


class Redis:
    def __init__(self) -> None:
        port = unused_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        self.process = subprocess.Popen(
            ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], **_QUIET
        )
        until(self.flush, "Redis")

    def flush(self) -> bool:
        with contextlib.suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
            return bool(client.flushall())
        return False

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
