"""What people do to the pull requests of a repository at Gitea, from a script that a seed decides."""

import random
import re
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.fleet.backing import until
from benchmarks.fleet.gitea import REPOSITORY, GiteaServer
from benchmarks.fleet.repositories import add_commit, files_of, make_repository
from collectors.checkouts.git import git, git_text

Verb = Literal["open", "push", "close", "reopen", "delete", "push and delete"]

# The chances of each verb in each round after the first.
_ROUNDS: tuple[dict[Verb, float], ...] = (
    {"push": 0.8},
    {"close": 0.4, "push": 0.3},
    {"reopen": 0.6, "push": 0.3, "delete": 0.1},
    {"push and delete": 0.12, "push": 0.4, "close": 0.1},
    {"push": 0.4, "reopen": 0.4, "delete": 0.05},
)
_ALLOWED = {
    "open": ("push", "close", "delete", "push and delete"),
    "closed": ("reopen", "delete"),
    "deleted": (),
}
_FORK_EVERY = 10


class Step(NamedTuple):
    number: int
    verb: Verb
    is_bad: bool  # of the commit that it pushes


def script(pulls: int, dice: random.Random) -> list[list[Step]]:
    """Return the steps of each round."""
    states = dict.fromkeys(range(1, pulls + 1), "open")
    rounds = [[Step(number, "open", dice.random() < 0.6) for number in states]]
    for chances in _ROUNDS:
        rounds.append([])
        for number, state in states.items():
            allowed = _ALLOWED[state]
            verb = next(
                (it for it, chance in chances.items() if it in allowed and dice.random() < chance), None
            )
            if verb:
                rounds[-1].append(Step(number, verb, dice.random() < 0.5))
                states[number] = "deleted" if "delete" in verb else "closed" if verb == "close" else "open"
    return rounds


class Contributors:
    def __init__(self, folder: Path, forge: GiteaServer, cubins: dict[tuple[str, int], bytes]) -> None:
        self.heads: dict[int, str] = {}
        self.states: dict[int, str] = {}
        self._forge, self._cubins = forge, cubins
        self._folder = make_repository(folder, [files_of((), cubins)])
        self.tip = self._root = git_text(folder, "rev-parse", "main")
        forge.call("POST", "/user/repos", name="kernels", default_branch="main")
        git(folder, "push", "--quiet", forge.remote(), "main")
        until(lambda: forge.request("GET", f"{REPOSITORY}/branches/main").is_success, "the first push")
        forge.call("POST", f"{REPOSITORY}/forks", "outsider", name="kernels")

    def push_to_main(self, is_bad: bool) -> None:
        self.tip = add_commit(self._folder, "main", self.tip, files_of(["left"] * is_bad, self._cubins))
        git(self._folder, "push", "--quiet", self._forge.remote(), "main")

    def take(self, step: Step) -> None:
        number, verb, is_bad = step
        user, branch = "team" if number % _FORK_EVERY else "outsider", f"topic-{number}"
        if verb in ("open", "push", "push and delete"):
            files = files_of(["right"] * is_bad, self._cubins)
            self.heads[number] = add_commit(self._folder, branch, self.heads.get(number, self._root), files)
            git(self._folder, "push", "--quiet", self._forge.remote(user), branch)
            if verb == "open":
                assert self._forge.open_pull(f"{user}:{branch}", user) == number
            # Or killing Gitea could make it forget the push, which no site can mend.
            until(lambda: self._served_head(number) == self.heads[number], f"Gitea to move #{number}")
        if "delete" in verb:
            self._forge.call("DELETE", f"{REPOSITORY}/issues/{number}")
        elif verb in ("close", "reopen"):
            self._forge.call(
                "PATCH", f"{REPOSITORY}/pulls/{number}", state="closed" if verb == "close" else "open"
            )
        self.states[number] = "deleted" if "delete" in verb else "closed" if verb == "close" else "open"

    def _served_head(self, number: int) -> str:
        refs = git_text(self._folder, "ls-remote", self._forge.remote(), f"refs/pull/{number}/head")
        return re.split(r"\s", refs)[0]
