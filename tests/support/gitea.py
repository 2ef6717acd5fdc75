"""A real Gitea on loopback, with a team's repository, and an outsider who can fork it."""

import contextlib
import tempfile
from pathlib import Path

from benchmarks.fleet.gitea import REPOSITORY, GiteaServer
from tests.support.services import wait_for
from tests.support.tools import cached


class Gitea(GiteaServer):
    def merge(self, number):
        wait_for(lambda: self.call("GET", f"{REPOSITORY}/pulls/{number}")["mergeable"])
        self.call("POST", f"{REPOSITORY}/pulls/{number}/merge", Do="merge")
        return self.call("GET", f"{REPOSITORY}/pulls/{number}")["merge_commit_sha"]

    def result(self, sha, context="boundwatch"):
        return wait_for(
            lambda: next((it for it in self.statuses(sha, context)[-1:] if it["status"] != "pending"), None)
        )


@contextlib.contextmanager
def gitea():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        forge = Gitea(Path(folder), cached("forge/bin/gitea"))
        forge.start()
        try:
            yield forge
        finally:
            forge.stop()
