"""Calls that a program written against an earlier release makes."""

import io
import subprocess

import msgspec

from collectors.processes import python_command
from collectors.report import Report
from tests.workers.dashboard import TOKEN
from workers import inside
from workers.client import Client
from workers.job import run_job
from workers.protocol import ClaimRequest


def test_a_job_is_done_with_a_client_alone(dashboard):
    job, client = dashboard.add("echo built; false"), Client(dashboard.url, TOKEN)
    claim = client.claim(ClaimRequest("node", ["default"]))
    client.heartbeat(claim)
    client.download_source(claim, source := io.BytesIO())
    run_job(client, claim, isolate=False, should_stop=lambda: False)
    assert (source.getvalue(), job.state, "built" in job.upload.log) == (job.source, "done", True)


def test_one_build_is_measured_by_its_name(tmp_path):
    (tmp_path / inside.SOURCE).mkdir()
    (tmp_path / inside.CONFIG).write_text('[[build]]\nname = "main"\ncommand = "exit 3"')
    subprocess.run([*python_command(inside.__name__), "main"], cwd=tmp_path, check=True)
    report = msgspec.json.decode((tmp_path / inside.REPORT).read_bytes(), type=Report)
    assert (report.build, "3" in report.error) == ("main", True)
