import pytest

from collectors.errors import BoundwatchError
from dashboard.models import Job, Project
from dashboard.pipeline.polling import poll_project
from dashboard.projects.tracking import Tracking, track
from tests.dashboard.conftest import CONFIG
from tests.support.repository import Repository


def tracked(history):
    return [commit.sha for commit in history.project.branch_commits()]


def test_the_last_first_parent_commits_are_tracked(history):
    first = history.repo.commit({"boundwatch.toml": CONFIG})
    history.repo.commit(subject="Too old")
    newer = history.repo.commit()
    history.repo.git("switch", "--create", "side", first)
    history.repo.commit(subject="Merged in")
    history.repo.git("switch", "main")
    history.repo.git("merge", "--no-ff", "--no-edit", "side")
    assert tracked(history.track(last=2)) == [history.repo.git("rev-parse", "HEAD"), newer]


def test_tracking_again_keeps_the_settings_and_does_no_double_work(history):
    history.grow(2, is_public=True, notify=["a@example.invalid"]).track(notify=["b@example.invalid"])
    assert (history.synced.jobs, Job.objects.count(), Project.objects.count()) == (0, 2, 1)
    assert (history.project.is_public, history.project.notify) == (
        True,
        ["a@example.invalid", "b@example.invalid"],
    )


def test_polling_finds_every_new_commit_and_stays_on_its_branch(history):
    history.grow(1, last=1)
    new = [history.repo.commit() for _ in range(3)]
    history.repo.git("switch", "--create", "side")
    history.repo.commit(subject="Elsewhere")
    poll_project(history.project)
    assert tracked(history) == [*reversed(new), history.shas[0]]


def test_a_repository_that_goes_away_is_shown_and_loses_nothing(history):
    history.grow(1).repo.path.rename(history.repo.path.with_name("moved"))
    poll_project(history.project)
    assert Project.objects.get().fetch_error.startswith("Cannot fetch")
    assert tracked(history) == history.shas


def test_one_commit_can_be_tracked_alone(history):
    history.grow(3, commits=["HEAD~1"])
    history.repo.commit()
    poll_project(history.project)
    assert [commit.sha for commit in history.project.commits.all()] == [history.shas[1]]


def test_the_servers_config_serves_commits_that_have_none(history, tmp_path):
    history.shas = [history.repo.commit({"main.c": ""}), history.repo.commit({"boundwatch.toml": CONFIG})]
    history.track()
    assert history.statuses() == ["error", "pending"]
    assert "--config" in history.commit(0).problem
    (tmp_path / "kept.toml").write_text('[[build]]\nname = "kept"\ncommand = "make"')
    history.track(config=tmp_path / "kept.toml")
    assert [history.commit(n).jobs.get().build for n in (0, 1)] == ["kept", "default"]


def test_a_commit_with_no_config_anywhere_has_its_build_worked_out(history):
    history.shas = [history.repo.commit({"k.cu": ""})]
    assert history.track().statuses() == ["pending"]
    assert history.commit(0).jobs.get().build == "default"


def test_a_commits_bad_config_is_its_error(history):
    history.shas = [history.repo.commit({"boundwatch.toml": '[[build]]\ncomand = "make"'})]
    assert history.track().statuses() == ["error"]
    assert 'Did you mean "command"?' in history.commit(0).problem


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "/no/such/folder"}, "no such folder"),
        ({"commits": ["nowhere"]}, 'has no commit "nowhere"'),
        ({"commits": ["--upload-pack=touch pwned"]}, "has no commit"),
        ({"branch": "nowhere"}, 'has no branch "nowhere"'),
        ({"name": "../escape"}, 'such as "escape"'),
        ({"notify": ["a@example.invalid\nBcc: b@example.invalid"]}, "is not an email address"),
    ],
)
def test_bad_input_is_named_and_stores_nothing(history, options, message):
    history.repo.commit()
    with pytest.raises(BoundwatchError, match=message):
        track(Tracking(**{"source": str(history.repo.path)} | options))
    assert not Project.objects.exists()


def test_an_empty_repository_is_named_as_such(history):
    with pytest.raises(BoundwatchError, match="no commit"):
        history.track()


def test_another_repository_of_the_same_name_does_not_take_a_project_over(history, tmp_path):
    history.grow(1)
    other = Repository(tmp_path / "elsewhere/project")
    other.commit()
    with pytest.raises(BoundwatchError, match="Choose another with --name"):
        track(Tracking(source=str(other.path)))
