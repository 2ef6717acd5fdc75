"""Play 1,000 busy workers against one site, and read its processor time and the overview's time to answer.

python -m benchmarks.big_fleet [SECONDS [WORKERS [DISORDER]]]

Each build takes 10 minutes and has 2,000 kernels. The first builds end as if their commits had been pushed at an
even pace over the last 10 minutes, so reports arrive at the steady rate from the start. With DISORDER, each is moved by
up to that many seconds. The client makes a worker's calls, and compiles nothing.
"""

import asyncio
import contextlib
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import httpx
import msgspec

from benchmarks.fleet.backing import until
from benchmarks.fleet.cluster import Cluster, servers
from benchmarks.fleet.repositories import make_repository
from benchmarks.scale.library import Library
from benchmarks.scale.site import worker_upload
from benchmarks.scaling import processor_seconds
from collectors.checkouts.git import git_text
from collectors.report import Report
from workers.protocol import (
    ATTEMPT_HEADER,
    LOG_TAIL_CHARACTERS,
    NEXT_HEARTBEAT_HEADER,
    PROTOCOL,
    RESPOND_ASYNC,
    Claim,
    ClaimRequest,
    Heartbeat,
    Upload,
    encode_upload,
)
from workers.usage import process_tree

BUILD_SECONDS, KERNELS, PROJECTS = 600, 2000, 10

