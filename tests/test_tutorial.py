"""The commands of docs/tutorial.md give the output that it shows."""

import os
import re
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.command import COMMAND
from tests.support.site import Site

ROOT = Path(__file__).parents[1]
TUTORIAL = (ROOT / "docs/tutorial.md").read_text()

_END_OF_STEP = "-- end of step --"
_A_NEWCOMER = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
    "CUDA_VISIBLE_DEVICES": "",
}


class Step(NamedTuple):
    command: str
    shown: list[str]


def steps():
    """Those of the `console` blocks. The `sh` block installs Boundwatch, which the tests already have."""
    text = "".join(re.findall(r"(?ms)^```console\n(.*?)^```", TUTORIAL))
    parts = [part.splitlines() for part in re.split(r"(?m)^\$ ", text)[1:]]
    return [Step(command, shown) for command, *shown in parts]


def type_into_one_shell(commands, folder, env):
    """Returns what each command printed. `$?` lasts from one command to the next."""
    script = [f'boundwatch() {{ {shlex.join(COMMAND)} "$@"; }}']
    for command in commands:
        script += [command, f"status=$?; echo '{_END_OF_STEP}'; (exit $status)"]
    output = subprocess.run(
        ["bash", "-c", "\n".join(script)],
        cwd=folder,
        env=os.environ | _A_NEWCOMER | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ).stdout
    return output.split(f"{_END_OF_STEP}\n")[:-1]


def assert_shows(step, printed, has_same_compiler):
    """Each line on the page starts a printed line, in the same order."""

    def comparable(line):
        if has_same_compiler or line.isdigit():
            return line
        return " ".join(re.sub(r"\d+|█+", "#", line).split())

    remaining = map(comparable, printed.splitlines())
    for line in step.shown:
        assert any(actual.startswith(comparable(line)) for actual in remaining), (
            f"`{step.command}` did not print:\n{line}\nIt printed:\n{printed}"
        )


def test_the_tutorial_leads_from_a_red_pull_request_to_its_fix(tmp_path, nvcc):
    release = re.search(r"figures are from CUDA (\d+\.\d+)", TUTORIAL)[1]
    version = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=True).stdout
    has_same_compiler = f"release {release}," in version
    clone, site = tmp_path / "boundwatch", Site(tmp_path, CUDA_VISIBLE_DEVICES="")
    clone.mkdir()
    (clone / "dashboard").symlink_to(ROOT / "dashboard")
    *typed, serve = steps()

    outputs = type_into_one_shell([step.command for step in typed], clone, site.env)
    for step, printed in zip(typed, outputs, strict=True):
        assert_shows(step, printed, has_same_compiler)

    assert serve.command == "boundwatch serve"
    with site.serving("--no-worker"):  # on a free port; tests/whole_way/ covers the site's builds and alerts
        assert_shows(serve, site.output.replace(site.url, "http://127.0.0.1:8000"), has_same_compiler)
        subjects = [commit["subject"] for commit in site.items("reactor", "commits")]
    assert subjects == ["Model more species", "Add the reaction kernel"]
