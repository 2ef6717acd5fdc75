"""A worker whose /proc is partly covered, as NVIDIA's container runtime covers /proc/driver/nvidia."""

import os
import re
import subprocess

import pytest

from tests.deploy.files import DEPLOY
from tests.support.services import wait_for
from tests.workers.dashboard import TOKEN
from tests.workers.test_isolation import KERNEL

# Each test has a mount namespace of its own, so nothing is covered for anybody else.
_CONTAINER = ("--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
_COVER = "mount -t tmpfs tmpfs /proc/driver && echo the runtime > /proc/driver/seen"
_LOOK = "cat /proc/driver/seen /proc/[0-9]*/cmdline /proc/[0-9]*/environ; readlink /proc/self/exe"


def measured(dashboard, start, setup):
    job = dashboard.add(f"{_LOOK}; nvcc -arch=sm_90 -cubin k.cu", KERNEL, is_trusted=False)
    # The second user namespace has no rights over the first one's mounts, as a worker has none.
    inside = f'{setup} && exec unshare --user --map-user=1000 --map-group=1000 "$@"'
    under = ("unshare", "--user", "--map-root-user", *_CONTAINER, "sh", "-c", inside, "sh")
    worker = start("--require-sandbox", "--gpu=none", "--poll=1", under=under)
    wait_for(lambda: job.upload or "does not work" in worker.output() or "did not start" in worker.output())
    assert job.upload, worker.output()
    assert [kernel.name for kernel in job.upload.report.kernels] == ["k"]
    assert ("the runtime" in job.upload.log, TOKEN in job.upload.log) == (True, False)
    return job.upload.log, worker.output()


def test_with_a_spare_proc_a_build_has_its_own_and_what_is_covered_stays_so(
    dashboard, start, tmp_path, bubblewrap, nvcc
):
    (spare := tmp_path / "spare").mkdir()
    log, output = measured(dashboard, start, f"mount -t proc proc {spare} && {_COVER}")
    assert ("bin/readlink" in log, "/proc/self" in output) == (True, False)


def test_with_none_it_takes_jobs_and_its_builds_see_no_process_at_all(dashboard, start, bubblewrap, nvcc):
    log, output = measured(dashboard, start, _COVER)
    assert ("bin/readlink" in log, "a mount covers /proc/driver" in output) == (False, True)


def test_the_images_start_script_makes_room_for_a_proc_and_keeps_no_right(bubblewrap):
    if os.geteuid():
        pytest.skip("only root can become the image's user")
    rights = "--bounding-set=-all,+sys_admin,+setuid,+setgid,+setpcap"
    worker = """
        grep -E '^(Uid|Cap|NoNewPrivs)' /proc/self/status
        ls /run/boundwatch-proc/proc 2>&1
        bwrap --unshare-all --ro-bind / / --proc /proc readlink /proc/self
    """
    setup = f'{_COVER} && mount -t tmpfs tmpfs /run && exec setpriv --no-new-privs {rights} sh -s sh -c "$1"'
    result = subprocess.run(
        ["unshare", *_CONTAINER, "sh", "-c", setup, "sh", worker],
        input=(DEPLOY / "images/start-worker.sh").read_text(),
        cwd="/",
        capture_output=True,
        text=True,
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert re.findall(r"Cap\w+:\s(\w+)", result.stdout) == ["0" * 16] * 5
    assert "Uid:" + "\t10001" * 4 in result.stdout
    assert ("NoNewPrivs:\t1" in result.stdout, "Permission denied" in result.stdout) == (True, True)
    assert result.stdout.endswith("\n2\n")
