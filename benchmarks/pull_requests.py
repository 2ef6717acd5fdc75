"""Take pull requests through their lives at a real Gitea, once in peace and once under outages and kills, and compare.

python -m benchmarks.pull_requests [SEED [PULL_REQUESTS]] [--hosts]

With --hosts, the site is two web hosts and two background hosts, and the faults are the loss of each in turn.
It needs the Gitea that .ci/test-tools installs.
"""

import contextlib
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.fleet import mishaps
from benchmarks.fleet.backing import Postgres, Redis, until
from benchmarks.fleet.cluster import Cluster, servers
from benchmarks.fleet.contributors import Contributors, Step, script
from benchmarks.fleet.gitea import REPOSITORY, GiteaServer
from benchmarks.fleet.hosts import NAMES, Hosts
from benchmarks.fleet.mailbox import Mailbox
from benchmarks.fleet.repositories import compile_cubins
from collectors.builds.toolkit import toolkit_folder

_READERS = ("ada@example.invalid", "bo@example.invalid", "cy@example.invalid")
_ROUND_SECONDS = 1500
_HANG_SECONDS = 35  # longer than the site waits for an answer


class Outcome(NamedTuple):
    """What faults must not change."""

    states: dict[int, str]  # as the site has them
    statuses: dict[int, tuple[str, str]]  # at Gitea, of each that is not deleted
    comments: dict[int, list[str]]
    mail: dict[str, list[str]]  # each reader's subjects, in the order of their first arrival


class Trial:
    def __init__(self, cluster: Cluster, forge: GiteaServer, mailbox: Mailbox, people: Contributors) -> None:
        self.cluster, self.forge, self.mailbox, self.people = cluster, forge, mailbox, people
        self.mishaps = Counter[str]()

    def begin(self) -> None:
        self.cluster.track(self.forge.remote(), "--poll=5", *(f"--notify={it}" for it in _READERS))
        answer = self.cluster.command("connect", "kernels", "--kind=gitea")
        hook = dict(re.findall(r"(URL|Secret): (\S+)", answer))
        config = {"url": hook["URL"], "secret": hook["Secret"], "content_type": "json"}
        events = ["push", "pull_request", "pull_request_sync"]
        self.forge.call(
            "POST", f"{REPOSITORY}/hooks", type="gitea", active=True, events=events, config=config
        )
        self.cluster.start_site()
        for name in ("node0", "node1"):
            self.cluster.start_worker(name)
        self.cluster.wait_until_ready()

    def play(self, rounds: list[list[Step]], dice: random.Random | None) -> None:
        """With dice, things go wrong. The branch breaks and is mended by turns, and no round waits for its mail."""
        for number, steps in enumerate(rounds):
            is_bad = number % 2 == 0
            # A failure's mail meets an outage, and so is still pausing when its fix is written.
            self.mailbox.close() if dice and is_bad else self.mailbox.start()
            self.mailbox.refused_share = 0.4 if dice else 0
            self.people.push_to_main(is_bad)
            disturbed = dice.sample(range(len(steps)), min(3, len(steps))) if dice else []
            for position, step in enumerate(steps):
                self.people.take(step)
                if dice and position in disturbed:
                    self._disturb(dice)
            if dice:
                self._disturb(dice)
            until(self._is_settled, f"round {number + 1}", _ROUND_SECONDS)
        self.mailbox.refused_share = 0
        until(lambda: not self._count("mail WHERE state = 'queued'"), "the last mail", _ROUND_SECONDS)

    def outcome(self) -> Outcome:
        kept = [number for number, state in self.people.states.items() if state != "deleted"]
        last = {number: self.forge.statuses(self.people.heads[number])[-1] for number in kept}
        return Outcome(
            dict(self.cluster.rows("SELECT number, state FROM dashboard_pull WHERE state = 'open'")),
            {number: (status["status"], status["description"]) for number, status in last.items()},
            {number: [_comparable(it["body"]) for it in self.forge.comments(number)] for number in kept},
            {reader: list(dict(self.mailbox.received[reader]).values()) for reader in _READERS},
        )

    def _disturb(self, dice: random.Random) -> None:
        kinds: dict[str, Callable[[], None]] = {
            "kills of the site": lambda: mishaps.kill_whole_site(self.cluster, dice),
            "kills of Gitea": self._kill_forge,
            "kills of serve alone": lambda: mishaps.kill_serve_alone(self.cluster, dice),
            "hangs of Gitea": self._hang_forge,
        }
        if isinstance(self.cluster, Hosts):
            kinds = {f"losses of {host}": partial(self.cluster.lose_host, host, 5) for host in NAMES}
        name = list(kinds)[self.mishaps.total() % len(kinds)]
        self.cluster.wait_until_ready()  # or two kills in a row would be one
        time.sleep(dice.uniform(0, 3))
        kinds[name]()
        self.mishaps[name] += 1

    def _kill_forge(self) -> None:
        self.forge.stop()
        time.sleep(8)
        self.forge.start()

    def _hang_forge(self) -> None:
        self.forge.process.send_signal(signal.SIGSTOP)
        time.sleep(_HANG_SECONDS)
        self.forge.process.send_signal(signal.SIGCONT)

    def _is_settled(self) -> bool:
        self.cluster.insist_on_life()
        time.sleep(1)
        pulls = "dashboard_pull JOIN dashboard_commit c ON c.id = head_id"
        wanted = {
            number: sha for number, sha in self.people.heads.items() if self.people.states[number] == "open"
        }
        return (
            dict(self.cluster.rows(f"SELECT number, sha FROM {pulls} WHERE state = 'open'")) == wanted
            and self._count(f"commit WHERE sha = '{self.people.tip}' AND on_branch") == 1
            and not self.cluster.jobs("queued", "running")
            and not self._count("forgewrite WHERE state = 'queued'")
        )

    def _count(self, rows: str) -> int:
        return int(self.cluster.rows(f"SELECT count(*) FROM dashboard_{rows}")[0][0])


