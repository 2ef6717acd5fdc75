import os
import shlex
import sys
from pathlib import Path

import pytest

from tests.support.services import running_with, wait_for
from workers.container import parse_container
from workers.node import Node
from workers.runner import Runner

# As with Docker, the container is no child of the command that starts it, and outlives it.
ENGINE = """#!/bin/sh
name=$1 workspace=$2 network=$3
shift 3
[ "$network" = none ] && isolate=--unshare-net
env > "$0.env"
env -i PATH={path} setsid sh -c '"$@"; exit' - bwrap --unshare-pid --die-with-parent $isolate \\
    --dev-bind / / --proc /proc --tmpfs /tmp {image} --bind "$workspace" /tmp/boundwatch -- "$@" &
echo $! > "$0.$name"
wait $!
"""


@pytest.fixture
def engine(tmp_path, bubblewrap):
    folders = (sys.prefix, sys.base_prefix, Path(__file__).parents[2])
    image = shlex.join(str(word) for folder in folders for word in ("--ro-bind", folder, folder))
    path = shlex.quote(f"{Path(sys.executable).parent}:{os.defpath}")
    (engine := tmp_path / "engine").write_text(ENGINE.format(path=path, image=image))
    engine.chmod(0o755)
    return engine


def test_a_build_runs_in_the_container_that_the_operator_names(dashboard, do, engine, monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_WORKER_TOKEN", "planted")
    monkeypatch.setenv("BOUNDWATCH_BUILD_ENV", "WANTED")
    monkeypatch.setenv("WANTED", "passed on")
    container = parse_container(f"{engine} {{name}} {{workspace}} {{network}}")
    job = do(dashboard.add("echo $PWD $WANTED", is_trusted=False), container=container)
    assert job.upload.log.endswith("/tmp/boundwatch/source passed on\n")
    assert "planted" not in engine.with_suffix(".env").read_text()


def test_a_container_that_ignores_the_network_setting_gets_no_job(dashboard, engine):
    container = parse_container(f"{engine} {{name}} {{workspace}} not-{{network}}")
    node = Node("node", ["default"], Runner(container=container))
    node.examine(lambda: False)
    assert node.describe().trouble == 'the container has a network even when {network} is "none"'


def test_a_container_ends_when_its_job_is_cancelled_or_its_worker_killed(dashboard, start, engine, forever):
    stop = f"sh -c 'touch $0.stopped; kill -9 -$(cat $0.$1)' {engine} {{name}}"
    job = dashboard.add(f"sleep {forever}")
    worker = start("--container", f"{engine} {{name}} {{workspace}} {{network}}", "--container-stop", stop)
    wait_for(lambda: running_with(forever), 30)
    assert dashboard.hellos[0].sandbox == "engine"
    job.state = "cancelled"
    wait_for(lambda: engine.with_suffix(".stopped").exists() and not running_with(forever), 30)

    job.state = "queued"
    wait_for(lambda: running_with(forever), 30)
    worker.kill()
    wait_for(lambda: not running_with(forever), 30)
