"""Measure the same commits twice on PostgreSQL and Redis, once in peace and once under faults, and compare.

python -m benchmarks.faults [SEED]
"""

import contextlib
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.fleet import mishaps
from benchmarks.fleet.backing import Postgres, Redis, until
from benchmarks.fleet.cluster import Cluster, servers
from benchmarks.fleet.mishaps import Mishap
from benchmarks.fleet.repositories import compile_cubins, eventful_history, make_repository

_STALL_SECONDS = 180
_SITE_KILLS = (mishaps.kill_whole_site, mishaps.kill_serve_alone, mishaps.kill_web_server)


class Plan(NamedTuple):
    seed: int = 1
    workers: int = 8
    projects: int = 5
    commits: int = 100  # of each project
    worker_kills: int = 40
    site_kills: int = 9
    flushes: int = 10
    database_crashes: int = 2
    lease_seconds: float = 8

    @property
    def jobs(self) -> int:
        return self.projects * self.commits


class Outcome(NamedTuple):
    """What faults must not change."""

    statuses: dict[tuple[str, str], str]
    alerts: list[tuple[str, ...]]
    mail: list[str]


class Trial(NamedTuple):
    outcome: Outcome
    runs_of_commits: Counter[int]  # how many commits have so many runs
    jobs_ended_twice: int
    lost_attempts: int
    seconds: float


def compare(plan: Plan, folder: Path, postgres: Postgres, redis: Redis) -> tuple[Trial, Trial]:
    """The undisturbed one, and the other."""
    dice, cubins = random.Random(plan.seed), compile_cubins()
    repositories = [
        make_repository(folder / f"project{number}", eventful_history(plan.commits, cubins, dice))
        for number in range(plan.projects)
    ]
    trials = []
    for name, schedule in (("calm", []), ("stormy", _schedule(plan, dice))):
        with contextlib.closing(Cluster(folder / name, postgres, redis, plan.lease_seconds)) as cluster:
            trials.append(_run(cluster, plan, repositories, schedule, dice))
    return trials[0], trials[1]


def _schedule(plan: Plan, dice: random.Random) -> list[tuple[int, Mishap]]:
    """Each comes when so many jobs have ended, so that a slow machine meets the same ones."""
    kinds: list[Mishap] = [
        *[mishaps.kill_worker] * plan.worker_kills,
        *(_SITE_KILLS[number % len(_SITE_KILLS)] for number in range(plan.site_kills)),
        *[mishaps.flush_redis] * plan.flushes,
        *[mishaps.crash_database] * plan.database_crashes,
    ]
    dice.shuffle(kinds)
    return list(zip(sorted(dice.randrange(1, plan.jobs - plan.workers) for _ in kinds), kinds, strict=True))


def _run(
    cluster: Cluster,
    plan: Plan,
    repositories: list[Path],
    schedule: list[tuple[int, Mishap]],
    dice: random.Random,
) -> Trial:
    for repository in repositories:
        cluster.track(repository, f"--last={plan.commits}")
    started = time.monotonic()
    cluster.start_site()
    for number in range(plan.workers):
        cluster.start_worker(f"node{number}")
    for ended, mishap in schedule:
        _wait_for_jobs(cluster, ended)
        if mishap in _SITE_KILLS:
            cluster.wait_until_ready()  # or two in a row would be one
        mishap(cluster, dice)
    _wait_for_jobs(cluster, plan.jobs)
    until(lambda: not cluster.jobs("queued", "running"), "the last jobs")
    seconds = time.monotonic() - started
    cluster.wait_until_ready()

    runs = cluster.rows(
        "SELECT count(r.id) FROM dashboard_commit c LEFT JOIN dashboard_run r ON r.commit_id = c.id GROUP BY c.id"
    )
    return Trial(
        _outcome(cluster, [it.name for it in repositories]),
        Counter(count for (count,) in runs),
        cluster.jobs_not_ended_once(),
        cluster.rows("SELECT sum(faults) FROM dashboard_job")[0][0],
        seconds,
    )


def _wait_for_jobs(cluster: Cluster, count: int) -> None:
    while (ended := cluster.jobs("done")) < count:

        def has_moved(before: int = ended) -> bool:
            cluster.insist_on_life()
            return cluster.jobs("done") > before

        until(has_moved, f"a job to end after {ended}", _STALL_SECONDS)


def _outcome(cluster: Cluster, slugs: list[str]) -> Outcome:
    fields = ("rule", "kernel", "state", "first_sha", "fix_sha")
    return Outcome(
        {(slug, it["sha"]): it["status"] for slug in slugs for it in cluster.items(slug, "commits")},
        sorted(
            (slug, *(str(it[field]) for field in fields))
            for slug in slugs
            for it in cluster.items(slug, "alerts")
        ),
        sorted(subject for (subject,) in cluster.rows("SELECT subject FROM dashboard_mail")),
    )


def main(plan: Plan) -> None:
    with tempfile.TemporaryDirectory() as folder, servers() as backing:
        calm, stormy = compare(plan, Path(folder), *backing)
    print(f"{plan}; load {os.getloadavg()[1]:.1f} on {os.cpu_count()} cores")
    for name, trial in (("undisturbed", calm), ("under faults", stormy)):
        print(
            f"{name}: {trial.seconds:.0f} s; {trial.runs_of_commits[1]} of {plan.jobs} commits have exactly one run; "
            f"{trial.jobs_ended_twice} jobs ended twice; {trial.lost_attempts} attempts were lost; "
            f"{dict(Counter(trial.outcome.statuses.values()))}; {len(trial.outcome.alerts)} alerts; "
            f"{len(trial.outcome.mail)} mails"
        )
    unlike = [
        name
        for name, *own in zip(Outcome._fields, calm.outcome, stormy.outcome, strict=True)
        if own[0] != own[1]
    ]
    print(f"These differ: {', '.join(unlike)}." if unlike else "Statuses, alerts and mail are the same.")
    sys.exit(bool(unlike or stormy.jobs_ended_twice or stormy.runs_of_commits != {1: plan.jobs}))


if __name__ == "__main__":
    main(Plan(*map(int, sys.argv[1:2])))
