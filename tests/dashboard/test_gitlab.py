"""A merge request heeds one pipeline, and "Pipelines must succeed" blocks it unless that passes."""

import pytest

from dashboard.accounts.roles import Role
from dashboard.projects.settings import change_settings
from tests.support.team import BAD, GOOD


@pytest.fixture
def fork(green):
    change_settings(green.project, Role.MAINTAINER, {"forks": "build"})
    green.push(1, BAD, is_fork=True)
    return green


@pytest.mark.parametrize("kind", ["detached", "merged result"])
def test_a_failure_blocks_a_merge_request_that_has_a_pipeline_of_its_own(green, lab, kind):
    green.push(1, BAD)
    lab.run_pipeline(1, kind)
    green.work()
    assert (lab.can_merge(1), [it.ref for it in lab.pipelines].count("topic-1")) == (False, 0)
    green.push(1, GOOD)
    mended = lab.run_pipeline(1, kind)
    green.work()
    assert (lab.can_merge(1), mended.jobs["boundwatch"]) == (True, "success")


def test_a_new_pipeline_gets_the_status_again_and_only_once(green, lab):
    green.push(1, BAD)
    first = lab.run_pipeline(1)
    green.work()
    sent, second = len(lab.statuses), lab.run_pipeline(1)
    green.look().look()
    assert (first.jobs["boundwatch"], second.jobs.get("boundwatch")) == ("failed", "failed")
    assert len(lab.statuses) == sent + 1


def test_a_pipeline_that_starts_after_the_status_gets_it_and_none_stays_pending(green, lab):
    sha = green.push(1, BAD)
    green.look()
    late = lab.run_pipeline(1)
    green.look()
    assert (late.jobs.get("boundwatch"), lab.can_merge(1)) == ("pending", False)
    green.work()
    assert [it.jobs["boundwatch"] for it in lab.pipelines if it.sha == sha] == ["failed", "failed"]


def test_a_result_never_goes_to_the_last_pushs_pipeline_and_that_one_is_canceled(green, lab):
    green.push(1, BAD)
    old = lab.run_pipeline(1, "merged result")
    green.look().push(1, GOOD)
    green.work()
    assert (old.jobs.get("boundwatch"), lab.head_pipeline(1).jobs) == ("canceled", {"boundwatch": "success"})


def test_a_forks_pipeline_gets_the_status_where_the_token_may_write_there(fork, lab):
    lab.may_write_in_fork = True
    lab.run_pipeline(1, in_fork=True)
    fork.work()
    assert lab.head_pipeline(1).jobs == {"test": "success", "boundwatch": "failed"}


def test_where_it_may_not_the_page_says_so_until_a_member_runs_the_pipeline_here(fork, lab, client):
    lab.run_pipeline(1, in_fork=True)
    sha = fork.work().pull().head.sha
    assert (lab.can_merge(1), lab.states(sha), fork.project.forge.error) == (True, ["pending", "failed"], "")
    assert "does not block the merge" in client.get("/p/project/pulls/1/").text
    lab.run_pipeline(1)
    fork.look()
    assert not lab.can_merge(1)
    assert "does not block the merge" not in client.get("/p/project/pulls/1/").text
