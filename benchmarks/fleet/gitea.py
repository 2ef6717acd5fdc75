"""A real Gitea on loopback, with the accounts "team" and "outsider", which can be killed and started again."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import httpx

from benchmarks.fleet.backing import until, unused_port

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


class GiteaServer:
    def __init__(self, folder: Path, program: Path) -> None:
        self.port, self._folder = unused_port(), folder
        self.url = f"http://127.0.0.1:{self.port}"
        self._options: dict[str, Any] = {"cwd": folder, "env": {"HOME": str(folder), "PATH": "/usr/bin:/bin"}}
        shutil.copy(program, folder / "gitea")
        (folder / "custom/conf").mkdir(parents=True)
        (folder / "custom/conf/app.ini").write_text(_SETTINGS.format(port=self.port))
        if os.geteuid() == 0:  # Gitea refuses to run as root
            for path in (folder, *folder.rglob("*")):
                shutil.chown(path, "nobody")
            self._options["user"] = "nobody"
            self._options["env"]["USER"] = "nobody"
        self._run("migrate")
        self.tokens = {name: self._add_user(name) for name in ("team", "outsider")}

    def start(self) -> None:
        command = [str(self._folder / "gitea"), "web"]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, **self._options)
        until(self._answers, "Gitea")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()

    def request(self, method: str, path: str, user: str = "team", **body: object) -> httpx.Response:
        url = f"{self.url}/api/v1{path}"
        return httpx.request(
            method, url, json=body or None, auth=(user, PASSWORD), trust_env=False, timeout=60, verify=False
        )

    def call(self, method: str, path: str, user: str = "team", **body: object) -> Any:
        response = self.request(method, path, user, **body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def remote(self, user: str = "team") -> str:
        return f"http://{user}:{self.tokens[user]}@127.0.0.1:{self.port}/{user}/kernels.git"

    def open_pull(self, head: str, user: str = "team") -> int:
        # Gitea takes in a push a moment after it has answered it.
        owner, _, branch = head.rpartition(":")
        path = f"/repos/{owner or 'team'}/kernels/branches/{branch}"
        until(lambda: self.request("GET", path, user).is_success, f"the branch {head}")
        return int(
            self.call("POST", f"{REPOSITORY}/pulls", user, head=head, base="main", title=head)["number"]
        )

    def statuses(self, sha: str, context: str = "boundwatch") -> list[dict[str, Any]]:
        """Oldest first."""
        found = self.call("GET", f"{REPOSITORY}/statuses/{sha}?limit=50")
        return sorted((it for it in found if it["context"] == context), key=lambda it: it["id"])

    def comments(self, number: int) -> list[dict[str, Any]]:
        return list(self.call("GET", f"{REPOSITORY}/issues/{number}/comments"))

    def _answers(self) -> bool:
        assert self.process.poll() is None, "Gitea did not start"
        with contextlib.suppress(httpx.HTTPError):
            return self.request("GET", "/version").is_success
        return False

    def _run(self, *arguments: str) -> str:
        result = subprocess.run([self._folder / "gitea", *arguments], capture_output=True, **self._options)
        assert result.returncode == 0, result.stdout + result.stderr
        return str(result.stdout.decode())

    def _add_user(self, name: str) -> str:
        account = ["--username", name, "--email", f"{name}@example.invalid", "--password", PASSWORD]
        output = self._run(
            "admin", "user", "create", *account, "--must-change-password=false", "--access-token"
        )
        return next(line.split()[-1] for line in output.splitlines() if "Access token" in line)
