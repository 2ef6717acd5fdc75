"""Count the jobs that 1 and 16 workers finish when builds only sleep, and the site's processor time meanwhile.

python -m benchmarks.scaling [SLEEP_SECONDS]
"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.fleet.backing import until
from benchmarks.fleet.cluster import Cluster, servers
from benchmarks.fleet.repositories import compile_cubins, make_repository, sleeping_history
from workers.protocol import PRESENCE_SECONDS
from workers.usage import process_tree

WORKERS, ROUNDS = 16, 3

_TICK_SECONDS = 1 / os.sysconf("SC_CLK_TCK")


class Use(NamedTuple):
    """Seconds of the clock, and of the processor."""

    wall: float
    web: float  # the web server's one process
    rest: float  # the git that it runs, the background work and PostgreSQL

    def since(self, earlier: "Use") -> "Use":
        return Use(*(now - then for now, then in zip(self, earlier, strict=True)))

    def beyond(self, other: "Use") -> "Use":
        """What is left when as long a stretch of `other` is taken away."""
        share = self.wall / other.wall
        return Use(self.wall, self.web - share * other.web, self.rest - share * other.rest)

    def each(self, count: float) -> str:
        return f"{1000 * self.web / count:.2f} ms in the web server and {1000 * self.rest / count:.2f} ms elsewhere"


def processor_seconds(pid: int) -> tuple[float, float]:
    """Its own, and those of its children that have ended."""
    with contextlib.suppress(OSError):
        ticks = list(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        return sum(ticks[:2]) * _TICK_SECONDS, sum(ticks[2:]) * _TICK_SECONDS
    return 0, 0


def _use(cluster: Cluster) -> Use:
    site = process_tree(cluster.site.pid)
    every = sum(sum(processor_seconds(it.pid)) for it in site + process_tree(cluster.postgres.process.pid))
    web = processor_seconds(process_tree(site[1].pid)[1].pid)[0]  # under `serve` and gunicorn's arbiter
    return Use(time.monotonic(), web, every - web)


def _use_over(cluster: Cluster, seconds: float) -> Use:
    before = _use(cluster)
    time.sleep(seconds)
    return _use(cluster).since(before)


def _work(cluster: Cluster, name: str, sleep_seconds: float) -> tuple[Use, Use]:
    """From the queueing of the jobs to the end of the last; and a stretch in which every worker's build sleeps."""
    jobs = ROUNDS * len(cluster.workers)
    cubin, *_ = compile_cubins().values()
    repository = make_repository(cluster.folder / name, sleeping_history(jobs, sleep_seconds, cubin))
    cluster.track(repository, f"--last={jobs}", "--poll=0")
    before = _use(cluster)
    time.sleep(sleep_seconds / 3)
    asleep = _use_over(cluster, sleep_seconds * 0.6)
    # Asking costs the database time, so not before the jobs can have ended.
    time.sleep(before.wall + ROUNDS * sleep_seconds - time.monotonic())
    until(lambda: not cluster.jobs("queued", "running"), "the jobs", 10 * sleep_seconds)
    whole = _use(cluster).since(before)
    rate = 60 * jobs / whole.wall
    load = os.getloadavg()[0]
    print(
        f"{len(cluster.workers)} at work: {jobs} jobs in {whole.wall:.1f} s, {rate:.2f} a minute; load {load:.1f}"
    )
    return whole, asleep


def main(sleep_seconds: float) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        servers() as backing,
        contextlib.closing(Cluster(Path(folder, "cluster"), *backing)) as cluster,
    ):
        cluster.start_site()
        cluster.wait_until_ready()
        time.sleep(2)
        empty = _use_over(cluster, PRESENCE_SECONDS)
        cluster.start_worker("node0")
        cluster.wait_until_ready()
        one, _ = _work(cluster, "one", sleep_seconds)
        for number in range(1, WORKERS):
            cluster.start_worker(f"node{number}")
        cluster.wait_until_ready()
        time.sleep(2)
        idle = _use_over(cluster, 2 * PRESENCE_SECONDS).beyond(empty)
        many, asleep = _work(cluster, "many", sleep_seconds)
        lost = cluster.rows("SELECT sum(faults) FROM dashboard_job")[0][0]
    print(
        f"{WORKERS} workers finish {WORKERS * one.wall / many.wall:.1f} times as many jobs as one; {lost} attempts lost"
    )
    print(f"Each second with no worker: {empty.each(empty.wall)}")
    print(f"Each second of an idle worker: {idle.each(WORKERS * idle.wall)}")
    print(f"Each second of a busy worker: {asleep.beyond(empty).each(WORKERS * asleep.wall)}")
    print(f"Each job, besides: {many.beyond(asleep).each(WORKERS * ROUNDS)}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 30)
