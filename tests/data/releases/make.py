"""Have a release write a small site, for tests/operations/test_upgrade.py to open with every later one.

    python tests/data/releases/make.py CHECKOUT

CHECKOUT holds that release's code, as from `git archive`. The files go into a folder named for its last migration.
"""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import httpx
import zstandard

sys.path.insert(0, str(Path(__file__).parents[3]))

from benchmarks.fleet.backing import unused_port
from tests.operations.releases import ENV, RELEASES, URL, Origin

_BUSY = (
    "SELECT 1 FROM dashboard_job WHERE state != 'done' "
    "UNION SELECT 1 FROM dashboard_mail WHERE state = 'queued'"
)
_WRITE_REPORT = """
from pathlib import Path
from dashboard.history.models import Blob, Run
from dashboard.history.storage import load_report
from workers.protocol import Upload, encode_upload
run = Run.objects.latest("pk")
report = load_report(run.names_id, run.figures_id)
Path({path!r}).write_bytes(encode_upload(Upload(report, Blob.load(run.log_id).decode())))
"""
# A second project, with what is on its way out. Its forge is paused and its webhook refused, so nothing is sent.
_CONNECT = """
other = Project.objects.create(slug="connected", url="/nowhere", last=0, poll_seconds=0)
forge = Forge.objects.create(
    project=other, kind="gitlab", url="https://git.example.invalid", repository="team/kernels",
    token="a-token", webhook_secret="a-secret", marker="a-marker", paused_until="2100-01-01T00:00Z",
)
status = dict(sha="a" * 40, context="boundwatch", state="pending", description="Measuring", url="", ref="topic")
forge.writes.create(target="a" * 40 + " boundwatch", content=status)
forge.writes.create(target="#1", content=dict(body="Text", is_worth_a_new_one=True), comment_id="7", state="sent")
hook = other.hooks.create(url="https://me:pass[word@hooks.example.invalid/in", secret="a-secret")
hook.deliveries.create(event="ping", event_id="1", body="{}", state="failed", tries=1, note="It answered 404.")
"""


def main(code, scratch):
    output = RELEASES / max(code.glob("dashboard/migrations/0*.py")).stem
    shutil.rmtree(output, ignore_errors=True)
    output.mkdir()
    origin, port, database = Origin(scratch / "origin"), unused_port(), scratch / "home/boundwatch.sqlite3"
    env = os.environ | ENV | origin.env | {"BOUNDWATCH_HOME": str(database.parent)}
    command = [sys.executable, code / "manage.py"]

    def run(*arguments):
        subprocess.run([*command, *arguments], env=env, cwd=code, check=True)

    def serve_until_idle():
        with subprocess.Popen([*command, "serve", f"--port={port}"], env=env, cwd=code) as site:
            try:
                with closing(sqlite3.connect(database)) as connection:
                    while connection.execute(_BUSY).fetchall() and site.poll() is None:
                        time.sleep(0.5)
                route = f"http://127.0.0.1:{port}/api/v1/projects/kernels/"
                paths = ("commits", "alerts", f"commits/{origin.shas[1]}")
                return {
                    path: httpx.get(route + path, trust_env=False).raise_for_status().json() for path in paths
                }
            finally:
                site.terminate()

    origin.show(2)
    run("track", URL, "--public", "--notify=dev@example.invalid")
    (output / "answers.json").write_text(json.dumps(serve_until_idle(), indent=1) + "\n")
    origin.show(3)
    run("track", URL)
    if (code / "dashboard/forges").exists():
        run("django", "shell", "--command", _CONNECT)
    with closing(sqlite3.connect(database)) as connection:
        (output / "database.sql.zst").write_bytes(
            zstandard.compress("\n".join(connection.iterdump()).encode(), 19)
        )
    if (code / "dashboard/commands/backup.py").exists():
        run("backup", output / "backup.tar.zst")
        (output / "backup.tar.zst").chmod(0o644)
    serve_until_idle()
    run("django", "shell", "--command", _WRITE_REPORT.format(path=str(output / "report.json.zst")))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]).resolve(), Path(folder))
