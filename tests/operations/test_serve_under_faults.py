import os
import random
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from benchmarks.fleet.cluster import kill_tree
from benchmarks.fleet.repositories import compile_cubins, make_repository
from dashboard.pipeline import claims
from tests.operations.driving import Node, query, site_in
from tests.support.command import COMMAND
from tests.support.services import is_listening, running_with, wait_for
from tests.support.team import Team
from tests.support.tools import need
from workers.client import Client, SiteUnavailable
from workers.protocol import ATTEMPT_HEADER, ClaimRequest, Upload, encode_upload
from workers.sandbox import why_no_sandbox
from workers.usage import process_tree


def test_killing_all_of_serve_in_a_build_loses_nothing_and_leaves_no_build(tmp_path, nvcc):
    nap = f"600.{random.randrange(10**9)}"
    files = {
        "boundwatch.toml": b"[[build]]\ncommand = 'sleep $NAP; cp k.bin k.cubin'",
        "k.bin": compile_cubins()["left", 512],
    }
    # A lease that outlasts the test: the job must come back without it.
    site = site_in(tmp_path, BOUNDWATCH_BUILD_ENV="NAP", NAP=nap, BOUNDWATCH_LEASE_SECONDS="3600")
    site.track(make_repository(tmp_path / "project", [files] * 4), "--public")
    with site.serving():
        wait_for(lambda: running_with(nap))
        # All but the build itself, which has to end with them.
        build = {it.pid for worker in running_with("embedded") for it in process_tree(worker)[1:]}
        for process in [it for it in process_tree(site.process.pid) if it.pid not in build]:
            os.kill(process.pid, signal.SIGKILL)
    site.env["NAP"] = "0"
    with site.serving():
        assert site.statuses("project", 4) == ["pass"] * 4
        assert not running_with(nap)
    assert query(site, "SELECT count(*), sum(faults) FROM dashboard_job") == [(4, 0)]
    assert query(site, "SELECT count(*) FROM dashboard_run") == [(4,)]


def test_the_lock_that_a_killed_git_left_is_removed_once_it_is_old(team):
    team.commit()
    (lock := team.track().project.mirror.folder / "refs/heads/main.lock").touch()
    team.commit()
    for age_seconds, commits in ((0, 1), (60, 2)):
        os.utime(lock, (time.time() - age_seconds,) * 2)
        assert team.look().project.commits.count() == commits


@pytest.fixture
def cramped(tmp_path, repo):
    """A site whose home and temporary folders share a real file system of 32 MiB."""
    need(why_no_sandbox() is None, "a working bubblewrap")
    site, team = site_in(tmp_path, BOUNDWATCH_WORKER_TOKEN="shared"), Team(repo)
    site.home.mkdir()
    site.shas = [team.commit(), team.commit()]
    mount = ["bwrap", "--dev-bind", "/", "/", "--size", str(32 << 20), "--tmpfs", site.home]
    script = f'"$@" track {repo.path} --public --poll=1 && exec "$@" serve --no-worker --port={site.port}'
    env = os.environ | site.env | {"TMPDIR": str(site.home)}
    with subprocess.Popen([*mount, "sh", "-c", script, "sh", *COMMAND], env=env) as process:
        try:
            wait_for(lambda: is_listening(site.port) or process.poll() is not None)
            site.inside = Path(f"/proc/{process_tree(process.pid)[1].pid}/root{site.home}")
            yield site, team
        finally:
            kill_tree(process.pid)


def test_a_full_disk_on_the_site_is_waited_out_and_blames_no_commit(cramped):
    site, team = cramped
    node = Node(site, "shared")
    claim = node.claim()
    upload = encode_upload(Upload(team.report(claim["sha"]), os.urandom(4 << 20).hex()))
    with pytest.raises(OSError, match="No space"):
        (site.inside / "filler").write_bytes(bytes(32 << 20))

    for answer in (node.call(claim, "source"), node.call(claim, "report", upload), node.ask()):
        assert (answer.status_code, answer.text) == (503, "The disk of the site's home folder is full.")
    with pytest.raises(SiteUnavailable, match="home folder is full"):
        Client(site.url, "shared").claim(ClaimRequest("node", ["default"]))
    team.commit()
    time.sleep(2.5)  # for a fetch or two to fail
    assert {it["status"] for it in site.items("project", "commits")} == {"pending"}

    (site.inside / "filler").unlink()
    assert node.call(claim, "source").status_code == 200
    assert node.call(claim, "report", upload).status_code == 204
    for _ in range(2):
        claim = wait_for(node.claim, 30)
        assert node.call(claim, "source").status_code == 200
        node.call(claim, "report", encode_upload(Upload(team.report(claim["sha"]), "")))
    assert site.statuses("project", 3) == ["pass"] * 3


def test_a_lost_mirror_is_fetched_again_and_a_missing_submodule_is_the_commits_fault(team, client, settings):
    def source():
        claim = claims.claim(team.worker())
        headers = {"Authorization": f"Bearer {settings.WORKER_TOKEN}", ATTEMPT_HEADER: claim.attempt}
        return [
            client.get(f"/api/v1/worker/jobs/{claim.job}/source", headers=headers).status_code
            for _ in range(2)
        ]

    team.commit()
    shutil.rmtree(team.track().project.mirror.folder)
    assert source() == [200, 200]

    team.repo.write({".gitmodules": '[submodule "part"]\npath = part\nurl = ../nowhere\n'})
    team.repo.git("add", ".gitmodules")
    team.repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},part")
    team.repo.git("commit", "--message", "Add a submodule")
    team.track()
    assert source() == [422, 422]
