"""A host with another data folder fetches what it needs of a repository."""

import pytest

from dashboard.jobs.configs import _config
from dashboard.models import Project
from dashboard.pipeline import claims
from dashboard.projects.settings import remove_project
from tests.support.repository import Repository
from tests.support.team import BAD, Team
from workers.protocol import ATTEMPT_HEADER


@pytest.fixture
def move_to(tmp_path, monkeypatch):
    def move(host):
        monkeypatch.setenv("BOUNDWATCH_HOME", str(tmp_path / host))
        _config.cache_clear()

    return move


def test_it_serves_the_source_of_a_forks_commit_that_is_on_no_branch(green, move_to, client, settings):
    Project.objects.update(forks="build")
    sha = green.push(1, BAD, is_fork=True)
    claim = claims.claim(green.look().worker())
    move_to("web")
    headers = {"Authorization": f"Bearer {settings.WORKER_TOKEN}", ATTEMPT_HEADER: claim.attempt}
    answer = client.get(f"/api/v1/worker/jobs/{claim.job}/source", headers=headers)
    assert (claim.sha, answer.status_code) == (sha, 200)


def test_it_knows_a_tag_and_a_branch_once_another_host_has_polled(green, move_to, client):
    move_to("web")
    assert client.get("/api/v1/projects/project/compare?base=v1").status_code == 404
    move_to("home")
    green.repo.git("tag", "v1")
    green.repo.git("branch", "stable")
    green.commit(BAD)
    green.work()
    move_to("web")
    assert client.get("/api/v1/projects/project/compare?base=v1").json()["count"] > 0
    assert "stable" in client.get("/p/project/history/").text


def test_hosts_that_take_turns_follow_a_force_push_whose_old_commits_are_gone(green, move_to):
    first = green.repo.git("rev-parse", "HEAD")
    green.commit(BAD)
    green.work().repo.git("reset", "--hard", first)
    green.commit(), green.commit(BAD + 1)
    green.repo.git("reflog", "expire", "--expire=now", "--all")
    green.repo.git("gc", "--prune=now")
    move_to("background")
    assert (green.work().statuses(), Project.objects.get().fetch_error) == (["pass", "pass", "fail"], "")


def test_a_new_project_does_not_get_the_mirror_of_a_removed_one_with_its_name(green, move_to, tmp_path):
    private = green.repo.git("rev-parse", "HEAD")
    move_to("web")
    remove_project(green.project)
    (other := Team(Repository(tmp_path / "other"))).commit(BAD)
    project = other.track(name="project").project
    move_to("home")
    assert (project.resolve(private), project.resolve("main")) == (None, other.repo.git("rev-parse", "HEAD"))
