"""`boundwatch serve` and its workers, each a process of its own, as an operator starts them."""

import contextlib
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import psycopg

from benchmarks.fleet.backing import Postgres, Redis, until, unused_port
from workers.usage import process_tree

_BOUNDWATCH = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]


@contextlib.contextmanager
def servers() -> Iterator[tuple[Postgres, Redis]]:
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as folder,
        contextlib.closing(Postgres(Path(folder))) as postgres,
        contextlib.closing(Redis()) as redis,
    ):
        yield postgres, redis


def kill_tree(pid: int) -> None:
    for process in process_tree(pid):
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGKILL)


class Cluster:
    def __init__(
        self, folder: Path, postgres: Postgres, redis: Redis, lease_seconds: float = 60, **settings: str
    ) -> None:
        folder.mkdir()
        redis.flush()
        self.folder, self.postgres, self.redis = folder, postgres, redis
        self.lease_seconds = lease_seconds
        self.workers: dict[str, subprocess.Popen[bytes]] = {}
        self._port, self._database = unused_port(), postgres.new_database()
        self._started: list[subprocess.Popen[bytes]] = []
        self.url, self.worker_token = f"http://127.0.0.1:{self._port}", secrets.token_hex(32)
        self._http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self._shared = {
            name: value for name, value in os.environ.items() if not name.startswith("BOUNDWATCH_")
        }
        self._shared |= {
            "BOUNDWATCH_BROKER_URL": redis.url,
            "BOUNDWATCH_WORKER_TOKEN": self.worker_token,
            "BOUNDWATCH_LOG_FORMAT": "json",
        }
        self._site_env = self._shared | {
            "BOUNDWATCH_HOME": str(folder / "site"),
            "BOUNDWATCH_DATABASE_URL": self._database,
            "BOUNDWATCH_LEASE_SECONDS": str(lease_seconds),
            "BOUNDWATCH_URL": self.url,
            **settings,
        }

    def start_site(self) -> None:
        self.site = self._start("site", ["serve", "--no-worker", f"--port={self._port}"], self._site_env)

    def jobs_not_ended_once(self) -> int:
        """Those that measured a commit and have no run, or that the log says ended twice."""
        lines = (json.loads(line) for line in self.log("site").splitlines() if line.startswith("{"))
        endings = Counter(line["job"] for line in lines if line["message"].endswith(": done"))
        with_no_run = self.rows(
            "SELECT 1 FROM dashboard_job j LEFT JOIN dashboard_run r ON r.job_id = j.id "
            "WHERE j.task = 'measure' AND j.state = 'done' AND r.id IS NULL"
        )
        return sum(count > 1 for count in endings.values()) + len(with_no_run)

    def start_worker(self, name: str) -> None:
        env = self._shared | {"BOUNDWATCH_HOME": str(self.folder / name)}
        self.workers[name] = self._start(
            name, ["worker", f"--url={self.url}", f"--name={name}", "--gpu=none"], env
        )

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            self.insist_on_life()
            with contextlib.suppress(httpx.HTTPError):
                is_up = self._http.get("/readyz").is_success
                return is_up and len(self.rows("SELECT name FROM dashboard_worker")) >= len(self.workers)
            return False

        until(is_ready, "the site and its workers")

    def site_processes(self) -> dict[str, "subprocess.Popen[bytes]"]:
        return {"site": self.site}

    def insist_on_life(self) -> None:
        for name, process in (self.site_processes() | self.workers).items():
            if process.poll() is not None:
                raise RuntimeError(
                    f"{name} ended by itself:\n{self.log(name if name in self.workers else 'site')[-3000:]}"
                )

    def track(self, repository: Path | str, *options: str) -> None:
        self.command("track", str(repository), "--public", *options)

    def command(self, *arguments: str) -> str:
        """Run one of the site's, and return what it prints."""
        return subprocess.check_output([*_BOUNDWATCH, *arguments], env=self._site_env, text=True)

    def items(self, slug: str, what: str) -> list[dict[str, Any]]:
        return list(self._http.get(f"/api/v1/projects/{slug}/{what}").raise_for_status().json()["items"])

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        with psycopg.connect(self._database) as connection:
            return connection.execute(query).fetchall()

    def jobs(self, *states: str) -> int:
        counts = self.rows("SELECT state, count(*) FROM dashboard_job GROUP BY state")
        return sum(count for state, count in counts if state in states)

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def close(self) -> None:
        self._http.close()
        for process in self._started:
            if process.poll() is None:
                kill_tree(process.pid)
            process.wait()

    def _start(self, name: str, arguments: list[str], env: dict[str, str]) -> "subprocess.Popen[bytes]":
        with (self.folder / f"{name}.log").open("ab") as log:
            self._started.append(
                subprocess.Popen([*_BOUNDWATCH, *arguments], env=env, stdout=log, stderr=log)
            )
        return self._started[-1]
