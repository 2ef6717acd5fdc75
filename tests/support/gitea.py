"""A real Gitea on loopback, with a team's repository, and an outsider who can fork it."""

import contextlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.support.services import free_port, is_listening, wait_for
from tests.support.tools import cached

PASSWORD = "a-test-password"
REPOSITORY = "/repos/team/kernels"

_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
DISABLE_GIT_HOOKS = true
[oauth2]
JWT_SIGNING_ALGORITHM = ES256
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    def __init__(self, folder):
        self.port, self._folder = free_port(), folder
        self.url = f"http://127.0.0.1:{self.port}"
        self._options = {"cwd": folder, "env": {"HOME": str(folder), "PATH": "/usr/bin:/bin"}}
        shutil.copy(cached("forge/bin/gitea"), folder / "gitea")
        (folder / "custom/conf").mkdir(parents=True)
        (folder / "custom/conf/app.ini").write_text(_SETTINGS.format(port=self.port))
        if os.geteuid() == 0:  # Gitea refuses to run as root
            for path in (folder, *folder.rglob("*")):
                shutil.chown(path, "nobody")
            self._options["user"] = "nobody"
            self._options["env"]["USER"] = "nobody"
        self._run("migrate")
        self.tokens = {name: self._add_user(name) for name in ("team", "outsider")}

    def _run(self, *arguments):
        result = subprocess.run([self._folder / "gitea", *arguments], capture_output=True, **self._options)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout.decode()

    def _add_user(self, name):
        account = ["--username", name, "--email", f"{name}@example.invalid", "--password", PASSWORD]
        output = self._run(
            "admin", "user", "create", *account, "--must-change-password=false", "--access-token"
        )
        return next(line.split()[-1] for line in output.splitlines() if "Access token" in line)

    def start(self):
        command = [self._folder / "gitea", "web"]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **self._options)
        wait_for(lambda: is_listening(self.port) or self._process.poll() is not None)
        assert self._process.poll() is None, "Gitea did not start"

    def stop(self):
        self._process.kill()
        self._process.wait()

    def call(self, method, path, user="team", **body):
        response = httpx.request(
            method,
            f"{self.url}/api/v1{path}",
            json=body or None,
            auth=(user, PASSWORD),
            trust_env=False,
            timeout=60,
        )
        assert response.is_success, response.text
        return response.json() if response.content else None

    def remote(self, user="team"):
        return f"http://{user}:{self.tokens[user]}@127.0.0.1:{self.port}/{user}/kernels.git"

    def open_pull(self, head, user="team"):
        return self.call("POST", f"{REPOSITORY}/pulls", user, head=head, base="main", title=head)["number"]

    def merge(self, number):
        wait_for(lambda: self.call("GET", f"{REPOSITORY}/pulls/{number}")["mergeable"])
        self.call("POST", f"{REPOSITORY}/pulls/{number}/merge", Do="merge")
        return self.call("GET", f"{REPOSITORY}/pulls/{number}")["merge_commit_sha"]

    def statuses(self, sha, context="boundwatch"):
        """Oldest first."""
        found = self.call("GET", f"{REPOSITORY}/statuses/{sha}?limit=50")
        return sorted((it for it in found if it["context"] == context), key=lambda it: it["id"])

    def result(self, sha, context="boundwatch"):
        return wait_for(
            lambda: next((it for it in self.statuses(sha, context)[-1:] if it["status"] != "pending"), None)
        )

    def comments(self, number):
        return self.call("GET", f"{REPOSITORY}/issues/{number}/comments")


@contextlib.contextmanager
def gitea():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        forge = Gitea(Path(folder))
        forge.start()
        try:
            yield forge
        finally:
            forge.stop()
