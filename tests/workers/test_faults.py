import os
import shutil
import signal
from pathlib import Path

import pytest

from collectors.config.model import Build
from collectors.facts.observed import Trace
from collectors.probe.session import GPU_LOST
from collectors.processes import python_command
from collectors.report import Gpu, Outcome, Report
from tests.support.services import running_with, wait_for
from workers.faults import fault_behind, missed_gpu
from workers.gpus import Slot
from workers.node import Node
from workers.runner import Runner
from workers.usage import process_tree

KILLED = "the build was killed from outside, perhaps for lack of memory"


def test_a_full_disk_is_the_nodes_fault_until_there_is_room(dashboard, start, tmp_path, bubblewrap):
    (small := tmp_path / "small").mkdir()
    job = dashboard.add("head -c 9M /dev/zero > big || { rm big; exit 1; }")
    own_disk = [
        "bwrap",
        "--die-with-parent",
        "--dev-bind",
        "/",
        "/",
        "--size",
        str(8 << 20),
        "--tmpfs",
        small,
    ]
    worker = start("--min-free", "4M", "--poll", 0.1, under=own_disk, BOUNDWATCH_HOME=str(small))
    assert "the disk" in wait_for(lambda: job.releases, 30)[0]
    assert job.upload is None

    filler = Path(f"/proc/{process_tree(worker.pid)[1].pid}/root{small}/filler")
    filler.write_bytes(bytes(5 << 20))
    wait_for(lambda: dashboard.hellos[-1].trouble == "the disk is full (a job needs 4 MiB free)", 30)
    claims, waiting = len(dashboard.claims), dashboard.add("true")
    wait_for(lambda: "Taking no jobs: the disk is full" in worker.output(), 30)
    assert len(dashboard.claims) == claims
    filler.unlink()
    wait_for(lambda: waiting.upload, 30)


@pytest.mark.parametrize("victim", ["sandbox", "compiler"])
def test_a_build_that_is_killed_from_outside_is_given_back(dashboard, start, forever, victim, bubblewrap):
    job = dashboard.add("make", {"Makefile": f"all:\n\tsleep {forever}\n"})
    worker = start()
    (compiler,) = wait_for(lambda: running_with(forever), 30)
    os.kill(compiler if victim == "compiler" else process_tree(worker.pid)[1].pid, signal.SIGKILL)
    assert wait_for(lambda: job.releases, 30) == [f"{KILLED}."]
    assert job.upload is None and not running_with(forever)


def test_a_sandbox_that_stops_starting_is_the_nodes_fault(dashboard, do, tmp_path, monkeypatch):
    (bwrap := tmp_path / "bwrap").write_text("#!/bin/sh\necho 'bwrap: No permission' >&2; exit 1")
    bwrap.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert do(dashboard.add("true")).releases == ["the sandbox did not start (bwrap: No permission)."]
    node = Node("node", ["default"], Runner())
    node.examine(lambda: False)
    assert node.describe().trouble == "the sandbox did not start (bwrap: No permission)"


def test_a_worker_that_requires_a_sandbox_takes_no_job_without_one(dashboard, start, tmp_path):
    (tmp_path / "git").symlink_to(shutil.which("git"))
    start("--require-sandbox", PATH=str(tmp_path))
    trouble = wait_for(lambda: dashboard.hellos, 30)[0].trouble
    assert (trouble, dashboard.claims) == ("the sandbox did not start (bwrap: No such file or directory)", [])


def test_a_source_that_arrives_damaged_is_no_fault_of_the_commit(dashboard, do):
    job = dashboard.add("true")
    job.source = job.source[:600]
    assert do(job).releases[0].startswith("the source could not be checked out")


def test_a_commits_own_faults_are_uploaded_as_its_errors(dashboard, do):
    assert "exit status 3" in do(dashboard.add("exit 3")).upload.report.error
    assert "colour" in do(dashboard.add("true", config="colour = 1")).upload.report.error
    dashboard.answers["source"] = [(422, b"A submodule is gone.")]
    assert do(dashboard.add("true")).upload.report.error == "A submodule is gone."
    dashboard.answers["report"] = [(413, b"The report is too large.")]
    assert do(dashboard.add("true")).upload.report.error == "The report is too large."


@pytest.mark.parametrize(
    ("report", "log", "fault"),
    [
        (
            {"error": "The build failed."},
            "g++: fatal error: Killed signal terminated program cc1plus",
            KILLED,
        ),
        ({"error": "The build failed."}, "nvcc error   : 'cicc' died due to signal 9 (Kill signal)", KILLED),
        ({"error": "The build failed."}, "nvcc error   : 'ptxas' died due to signal 11", None),
        ({"trace": Trace(failure="was killed by signal 9")}, "", KILLED),
        ({"trace": Trace(failure="was killed by signal 6")}, "Killed", None),
        ({"outcomes": [Outcome(0, None, (1, 1, 1), "inconclusive", GPU_LOST)]}, "", GPU_LOST),
    ],
)
def test_a_report_shows_whether_the_node_spoilt_it(report, log, fault):
    assert fault_behind(Report(build="main", **report), log) == fault


def test_a_program_that_went_untraced_on_a_gpu_worker_shows_that_the_gpu_was_away():
    slot, build = Slot(Gpu("H100", "sm_90", 132, 1, "")), Build("main", run="python train.py")
    assert missed_gpu(Report(build="main"), build, slot)
    assert not missed_gpu(Report(build="main", trace=Trace()), build, slot)
    assert not missed_gpu(Report(build="main"), build, Slot())


def test_a_job_whose_interpreter_is_slow_to_exit_keeps_its_answer(dashboard, do, monkeypatch):
    # Modules are cleared after Python has dropped its signal handlers.
    lingering = (
        "import sys, time; sys.slow = type('S', (), {'__del__': lambda _, wait=time.sleep: wait(1.1)})(); "
    )

    def slow_command(module):
        *python, code = python_command(module)
        return [*python, lingering + code]

    monkeypatch.setattr("workers.runner.python_command", slow_command)
    assert "exit status 3" in do(dashboard.add("exit 3")).upload.report.error