def _comparable(comment: str) -> str:
    """Each run has its own ports, and its own mark in the first line."""
    return re.sub(r"127\.0\.0\.1:\d+", "host", comment.partition("\n")[2])


def run(
    rounds: list[list[Step]],
    dice: random.Random | None,
    postgres: Postgres,
    redis: Redis,
    kind: type[Cluster] = Cluster,
) -> Outcome:
    with contextlib.ExitStack() as stack:
        folder, forge_folder = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))) for _ in "12"
        )
        forge = GiteaServer(forge_folder, toolkit_folder().parent / "forge/bin/gitea")
        forge.start()
        stack.callback(forge.stop)
        mailbox = stack.enter_context(contextlib.closing(Mailbox(len(rounds[0]))))
        settings = {"BOUNDWATCH_EMAIL_URL": mailbox.url, "BOUNDWATCH_FORGE_TOKEN": forge.tokens["team"]}
        cluster = stack.enter_context(
            contextlib.closing(kind(folder / "site", postgres, redis, 30, **settings))
        )
        trial = Trial(cluster, forge, mailbox, Contributors(folder / "origin", forge, compile_cubins()))
        started = time.monotonic()
        trial.begin()
        trial.play(rounds, dice)
        outcome, log = trial.outcome(), cluster.log("site")
        if odd := cluster.jobs_not_ended_once():
            raise SystemExit(f"{odd} jobs did not end exactly once.")
        arrivals = sum(map(len, mailbox.received.values()))
        print(
            f"{'under faults' if dice else 'undisturbed'}: {time.monotonic() - started:.0f} s; "
            f"{dict(trial.mishaps)}; {log.count('ForgeWrite queued')} writes and {log.count('Mail queued')} "
            f"mails had to be tried again; {dict(Counter(trial.people.states.values()))}; "
            f"{dict(Counter(state for state, _ in outcome.statuses.values()))}; "
            f"{sum(map(len, outcome.comments.values()))} comments; {arrivals} mails arrived; "
            f"{cluster.jobs('done')} jobs, each ended once",
            flush=True,
        )
        return outcome


def faults_of(calm: Outcome, stormy: Outcome) -> list[str]:
    faults = [
        f"The {name} of {key} differ: {one.get(key)!r} and {other.get(key)!r}"
        for name, one, other in zip(Outcome._fields, calm, stormy, strict=True)
        if isinstance(one, dict) and isinstance(other, dict)
        for key in {*one, *other}
        if one.get(key) != other.get(key)
    ]
    faults += [
        f"#{number} has {len(own)} comments" for number, own in stormy.comments.items() if len(own) > 1
    ]
    for reader, subjects in stormy.mail.items():
        news = [subject.split()[1].rstrip(":") for subject in subjects]
        if not news or news != ["Failing", "Fixed"] * (len(news) // 2):
            faults.append(f"{reader} got {news}")
    return faults


def main(seed: int = 1, pulls: int = 50, kind: type[Cluster] = Cluster) -> None:
    rounds = script(pulls, random.Random(seed))
    print(f"Seed {seed}: {dict(Counter(step.verb for steps in rounds for step in steps))}", flush=True)
    with servers() as backing:
        calm, stormy = (run(rounds, dice, *backing, kind) for dice in (None, random.Random(seed)))
    print(f"Load {os.getloadavg()[2]:.1f} on {os.cpu_count()} cores")
    faults = faults_of(calm, stormy)
    print(
        "\n".join(faults) or "Statuses, comments and mail are the same, and each fix came after its failure."
    )
    sys.exit(bool(faults))


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word != "--hosts"]
    seed, pulls = [*numbers, *(1, 50)[len(numbers) :]]
    main(seed, pulls, Hosts if "--hosts" in sys.argv else Cluster)
