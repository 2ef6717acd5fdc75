import random
import signal
import socket

import pytest

from tests.support.command import boundwatch
from tests.support.marks import first_and_thorough
from tests.support.services import free_port, is_listening, running_with, wait_for
from tests.support.site import Site
from tests.support.tools import need
from workers.sandbox import why_no_sandbox


def building(repo, command):
    return repo.commit(
        {"boundwatch.toml": f"[[build]]\ncommand = '{command}'", "k.cu": "__global__ void k() {}"}
    )


@pytest.mark.parametrize("ending", first_and_thorough([signal.SIGINT, signal.SIGKILL]))
def test_stopping_in_a_build_leaves_nothing_running_and_loses_no_job(tmp_path, repo, ending):
    seconds = f"600.{random.randrange(10**9)}"
    building(repo, f"sleep {seconds}")
    site = Site(tmp_path)
    site.track(repo.path, "--public")
    for _ in range(2):
        with site.serving():
            wait_for(lambda: running_with(seconds), 45)  # less than a lease
            site.process.send_signal(ending)
            wait_for(lambda: not running_with(seconds) and not is_listening(site.port))


def test_a_build_sees_neither_the_data_folder_nor_the_servers_environment(tmp_path, repo, nvcc):
    need(why_no_sandbox() is None, "a working bubblewrap")
    site = Site(tmp_path, PLANTED="planted-value")
    sha = building(repo, f"cat {site.home}/worker-token /proc/*/environ; nvcc -arch=sm_90 -cubin k.cu")
    assert site.track(repo.path, "--public").stderr == ""
    with site.serving():
        assert site.statuses("project", 1) == ["pass"]
        log = site.get(f"/p/project/c/{sha}/log/").text
    assert "LANG=C.UTF-8" in log
    assert "planted-value" not in log
    assert (site.home / "worker-token").read_text() not in log


def test_a_port_in_use_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = boundwatch("serve", "--port", port, env=Site(tmp_path).env)
    assert (result.returncode, result.stderr) == (
        2,
        f"boundwatch: Port {port} is in use. Choose another with --port.\n",
    )


def test_an_unreachable_repository_gets_one_line(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"git://127.0.0.1:{closed.getsockname()[1]}/k.git"
        result = boundwatch("track", url, env=Site(tmp_path).env)
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert result.stderr.startswith(f"boundwatch: Cannot fetch {url}: ")


@pytest.mark.parametrize(
    "name", ["BOUNDWATCH_DATABASE_URL", "BOUNDWATCH_BROKER_URL", "BOUNDWATCH_EMAIL_URL", "BOUNDWATCH_URL"]
)
def test_a_bad_setting_gets_one_line_that_does_not_repeat_it(tmp_path, name):
    result = boundwatch(
        "serve", "--port", free_port(), env=Site(tmp_path, **{name: "user:hunter2@nowhere"}).env, timeout=120
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1)
    assert result.stderr.startswith(f"boundwatch: {name} must look like")
    assert "hunter2" not in result.stderr


def test_the_migrations_match_the_models(tmp_path):
    result = boundwatch("django", "makemigrations", "--check", "--dry-run", env=Site(tmp_path).env)
    assert (result.returncode, result.stdout) == (0, "No changes detected\n")
