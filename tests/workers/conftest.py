import contextlib
import os
import random
import subprocess

import pytest

from tests.support.command import COMMAND
from tests.support.tools import need
from tests.workers.dashboard import TOKEN, Dashboard
from workers.client import Client
from workers.job import run_job_on
from workers.node import Node
from workers.runner import Runner
from workers.sandbox import why_no_sandbox


@pytest.fixture(scope="session")
def bubblewrap():
    need(why_no_sandbox() is None, "a working bubblewrap")


@pytest.fixture
def dashboard(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_HOME", str(tmp_path / "node"))
    with Dashboard(repo) as dashboard:
        yield dashboard


@pytest.fixture
def do(dashboard, bubblewrap):
    """Does the next job in this process, with a runner of these settings."""

    def do(job, **settings):
        client, node = Client(dashboard.url, TOKEN), Node("node", ["default"], Runner(**settings))
        run_job_on(client, client.claim(node.describe()), node, lambda: False)
        return job

    return do


@pytest.fixture
def start(dashboard, tmp_path):
    """Starts `boundwatch worker`, and ends it after the test."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, joining=("--url", dashboard.url, "--token", TOKEN), under=(), **env):
            output = tmp_path / f"worker-{random.randrange(10**9)}.log"
            with output.open("w") as file:
                command = [*under, *COMMAND, "worker", *joining, *map(str, arguments)]
                process = subprocess.Popen(command, env=os.environ | env, stdout=file, stderr=file)
            process.output = output.read_text
            stack.callback(lambda: print(process.output()))
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        yield start


@pytest.fixture
def forever():
    """A time for `sleep` by which its process can be found."""
    return f"300.{random.randrange(10**9)}"
