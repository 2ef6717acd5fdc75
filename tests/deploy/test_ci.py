import json
import os
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.deploy.files import DEPLOY, ROOT, attempt, output, tool
from tests.support.repository import Repository

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
BASE = "main$(touch${IFS}injected)`touch${IFS}injected`;'\""
KERNEL = "__global__ void __launch_bounds__({}) {}(float* x) {{ *x = 1; }}\n"
CONFIG = """
[[build]]
name = "main"
command = "nvcc -arch=sm_90 -cubin k.cu"
[[launch]]
kernel = "*"
block = [256]
"""
# Where only the script's own work is in question, this says what `check` would have been given.
RECORDER = f"""#!{sys.executable}
import json, os, subprocess, sys
def git(*words): return subprocess.run(["git", *words], capture_output=True, text=True).stdout.strip()
print(json.dumps([sys.argv[1:], git("rev-parse", "HEAD"), git("merge-base", "HEAD", "refs/boundwatch/base"),
                  os.environ.get("BOUNDWATCH_TOKEN")]))
"""


@pytest.fixture(scope="module")
def pull(tmp_path_factory):
    """A pull request that adds a failure to a base that has one, and has moved far ahead since."""
    repo = Repository(tmp_path_factory.mktemp("forge") / "project")
    fork_point = repo.commit({"boundwatch.toml": CONFIG, "k.cu": KERNEL.format(128, "old")})
    head = repo.commit({"k.cu": KERNEL.format(128, "old") + KERNEL.format(128, "added")})
    tip = fork_point
    for _ in range(60):
        tip = repo.git("commit-tree", "-p", tip, "-m", "Later", f"{fork_point}^{{tree}}")
    merge = repo.git("commit-tree", "-p", tip, "-p", head, "-m", "Trial", f"{head}^{{tree}}")
    for name, sha in ((BASE, tip), ("trial", merge)):
        repo.git("branch", name, sha)
    return SimpleNamespace(url=repo.path.as_uri(), fork_point=fork_point, head=head, merge=merge)


@pytest.fixture
def clone(pull, tmp_path):
    output("git", "clone", "--quiet", "--depth=1", "--branch=trial", pull.url, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture
def recorder(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/boundwatch").write_text(RECORDER)
    (tmp_path / "bin/boundwatch").chmod(0o755)
    return tmp_path / "bin"


def run_action(clone, programs, head, **inputs):
    """As GitHub's runner does, with its expressions filled in."""
    (step,) = ACTION["runs"]["steps"]
    values = {f"inputs.{name}": it["default"] for name, it in ACTION["inputs"].items()}
    values |= {
        f"inputs.{name}": value for name, value in {"base": BASE, "install": "false", **inputs}.items()
    }
    values["github.event.pull_request.head.sha"] = head
    env = {name: values[text.strip("${} ")] for name, text in step["env"].items()}
    env |= {name: str(clone.parent / name) for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
    env |= {"GITHUB_ACTION_PATH": str(ROOT), "RUNNER_TEMP": str(clone.parent)}
    env["PATH"] = f"{programs}:{os.environ['PATH']}"
    return attempt("bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"], cwd=clone, env=env)


def test_the_action_and_its_example_pass_actionlint(tmp_path):
    repo = Repository(tmp_path / "project")
    example = (
        (DEPLOY / "ci/github-workflow.yml").read_text().replace("your-organisation/boundwatch@main", "./")
    )
    # actionlint reads an action's inputs and outputs, but its steps only as those of a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-24.04", "steps": ACTION["runs"]["steps"]}
    steps = yaml.dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"steps": job}})
    repo.write({".github/workflows/example.yml": example, ".github/workflows/steps.yml": steps})
    shutil.copy(ROOT / "action.yml", repo.path)
    output(tool("actionlint"), "-shellcheck", tool("shellcheck"), cwd=repo.path)
    assert not any("${{" in step["run"] for step in ACTION["runs"]["steps"])


def test_the_action_fails_a_shallow_pull_request_for_only_what_it_added(pull, clone, nvcc):
    result = run_action(clone, Path(sys.executable).parent, pull.head)
    assert result.returncode == 1, result.stderr
    outputs = dict(re.findall(r"(\w+)=(.*)", (clone.parent / "GITHUB_OUTPUT").read_text()))
    assert outputs["status"] == "fail"
    assert "added" in (clone.parent / "GITHUB_STEP_SUMMARY").read_text()
    junit = Path(outputs["reports"], "boundwatch.xml").read_text()
    assert junit.count("<failure") == 1 and Path(outputs["reports"], "boundwatch.sarif").stat().st_size
    assert output("git", "rev-parse", "HEAD", cwd=clone).strip() == pull.merge
    assert not list(clone.parent.rglob("injected"))


