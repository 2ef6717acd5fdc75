import os
import sys
from pathlib import Path

import pytest

from tests.support.services import running_with
from tests.workers.dashboard import TOKEN
from workers.limits import Limits
from workers.workspace import work_folder, workspace

KERNEL = {"k.cu": "__global__ void k(float* x) { *x = 1; }"}
MIB = 1 << 20


def test_an_honest_build_is_measured_without_a_network(dashboard, do, nvcc):
    upload = do(dashboard.add("nvcc -arch=sm_90 -cubin k.cu", KERNEL, is_trusted=False)).upload
    assert (upload.report.error, [kernel.name for kernel in upload.report.kernels]) == (None, ["k"])
    assert list(work_folder().iterdir()) == []


def test_a_build_reads_no_planted_secret_and_writes_only_in_its_folder(dashboard, do, tmp_path, monkeypatch):
    (tools := tmp_path / "tools").mkdir()
    monkeypatch.setenv("BOUNDWATCH_SANDBOX_PATHS", str(tools))
    monkeypatch.setenv("BOUNDWATCH_WORKER_TOKEN", TOKEN)
    (tools / "shown").write_text("meant to be seen\n")
    with workspace() as other_job:
        planted = [
            tools / "token",
            tmp_path / "node/secret-key",
            tmp_path / "elsewhere",
            other_job / "source.cu",
        ]
        for path in planted:
            path.write_text("planted-secret\n")
        script = "".join(f"cat {path}; echo changed > {path}\n" for path in planted)
        script += f"cat {tools}/shown /proc/[0-9]*/environ; echo changed > {tools}/shown\n"
        script += f"for folder in {tools} {tmp_path} ../.. /tmp $HOME .; do touch $folder/litter; done\n"
        log = do(dashboard.add(script + "ls litter"), secrets=(tools / "token",)).upload.log
        assert {path.read_text() for path in planted} == {"planted-secret\n"}
    assert "meant to be seen" in log and "CI=true" in log and log.endswith("litter\n")
    assert "planted-secret" not in log and TOKEN not in log
    assert (tools / "shown").read_text() == "meant to be seen\n"
    assert not list(tmp_path.rglob("litter"))


@pytest.mark.parametrize("allow_network", [False, True])
def test_a_build_reaches_a_loopback_server_only_if_its_project_allows_it(dashboard, do, allow_network):
    code = f"import socket; print('errno', socket.socket().connect_ex(('127.0.0.1', {dashboard.port})))"
    log = do(dashboard.add(f'{sys.executable} -c "{code}"', allow_network=allow_network)).upload.log
    assert ("errno 0" if allow_network else "errno 111") in log


def test_an_artifact_that_links_outside_the_checkout_is_not_followed(dashboard, do, nvcc):
    script = "nvcc -arch=sm_90 -cubin k.cu -o $HOME/k.cubin && ln -s $HOME/k.cubin k.cubin && ln -s $HOME out"
    job = dashboard.add(script, KERNEL, 'artifacts = ["k.cubin", "out/k.cubin", "**"]')
    report = do(job).upload.report
    assert (report.kernels, len(report.problems)) == ([], 3)


def test_a_report_that_links_outside_is_neither_read_nor_written_through(dashboard, do, tmp_path):
    (planted := tmp_path / "planted.json").write_text(text := '{"report": {"build": "planted"}}')
    job = do(dashboard.add(f"ln -s {planted} ../report.json"), use_bubblewrap=False)
    assert (job.upload.report.build, planted.read_text()) == ("main", text)


@pytest.mark.parametrize(
    ("script", "limits", "cause"),
    [
        ("sleep {forever}", Limits(seconds=1), "after 1 s"),
        (
            "for i in $(seq 30); do sleep {forever} & done; wait",
            Limits(processes=20),
            "more than 20 processes",
        ),
        ("seq 500000; sleep {forever}", Limits(log_bytes=MIB), "printed more than 1 MiB"),
        (
            "head -c 3M /dev/zero >/tmp/file; sleep {forever}",
            Limits(disk_bytes=2 * MIB),
            "more than 2 MiB to disk",
        ),
        (
            "head -c 99M /dev/zero >/dev/shm/file; sleep {forever}",
            Limits(memory_bytes=99 * MIB),
            "99 MiB of memory",
        ),
        (
            "(setsid {python} -c 'import time; x = b\"x\" * (99 << 20); time.sleep(60)' &); sleep {forever}",
            Limits(memory_bytes=99 * MIB),
            "99 MiB of memory",
        ),
    ],
    ids=["time", "processes", "log", "disk", "shared memory", "an orphan's memory"],
)
def test_a_build_that_passes_a_limit_is_ended_with_an_error(dashboard, do, forever, script, limits, cause):
    job = dashboard.add(script.format(forever=forever, python=sys.executable), config="timeout = 30")
    assert cause in do(job, limits=limits).upload.report.error
    assert not running_with(forever)


def test_addresses_that_are_only_reserved_are_no_memory(dashboard, do):
    code = "import mmap, time; x = mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, 0); time.sleep(0.6); print('reserved')"
    job = do(dashboard.add(f'{sys.executable} -c "{code}"'), limits=Limits(memory_bytes=200 * MIB))
    assert job.upload.log.endswith("reserved\n")


def test_a_tree_too_deep_for_python_is_removed(dashboard):
    with workspace() as folder:
        descriptor = os.open(folder, os.O_RDONLY)
        for _ in range(1500):
            os.mkdir("d", dir_fd=descriptor)
            descriptor, parent = os.open("d", os.O_RDONLY, dir_fd=descriptor), descriptor
            os.close(parent)
        os.close(descriptor)
    assert not Path(folder).exists()


def test_a_worker_with_no_sandbox_gives_a_forks_job_back_unrun(dashboard, do, tmp_path):
    job = do(dashboard.add(f"touch {tmp_path}/ran", is_trusted=False), use_bubblewrap=False)
    assert job.releases == ["this worker has no sandbox, and so runs no fork's code."]
    assert not (tmp_path / "ran").exists()
