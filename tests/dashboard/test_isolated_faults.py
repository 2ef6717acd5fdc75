"""One bad item, or one remote that hangs, holds up nothing else."""

import logging
import socket
from datetime import timedelta

import pytest
from django.utils import timezone

from collectors.checkouts.mirror import Mirror
from collectors.errors import GitError
from dashboard.background.app import app
from dashboard.connections.writes import awake
from dashboard.forges.client import PAGE_SIZE, Connection, ForgeError
from dashboard.forges.gitlab import GitLab
from dashboard.models import Commit, Forge, ForgeWrite, Project
from dashboard.outbox.sending import again
from dashboard.pipeline.polling import poll_project
from tests.support.background import settle_projects, write_to_forges
from tests.support.forges import Pull
from tests.support.repository import Repository
from tests.support.services import running_with, wait_for
from tests.support.team import BAD, Team


@pytest.fixture
def silent():
    """The port of a server that takes connections, and says nothing."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_one_comment_that_the_forge_cannot_serve_pauses_nothing(green, lab):
    answer = lab.answer
    lab.answer = lambda request: (500, {}) if request.path.endswith("/1/notes") else answer(request)
    green.push(1, BAD)
    second, tip = green.work().push(2, BAD), green.commit()
    green.work()
    assert (lab.states(second)[-1:], lab.states(tip, "boundwatch/branch")[-1:]) == (["failed"], ["success"])
    assert (len(lab.bodies(2)), awake().exists()) == (1, True)
    lab.answer = answer
    assert len(green.retry().forge.bodies(1)) == 1


def test_a_null_in_a_list_hides_neither_the_rest_of_its_page_nor_the_next(team, lab):
    team.commit()
    team.track().connect(lab).push(1)
    lab.pulls |= {n: Pull(n, "0" * 40, "gone", False, "closed") for n in range(2, PAGE_SIZE + 5)}
    team.push(100)
    lab.unreadable = {PAGE_SIZE}
    assert set(team.look().project.pulls.values_list("number", flat=True)) == {1, 100}
    assert Forge.objects.get().error == ""


def test_deleted_pull_requests_close_and_one_that_the_list_only_lacks_does_not(green, lab):
    shas = [green.push(number) for number in range(1, 8)]
    green.look()
    lab.pulls, lab.unreadable = {1: lab.pulls[1]}, {1}
    green.look().look()
    assert list(green.project.pulls.filter(state="open").values_list("number", flat=True)) == [1]
    assert [lab.states(sha)[-1] for sha in shas] == ["pending"] + ["canceled"] * 6


def test_a_row_that_cannot_even_be_read_does_not_stop_the_rows_behind_it(green, lab):
    earlier = timezone.now() - timedelta(minutes=1)
    ForgeWrite.objects.update(**again())
    damaged = green.project.forge.writes.create(target="damaged", content={}, due_at=earlier)
    write_to_forges()
    assert list(ForgeWrite.objects.exclude(state="sent")) == [damaged]
    assert "missing required field" in ForgeWrite.objects.get(pk=damaged.pk).note


def test_a_project_that_cannot_be_settled_does_not_stop_the_next(green, lab, monkeypatch, caplog):
    monkeypatch.setitem(app.conf, "task_eager_propagates", False)
    monkeypatch.setattr("dashboard.background.app._faults", {})
    green.project.forge.writes.update(content={})
    (other := Team(Repository(green.repo.path.with_name("other")))).commit()
    other.track()
    Commit.objects.update(is_unsettled=True)
    settle_projects()
    assert "The task settle_project failed, and will be tried again. ValidationError" in caplog.text
    assert [it.project for it in Commit.objects.filter(is_unsettled=True)] == [green.project]


def test_a_remote_that_says_nothing_is_timed_out_shown_and_logged(team, silent, monkeypatch, caplog):
    monkeypatch.setenv("BOUNDWATCH_GIT_SILENCE_SECONDS", "1")
    team.commit()
    team.track()
    Project.objects.update(url=(url := f"git://127.0.0.1:{silent}/kernels.git"))
    poll_project(team.project)
    assert Project.objects.get().fetch_error == f"Cannot fetch {url}: it sent nothing for 1 s"
    assert [it.levelno for it in caplog.records if "sent nothing" in it.getMessage()] == [logging.WARNING]
    assert running_with(url) == []


def test_gits_helpers_end_with_it(tmp_path, silent, monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_GIT_SILENCE_SECONDS", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with pytest.raises(GitError, match="sent nothing"):
        Mirror(tmp_path / "mirror", url := f"http://127.0.0.1:{silent}/kernels.git").fetch()
    assert wait_for(lambda: not running_with(url), 20)


def test_a_remote_that_is_slow_but_keeps_sending_is_not_timed_out(repo, tmp_path, monkeypatch):
    sha = repo.commit({"file": "text"})
    # It stands for ssh, and passes on the first bytes of git's answer one by one.
    (link := tmp_path / "link").write_text(
        '#!/bin/sh\nsh -c "$2" | { for _ in $(seq 20); do dd bs=1 count=1 status=none; sleep 0.2; done; cat; }\n'
    )
    link.chmod(0o755)
    for name, value in {
        "GIT_SSH": link,
        "GIT_SSH_VARIANT": "simple",
        "BOUNDWATCH_GIT_SILENCE_SECONDS": 2,
    }.items():
        monkeypatch.setenv(name, str(value))
    assert Mirror(tmp_path / "mirror", f"nowhere.invalid:{repo.path}").update("main") == sha


def test_a_forge_that_says_nothing_is_timed_out_in_words(silent, monkeypatch):
    monkeypatch.setattr("dashboard.forges.client.TIMEOUT_SECONDS", 0.2)
    with pytest.raises(ForgeError, match=r"did not answer in 0\.2 s"):
        GitLab(Connection(f"http://127.0.0.1:{silent}", "team/kernels")).pulls(1)
