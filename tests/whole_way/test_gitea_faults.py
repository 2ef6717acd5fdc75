"""What only a real Gitea shows: how it answers for a deleted pull request, and for a token with too few scopes."""

import pytest

from benchmarks.fleet.gitea import REPOSITORY
from collectors.errors import ConfigError
from dashboard.connections.connecting import connect
from dashboard.connections.writes import want_comment
from dashboard.forges.client import Connection
from dashboard.projects.tracking import Tracking, track
from tests.support.background import write_to_forges
from tests.support.gitea import gitea
from tests.support.services import wait_for
from tests.support.team import BAD, Team


@pytest.fixture(scope="module")
def forge():
    with gitea() as forge:
        yield forge


@pytest.fixture
def team(db, repo, forge, tmp_path, monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_HOME", str(tmp_path / "home"))
    team = Team(repo)
    forge.call("POST", "/user/repos", name="kernels", private=True, default_branch="main")
    team.commit()
    repo.git("push", forge.remote(), "main")
    wait_for(lambda: forge.request("GET", f"{REPOSITORY}/branches/main").is_success)
    team.project, _ = track(Tracking(source=forge.remote()))
    yield team
    forge.call("DELETE", REPOSITORY)


def test_a_deleted_pull_request_closes_and_the_others_go_on(team, forge):
    def open_failing(branch):
        team.repo.git("switch", "--create", branch, "main")
        sha = team.commit(BAD)
        team.repo.git("push", forge.remote(), branch)
        return forge.open_pull(branch), sha

    connection = connect(team.project, "gitea", Connection(forge.url, "team/kernels", forge.tokens["team"]))
    doomed, _ = open_failing("doomed")
    team.work()
    forge.call("DELETE", f"{REPOSITORY}/issues/{doomed}")
    want_comment(connection, doomed, "With advice", True)
    write_to_forges()
    other, sha = open_failing("other")
    team.work()
    assert (team.pull(doomed).state, connection.writes.exclude(state="sent").count()) == ("closed", 0)
    assert (forge.statuses(sha)[-1]["status"], len(forge.comments(other))) == ("failure", 1)


def test_a_token_that_lacks_a_scope_and_another_repository_are_refused(team, forge):
    for lacking, scopes in (
        ("repository", ["read:repository", "write:issue"]),
        ("issue", ["write:repository"]),
    ):
        token = forge.call("POST", "/users/team/tokens", name=lacking, scopes=scopes)["sha1"]
        with pytest.raises(ConfigError, match=rf"required=\[write:{lacking}\]"):
            connect(team.project, "gitea", Connection(forge.url, "team/kernels", token))
    forge.call("POST", "/user/repos", name="other", auto_init=True)
    with pytest.raises(ConfigError, match="team/other is another repository"):
        connect(team.project, "gitea", Connection(forge.url, "team/other", forge.tokens["team"]))
    forge.call("PATCH", REPOSITORY, name="renamed")
    assert connect(team.project, "gitea", Connection(forge.url, "team/renamed", forge.tokens["team"])).pk
    forge.call("PATCH", "/repos/team/renamed", name="kernels")
