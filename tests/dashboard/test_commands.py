"""What the site's commands say."""

import importlib

import pytest
from click.testing import CliRunner

from collectors.errors import ConfigError
from dashboard.models import Forge
from tests.support.forges import TOKEN


@pytest.fixture
def run(history, monkeypatch):
    def run(name, *arguments, token=None):
        module = importlib.import_module(f"dashboard.commands.{name}")
        monkeypatch.setattr(module, "start_and_migrate", lambda: None)
        env = {"BOUNDWATCH_FORGE_TOKEN": token}
        return CliRunner().invoke(module.command, arguments, env=env, catch_exceptions=False).stdout

    return run


def test_connect_names_what_is_missing_and_can_replace_the_secret(run, team, lab):
    team.commit()
    team.track()
    arguments = ["project", "--kind=gitlab"]
    for missing, given in (
        ("--url", [f"--url={lab.url}"]),
        ("--repository", ["--repository=team/kernels"]),
        ("BOUNDWATCH_FORGE_TOKEN", []),
    ):
        with pytest.raises(ConfigError, match=missing):
            run("connect", *arguments)
        arguments += given
    first = run("connect", *arguments, token=TOKEN)
    assert run("connect", "project") == first
    renewed = run("connect", "project", "--new-secret")
    assert [Forge.objects.get().webhook_secret in it for it in (first, renewed)] == [False, True]


@pytest.mark.parametrize(("scope", "option"), [("read", "--user"), ("upload", "--project")])
def test_token_names_the_option_that_its_scope_needs(run, scope, option):
    with pytest.raises(ConfigError, match=option):
        run("token", "create", "--name=mine", f"--scope={scope}")


def test_user_says_what_became_of_the_account(run):
    assert [run("user", "ada", *it) for it in ([], ["--disable"], ["--enable", "--admin"], [])] == [
        "ada: created; no role yet.\n",
        "ada: disabled; no role yet.\n",
        "ada: enabled; administrator.\n",
        "ada: administrator.\n",
    ]


def test_track_tells_a_project_that_ci_builds_how_to_upload(run, team):
    team.commit()
    said = run("track", str(team.repo.path), "--builder=ci")
    assert all(it in said for it in ("--scope upload --name ci --project project", "check --upload"))
    with pytest.raises(ConfigError, match="own CI does its builds"):
        run("track", str(team.repo.path), "--rerun")
