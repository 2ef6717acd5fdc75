import json
import os
import signal
import time

import click
import pytest
import redis

from collectors.errors import ConfigError
from tests.support import services
from tests.support.services import running_with, wait_for
from tests.workers.dashboard import TOKEN
from workers import command
from workers.app import make_app, wake
from workers.home import secret
from workers.joining import membership
from workers.protocol import PROTOCOL
from workers.site_url import record_site_url


def wake_until(condition):
    """As the sweeper does."""
    with make_app() as app:
        wait_for(lambda: condition() or wake(app, "default", jobs=1), 30)


def test_a_node_joins_with_one_command_and_works_until_its_token_is_revoked(
    dashboard, start, forever, bubblewrap
):
    worker = start("--queue", "hopper", "--name", "node-7", "--poll", 0.1, BOUNDWATCH_LOG_FORMAT="json")
    hello = wait_for(lambda: dashboard.hellos)[0]
    assert (hello.worker, hello.queues, hello.protocol) == ("node-7", ["hopper"], PROTOCOL)
    assert (hello.sandbox, hello.trouble) == ("bubblewrap", "")
    assert hello.version and "g++" in [tool.name for tool in hello.tools]

    cancelled = dashboard.add(f"echo half way; sleep {forever}")
    wait_for(lambda: "half way" in cancelled.log_tail)
    cancelled.state = "cancelled"
    wait_for(lambda: not running_with(forever), 30)

    dashboard.answers = {"source": [(503, b"")], "report": [(502, b"")]}  # the site restarts
    finished = dashboard.add("echo whole")
    assert wait_for(lambda: finished.upload).log.endswith("whole\n")

    dashboard.add(f"sleep {forever}")
    wait_for(lambda: running_with(forever))
    dashboard.token = "another"
    assert worker.wait(10) == 2
    *lines, last = worker.output().splitlines()
    assert "it is wrong, expired or revoked" in last and not running_with(forever)
    assert {1, 2} <= {json.loads(line).get("job") for line in lines}
    assert TOKEN not in worker.output()


def test_a_worker_of_a_refused_version_says_why_and_exits(dashboard, start, tmp_path):
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    dashboard.answers["hello"] = [(426, b"This site needs protocol 9. Upgrade the worker.")]
    worker = start(joining=["--token-file", tmp_path / "token"], BOUNDWATCH_URL=dashboard.url)
    assert worker.wait(30) == 2
    assert worker.output().endswith("boundwatch: This site needs protocol 9. Upgrade the worker.\n")


def test_a_worker_that_is_stopped_gives_its_job_back_with_no_fault(dashboard, start, forever):
    job, worker = dashboard.add(f"sleep {forever}"), start()
    wait_for(lambda: running_with(forever))
    worker.send_signal(signal.SIGTERM)
    assert (worker.wait(10), job.releases, running_with(forever)) == (0, [""], [])


def test_only_the_sites_own_home_folder_gives_a_token_and_a_broker(dashboard):
    assert not membership("https://elsewhere.example.org", TOKEN, None).has_broker
    record_site_url(dashboard.url)
    assert membership(dashboard.url, None, None) == (dashboard.url, secret("worker_token"), True)


def test_a_build_that_outlasts_the_visibility_timeout_runs_once(
    dashboard, start, monkeypatch, forever, request
):
    server = services.redis()
    monkeypatch.setenv("BOUNDWATCH_BROKER_URL", url := server.__enter__())
    request.addfinalizer(lambda: server.__exit__(None, None, None))
    monkeypatch.setenv("BOUNDWATCH_VISIBILITY_SECONDS", "1")
    broker = redis.Redis.from_url(url)

    def claims_of(name):
        return sum(claim.worker == name for claim in dashboard.claims)

    start("--name", "first", "--poll", 3600)
    wait_for(lambda: claims_of("first"))
    job = dashboard.add(f"echo began; sleep {forever} || echo ended")
    with make_app() as app:
        wake(app, "default", jobs=1)
    (sleep,) = wait_for(lambda: running_with(forever))

    # A worker that connects takes over what has timed out, and is woken for the same job besides.
    time.sleep(1)
    start("--name", "second", "--poll", 3600)
    wake_until(lambda: claims_of("second") >= 2)
    assert running_with(forever) == [sleep]

    broker.flushall()
    broker.client_kill_filter(_type="normal", skipme=True)
    later = dashboard.add("true")
    wake_until(lambda: later.upload)  # by the second, as the first is still busy

    os.kill(sleep, signal.SIGUSR1)
    assert wait_for(lambda: job.upload).log.count("began") == 1
    assert (job.attempts, job.releases) == (1, [])


def test_a_broker_that_is_away_only_delays_a_job(dashboard, start):
    worker = start("--poll", 0.2, BOUNDWATCH_BROKER_URL=f"redis://127.0.0.1:{services.free_port()}/0")
    wait_for(lambda: dashboard.claims)
    job = dashboard.add("true")
    wait_for(lambda: job.upload)
    worker.terminate()
    assert worker.wait(10) == 0
    assert worker.output().count("Cannot reach the broker") == 1 and "Traceback" not in worker.output()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--url", "boundwatch.example.org"], "must look like https://"),
        (["--url", "http://127.0.0.1:1"], "This worker needs a token"),
        (["--token-file", "/no/such/file"], "Cannot read the token in /no/such/file"),
        (["--token", "two\nlines"], "one line of ASCII text"),
        (["--max-memory", "lots"], "'lots' is no size"),
        (["--gpu", "first"], "a GPU's number, auto or none"),
        (["--name", ""], "one line of at most 200"),
        (["--container", "podman run {workspace}"], "must use {network}"),
        (["--container", "podman run {worksapce}"], 'Did you mean "workspace"?'),
        (["--container-stop", "podman kill {name}"], "needs --container"),
    ],
)
def test_a_bad_option_gets_a_clear_error(dashboard, monkeypatch, arguments, message):
    monkeypatch.setattr(command, "configure_logging", lambda: None)  # it would replace pytest's handlers
    with pytest.raises((ConfigError, click.UsageError)) as error:
        command.command(arguments, standalone_mode=False)
    assert message in str(error.value)
