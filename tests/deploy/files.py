"""The files of deploy/, read as their own tools read them."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from collectors.builds.toolkit import toolkit_folder
from tests.support.tools import need

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def tool(name):
    path = f"{toolkit_folder().with_name('deploy')}/bin:{os.environ['PATH']}"
    return need(shutil.which(name, path=path), f"{name} (.ci/deploy-tools)")


def attempt(*command, env=None, **options):
    env = os.environ | (env or {})
    return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, **options)


def output(*command, **options):
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose_services(folder, host="boundwatch.example.org"):
    """In a copy, after the set-up that the manual gives."""
    shutil.copytree(DEPLOY / "compose", folder, ignore=shutil.ignore_patterns("*.env", "certificates"))
    output(folder / "new-env.sh", host, "internal")
    config = output(tool("docker-compose"), "--profile", "*", "config", "--format", "json", cwd=folder)
    return json.loads(config)["services"]


def image(name):
    """Its variables, its command, and its health check."""
    text = (DEPLOY / f"images/{name}.Dockerfile").read_text()
    pairs = (pair.split("=", 1) for line in re.findall(r"(?m)^ENV (.*)", text) for pair in line.split())
    *check, command = map(json.loads, re.findall(r"CMD (\[.*\])", text))
    return {name: value for name, value in pairs if name != "PATH"}, command, next(iter(check), None)
