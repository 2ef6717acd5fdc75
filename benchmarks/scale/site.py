"""A Boundwatch site with one project, whose commits arrive as they do from a forge and a worker."""

import os
import secrets
from pathlib import Path

import msgspec

from benchmarks.scale.origin import Origin
from benchmarks.scale.timing import Served
from collectors.processes import python_command
from collectors.report import Report
from collectors.upload.message import BuildReport, CiUpload, CommitReports
from workers.protocol import ATTEMPT_HEADER, Claim, Upload, encode_upload, pack

SLUG = "tensorlib"
PULL_EVERY = 4  # commits; so the list of them fills its page at 200 commits, as it does at 2,000

_LOG = "make: Nothing more to be done.\n"


def worker_upload(report: Report) -> bytes:
    return encode_upload(Upload(report, _LOG))


class Site(Served):
    def __init__(self, folder: Path, config: str, most_commits: int, database_url: str = "") -> None:
        """A folder that has been used before goes on from where it was."""
        folder.mkdir(parents=True, exist_ok=True)
        self.home, self.database_url = folder / "home", database_url
        self.origin = Origin(folder / "origin", config, most_commits)
        self._config, self._token = config, secrets.token_hex(32)
        env = {name: value for name, value in os.environ.items() if not name.startswith("BOUNDWATCH_")}
        env |= {
            "BOUNDWATCH_HOME": str(self.home),
            "BOUNDWATCH_DATABASE_URL": database_url,
            "BOUNDWATCH_WORKER_TOKEN": self._token,
        }
        command = python_command("benchmarks.scale.server")
        super().__init__(lambda descriptor: [*command, str(descriptor)], env, folder / "site.log")
        self.commits: int = self.http.get(f"/api/v1/projects/{SLUG}/commits?limit=1").json().get("count", 0)

    def take_commit(self, upload: bytes) -> float:
        """The seconds for the worker's report of the next commit. Some are a pull request's before they land."""
        number, is_pull = self.commits, self.commits % PULL_EVERY == 1
        if is_pull:
            head, base = self.origin.push(number, "topic"), self.origin.shas[number - 1]
            self._steer("open_pull", slug=SLUG, number=str(number), head=head, base=base)
        else:
            self._land(number)
        headers = {"Authorization": f"Bearer {self._token}"}
        answer = self.http.post(
            "/api/v1/worker/claim", json={"worker": "node", "queues": ["default"]}, headers=headers
        )
        claim = msgspec.json.decode(answer.raise_for_status().content, type=Claim)
        headers[ATTEMPT_HEADER] = claim.attempt
        seconds = self.seconds(
            f"/api/v1/worker/jobs/{claim.job}/report", "POST", content=upload, headers=headers
        )
        if is_pull:
            self._land(number)
        self.commits += 1
        return seconds

    def take_commit_from_ci(self, report: Report) -> float:
        """The seconds for `check --upload`'s request, in which the site also fetches the commit from git."""
        sha = self.origin.push(self.commits)
        body = pack(CiUpload(CommitReports(sha, self._config, [BuildReport(report, _LOG)])))
        headers = {"Authorization": f"Bearer {self._steer('upload_token', slug=SLUG)}"}
        self.commits += 1
        return self.seconds("/api/v1/uploads", "POST", content=body, headers=headers)

    def forget(self) -> None:
        """The next visitor finds nothing that an ingest or another visitor left in memory."""
        self._steer("forget")

    def queries(self, path: str) -> int:
        return int(self.http.get(f"/queries{path}").raise_for_status().text)

    def _land(self, number: int) -> None:
        self.origin.push(number)
        self._steer("poll", slug=SLUG, source=str(self.origin.folder))

    def _steer(self, action: str, **arguments: str) -> str:
        return self.http.post(f"/steer/{action}", params=arguments).raise_for_status().text