@pytest.mark.parametrize("token", ["a-token", ""], ids=["member", "fork"])
def test_the_action_uploads_the_head_only_with_a_token(pull, clone, recorder, token):
    url, builds = "https://boundwatch.example.org", "one; touch injected\n--two\n"
    result = run_action(clone, recorder, pull.head, url=url, token=token, builds=builds)
    arguments, *seen = json.loads(result.stdout)
    assert seen == [pull.head, pull.fork_point, token]
    assert (f"--upload={url}" in arguments) == bool(token)
    assert {"--build=one; touch injected", "--build=--two"} <= set(arguments)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"base": "--upload-pack=touch injected"}, "is no branch, tag or commit"),
        ({"base": "gone"}, 'Cannot fetch the base "gone"'),
        ({"directory": "nowhere"}, 'There is no folder "nowhere"'),
        ({"head": "0" * 40}, "neither the pull request's head"),
    ],
)
def test_what_keeps_the_action_from_checking_is_an_error_and_no_failure(
    pull, clone, recorder, inputs, message
):
    result = run_action(clone, recorder, **{"head": pull.head, **inputs})
    assert (result.returncode, result.stdout) == (2, "") and message in result.stderr


@pytest.mark.parametrize("event", ["merged_result", "merge_train"])
def test_the_gitlab_job_checks_a_merge_request_against_its_base(pull, clone, recorder, tmp_path, event):
    source = Repository(tmp_path / "boundwatch")
    source.commit({"deploy/ci/check.sh": (DEPLOY / "ci/check.sh").read_text()})
    job = yaml.safe_load((DEPLOY / "ci/gitlab.yml").read_text())[".boundwatch"]
    env = {
        "PATH": f"{recorder}:{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
        "BOUNDWATCH_REPOSITORY": source.path.as_uri(),
        "BOUNDWATCH_CI_INSTALL": "false",
        "BOUNDWATCH_CI_URL": "https://boundwatch.example.org",
        "BOUNDWATCH_TOKEN": "a-token",
        "CI_PROJECT_DIR": str(clone),
        "CI_MERGE_REQUEST_EVENT_TYPE": event,
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": pull.fork_point,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": pull.head,
        "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": BASE,
    }
    arguments, head, base, token = json.loads(
        output("sh", "-ec", "\n".join(job["script"]), cwd=clone, env=env)
    )
    assert f"--junit={clone}/{job['artifacts']['reports']['junit']}" in arguments
    if event == "merged_result":
        assert (head, base, token) == (pull.head, pull.fork_point, "a-token")
    else:
        assert (head, token) == (pull.merge, None) and base not in ("", pull.fork_point)


def test_the_example_may_read_its_own_run_as_uploading_sarif_in_a_private_repository_needs():
    permissions = yaml.safe_load((DEPLOY / "ci/github-workflow.yml").read_text())["permissions"]
    assert permissions == {"actions": "read", "contents": "read", "security-events": "write"}


def test_code_scanning_is_not_given_what_is_waived(repo, nvcc):
    waiver = '[[waiver]]\nkernel = "old"\nrule = "launch-bound"\nreason = "Known"\n'
    repo.commit(
        {"boundwatch.toml": CONFIG + waiver, "k.cu": KERNEL.format(128, "old") + KERNEL.format(128, "added")}
    )
    assert run_action(repo.path, Path(sys.executable).parent, "", base="").returncode == 1
    (report,) = repo.path.parent.glob("boundwatch.*/boundwatch.sarif")
    results = json.loads(report.read_text())["runs"][0]["results"]
    assert {it["properties"]["kernel"] for it in results} == {"added"}


@pytest.mark.parametrize(("file", "installed"), [("gpu/CMakeLists.txt", "cmake ninja"), ("Makefile", "")])
def test_a_cmake_project_gets_cmake_where_the_runner_has_none(repo, tmp_path, file, installed):
    """The installers would need a network, so these only say what they were asked for."""
    source, programs = Repository(tmp_path / "boundwatch"), tmp_path / "bin"
    pip = '#!/bin/sh\nshift 5; echo "#!/bin/sh\necho $*" > "${0%/*}/cmake"; chmod +x "${0%/*}/cmake"'
    source.write(
        {
            "deploy/ci/check.sh": (DEPLOY / "ci/check.sh").read_text(),
            "deploy/install.sh": "",
            ".venv/bin/python": pip,
            ".venv/bin/boundwatch": '#!/bin/sh\nif [ "$1" = check ] && command -v cmake >/dev/null; then cmake; fi',
        }
    )
    for path in (source.path / ".venv/bin").iterdir():
        path.chmod(0o755)
    programs.mkdir()
    for name in ("sh", "env", "git", "dirname", "chmod"):
        (programs / name).symlink_to(shutil.which(name))
    repo.commit({file: ""})
    command = (shutil.which("bash"), source.path / "deploy/ci/check.sh", tmp_path)
    assert output(*command, cwd=repo.path, env={"PATH": str(programs)}).strip() == installed