_SECONDS_BETWEEN_STARTS, _SECONDS_BETWEEN_VISITS = 0.05, 0.5
_NO_ADVICE = encode_upload(Upload(Report(build="default"), "", msgspec.Raw(b"[]")))
_HEARTBEAT = msgspec.json.encode(Heartbeat("[ 42%] Building CUDA object\n" * (LOG_TAIL_CHARACTERS // 28)))


class _Answer(NamedTuple):
    headers: dict[str, str]
    content: bytes


class Fleet:
    def __init__(self, cluster: Cluster, uploads: dict[str, bytes], workers: int, disorder: int) -> None:
        """`uploads` has the oldest commit first. The newest are claimed first."""
        self._first_claimed, self._disorder = list(uploads)[-workers // PROJECTS :], disorder
        self.answers, self.started = Counter[str](), 0
        self._uploads, self._dice = uploads, random.Random(1)
        self._port = httpx.URL(cluster.url).port
        self._headers = [
            ("Host", "127.0.0.1"),
            ("Connection", "close"),
            ("Authorization", f"Bearer {cluster.worker_token}"),
            ("Prefer", RESPOND_ASYNC),
        ]

    async def work(self, number: int, first_ends_after: float) -> None:
        await asyncio.sleep(number * _SECONDS_BETWEEN_STARTS)
        said = msgspec.json.encode(ClaimRequest(f"node{number}", ["default"], PROTOCOL, sandbox="bubblewrap"))
        is_first = True
        while True:
            claim = msgspec.json.decode((await self._call("claim", said)).content, type=Claim)
            await self._call("source", None, claim)
            self.started += is_first
            ends_at = first_ends_after + self._turn(claim) if is_first else time.monotonic() + BUILD_SECONDS
            await self._build(claim, ends_at)
            is_first = False
            await self._call(
                "report", self._uploads[claim.sha] if claim.task == "measure" else _NO_ADVICE, claim
            )

    def _turn(self, claim: Claim) -> float:
        """The seconds that a first build has left. The projects are out of step with each other."""
        rank = self._first_claimed.index(claim.sha) if claim.sha in self._first_claimed else 0
        share = (rank + int(claim.project.removeprefix("project")) / PROJECTS) / len(self._first_claimed)
        return (share * BUILD_SECONDS + self._dice.uniform(0, self._disorder)) % BUILD_SECONDS

    async def _build(self, claim: Claim, ends_at: float) -> None:
        pause = 2.0
        while time.monotonic() + pause < ends_at:
            await asyncio.sleep(pause)
            pause = float((await self._call("heartbeat", _HEARTBEAT, claim)).headers[NEXT_HEARTBEAT_HEADER])
        await asyncio.sleep(ends_at - time.monotonic())

    async def _call(self, verb: str, body: bytes | None, claim: Claim | None = None) -> _Answer:
        """On a bare socket: httpx would take a third of a core from the site."""
        path, own = (f"jobs/{claim.job}/{verb}", [(ATTEMPT_HEADER, claim.attempt)]) if claim else (verb, [])
        headers = (*self._headers, *own, ("Content-Length", len(body or b"")))
        lines = [f"{'GET' if body is None else 'POST'} /api/v1/worker/{path} HTTP/1.0"]
        lines += (f"{name}: {value}" for name, value in headers)
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        with contextlib.closing(writer):
            writer.write("\r\n".join([*lines, "", ""]).encode() + (body or b""))
            head, _, content = (await asyncio.wait_for(reader.read(), 60)).partition(b"\r\n\r\n")
        status, *fields = head.decode().split("\r\n")
        if not status.partition(" ")[2].startswith("2"):
            raise SystemExit(f"{path}: {status} {content!r}")
        self.answers[verb] += 1
        return _Answer(dict(field.split(": ", 1) for field in fields), content)


def _cores(cluster: Cluster) -> dict[str, float]:
    """Processor seconds so far, by part."""
    site = process_tree(cluster.site.pid)
    parts = {"web": site[1].pid, "background": site[2].pid, "PostgreSQL": cluster.postgres.process.pid}
    parts["Redis"] = cluster.redis.process.pid
    return {
        name: sum(sum(processor_seconds(one.pid)) for one in process_tree(pid)) for name, pid in parts.items()
    }


async def _visit_overviews(cluster: Cluster, seconds: float) -> list[float]:
    times, deadline = list[float](), time.monotonic() + seconds
    async with httpx.AsyncClient(base_url=cluster.url, trust_env=False, timeout=60) as visitor:
        while time.monotonic() < deadline:
            started = time.perf_counter()
            (await visitor.get(f"/p/project{len(times) % PROJECTS}/")).raise_for_status()
            times.append(time.perf_counter() - started)
            await asyncio.sleep(_SECONDS_BETWEEN_VISITS)
    return times


@contextlib.contextmanager
def _load_printed(cluster: Cluster, fleet: Fleet, title: str) -> Iterator[None]:
    before, calls, started = _cores(cluster), fleet.answers.copy(), time.monotonic()
    yield
    elapsed = time.monotonic() - started
    cores = {name: (used - before[name]) / elapsed for name, used in _cores(cluster).items()}
    waiting = cluster.rows("SELECT count(*) FROM dashboard_storedreport")[0][0]
    print(f"{title}, for {elapsed:.0f} s: {dict(fleet.answers - calls)}; {waiting} reports wait")
    print(f"Cores: {sum(cores.values()):.2f} in all; {', '.join(f'{n} {c:.2f}' for n, c in cores.items())}")


async def _measure(cluster: Cluster, fleet: Fleet, workers: int, seconds: float) -> list[float]:
    all_started_at = time.monotonic() + workers * _SECONDS_BETWEEN_STARTS
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(fleet.work(number, all_started_at)) for number in range(workers)]
        while fleet.started < workers:
            await asyncio.sleep(1)
        await asyncio.sleep(20)  # until every heartbeat has its final pace
        with _load_printed(cluster, fleet, f"{workers:,} workers and a visitor"):
            times = await _visit_overviews(cluster, seconds)
        with _load_printed(cluster, fleet, "The workers alone"):
            await asyncio.sleep(seconds)
        print(f"Leases lost: {cluster.rows('SELECT sum(faults) FROM dashboard_job')[0][0]}", flush=True)
        for task in tasks:
            task.cancel()
    return times


def _plan(cluster: Cluster, commits: int) -> dict[str, bytes]:
    """Track the projects, and return each commit's upload."""
    library, uploads = Library(KERNELS, 1, 0.01), {}
    files = [
        {"boundwatch.toml": library.config.encode(), "version": b"%d" % number} for number in range(commits)
    ]
    repository = make_repository(cluster.folder / "origin", files)
    for sha in git_text(repository, "rev-list", "--reverse", "main").split():
        uploads[sha] = worker_upload(library.report())
        library.advance()
    for number in range(PROJECTS):
        cluster.track(repository, f"--name=project{number}", f"--last={commits}")
    return uploads


def main(seconds: int = 300, workers: int = 1000, disorder: int = 0) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        servers() as backing,
        contextlib.closing(Cluster(Path(folder, "cluster"), *backing)) as cluster,
    ):
        uploads = _plan(cluster, int(workers * (1.3 + 2 * seconds / BUILD_SECONDS) / PROJECTS))
        cluster.start_site()
        cluster.wait_until_ready()
        busy = asyncio.run(_measure(cluster, Fleet(cluster, uploads, workers, disorder), workers, seconds))
        until(lambda: not cluster.rows("SELECT 1 FROM dashboard_storedreport"), "the last reports")
        asyncio.run(_visit_overviews(cluster, PROJECTS * _SECONDS_BETWEEN_VISITS))
        idle = asyncio.run(_visit_overviews(cluster, 30))
    slow, usual = (1000 * statistics.quantiles(times, n=20)[-1] for times in (busy, idle))
    print(
        f"The overview's 95th percentile: {slow:.0f} ms, and {usual:.0f} ms when idle; {slow / usual:.1f} times"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:4]))
