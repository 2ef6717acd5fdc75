import pytest

from collectors.errors import ConfigError
from dashboard.accounts.roles import Role
from dashboard.fleet.presence import note_worker, why_it_waits
from dashboard.models import Job, Mail
from dashboard.pipeline import job_actions
from dashboard.pipeline.pull_lifecycle import approve
from dashboard.projects.settings import change_settings
from tests.support.figures import config_text, launch_text
from tests.support.forges import Pull
from tests.support.team import BAD, BROKEN, CONFIG, GOOD

WAIVER = '[[waiver]]\nkernel = "k"\nrule = "registers"\nreason = "Trust me"\n'
LOOSE = {
    "waives registers for k": CONFIG + WAIVER,
    "lowers registers from fail to off": CONFIG + '[severity]\nregisters = "off"\n',
    "ignores k": config_text(launch_text(block=1024), top='ignore = ["k"]'),
    "no longer declares a launch of k": config_text(),
    "no longer declares a block of 1024 for k": config_text(launch_text(block=256)),
    "drops h100 from the build default": config_text(launch_text(block=1024), devices=()).replace(
        "devices = []", ""
    ),
    "moves the build default from the queue default to secret": config_text(
        'name = "other"\nqueue = "secret"'
    ),
}


@pytest.mark.parametrize("kind", ["hub", "lab"])
def test_a_failure_turns_it_red_with_one_comment_that_a_fix_updates(team, kind, request):
    forge = request.getfixturevalue(kind)
    base = team.commit()
    team.track().connect(forge).work()
    bad = team.push(1, BAD)
    team.work()
    assert forge.states(bad) == ["pending", forge.failed]
    assert forge.statuses[-1]["target_url"].endswith("/p/project/pulls/1/")
    (comment,) = forge.bodies(1)
    assert (
        "| `k` | h100 | registers 40 → 80, largest block 1,024 → 768 | 64 registers for 1024 threads |"
        in comment
    )
    assert f"{bad}/k.cu#L3" in comment

    fixed = team.push(1, GOOD)
    team.work()
    (comment,) = forge.bodies(1)
    assert (forge.states(fixed)[-1], "no new failure" in comment) == ("success", True)
    assert forge.states(base, "boundwatch/branch")[-1] == "success"
    assert not Mail.objects.exists()


def test_with_nothing_to_say_there_is_no_comment(green):
    sha = green.push(1, 41)
    assert (green.work().forge.states(sha)[-1], green.forge.bodies(1)) == ("success", [])


def test_a_failure_already_on_the_base_does_not_fail_the_pull_request(green):
    red = green.commit(BAD)
    sha = green.push(1, BAD + 1)
    green.work()
    assert (green.forge.states(sha)[-1], green.forge.states(red, "boundwatch/branch")[-1]) == (
        "success",
        "failed",
    )
    assert green.pull().summary == "No new failure; 1 of 1 kernel judged; 1 already on the base"


def test_it_is_compared_with_its_merge_base_and_not_with_its_own_last_commit(green):
    green.push(1, BAD)
    green.work().push(1, BAD)
    green.commit(BAD)  # the branch breaks too, but only later
    assert green.work().pull().status == "fail"


def test_a_merge_base_that_was_never_measured_is_measured_first(team, lab):
    old, _ = team.commit(BAD), team.commit(GOOD)
    team.track(last=1).connect(lab).work()
    sha = team.push(1, BAD, start=old)
    team.work(jobs=1)
    assert team.pull().status == "pending"
    assert (team.work().pull().status, {it for _, it in team.built[1:]}) == ("pass", {old, sha})


def test_a_base_that_does_not_build_excuses_nothing(green):
    green.commit(BAD), green.commit(BROKEN)
    green.push(1, BAD)
    assert green.work().pull().status == "fail"


def test_a_head_that_does_not_build_is_an_error_and_never_a_pass(green):
    green.push(1, BROKEN), green.push(2, config="not toml")
    green.work()
    assert [green.pull(it).status for it in (1, 2)] == ["error", "error"]


def test_the_status_waits_for_every_build(green):
    green.push(1, config=CONFIG + config_text('name = "other"\nqueue = "hopper"'))
    assert (green.work().pull().status, green.pull().summary) == ("pending", "Measuring: 1 build to go")
    assert green.work(queues=["hopper"]).pull().status == "pass"


def test_it_goes_ahead_of_a_backfill(team, lab):
    for _ in range(4):
        tip = team.commit()
    team.track().connect(lab)
    sha = team.push(1)
    assert {it for _, it in team.work(jobs=2).built} == {sha, tip}


@pytest.mark.parametrize("start", [None, "main"], ids=["push", "force push"])
def test_a_newer_push_cancels_the_older_ones_jobs_and_leaves_nothing_pending(green, start):
    old = green.push(1, BAD)
    new = green.look().push(1, GOOD, start=start)
    green.work()
    assert old not in {sha for _, sha in green.built}
    assert [green.forge.states(it)[-1] for it in (old, new)] == ["canceled", "success"]


def test_closing_it_cancels_its_jobs_and_reopening_measures_it(green):
    sha = green.push(1)
    green.look().close(1)
    green.repo.git("branch", "--delete", "--force", "topic-1")
    assert (len(green.work().built), green.forge.states(sha)[-1]) == (1, "canceled")
    green.repo.git("branch", "topic-1", sha)
    green.close(1, "open")
    assert green.work().forge.states(sha)[-1] == "success"


@pytest.mark.parametrize("leaves", ["closes", "moves on"])
def test_pull_requests_with_one_head_show_the_worst_until_that_one_leaves(green, leaves):
    sha = green.push(1, BAD)
    green.repo.git("branch", "red", sha)
    sha = green.push(1, BAD)
    green.repo.git("branch", "copy", sha)
    green.forge.pulls[2] = Pull(2, sha, "copy", False, target="red")
    assert [green.work().pull(it).status for it in (1, 2)] == ["fail", "pass"]
    assert [green.forge.states(sha, ref=it)[-1] for it in ("topic-1", "copy")] == ["failed", "failed"]
    assert green.forge.statuses[-1]["description"].startswith("#1 into main: 1 new failure")
    assert "success" not in green.forge.states(sha)
    green.close(1) if leaves == "closes" else green.push(1, BAD)
    assert green.work().forge.states(sha, ref="copy")[-1] == "success"


def test_a_fork_cannot_borrow_a_laxer_config_from_a_second_pull_request(green):
    change_settings(green.project, Role.MAINTAINER, {"forks": "build"})
    green.repo.git("branch", "old", green.commit(config=CONFIG + WAIVER))
    green.commit()
    sha = green.push(1, BAD, is_fork=True)
    green.work().forge.pulls[2] = Pull(2, sha, "main", True, target="old")
    assert "built for #2" in green.work().pull().summary
    green.close(2)
    assert (green.work().pull().status, "success" in green.forge.states(sha)) == ("fail", False)


def test_a_head_that_stops_being_a_strangers_is_built_and_not_passed_unseen(green):
    sha = green.push(1, BAD, is_fork=True)
    green.forge.pulls[1].is_fork = False
    green.work().repo.git("branch", "adopted", sha)
    green.commit()
    assert green.work().pull().status == "fail"


def test_looking_again_does_no_double_work(green):
    green.push(1, BAD)
    counts = Job.objects.filter(commit__project=green.work().project).count(), len(green.forge.statuses)
    green.work().work()
    assert (Job.objects.count(), len(green.forge.statuses)) == counts


def test_cancelling_ends_the_status_and_a_rerun_mends_it(green):
    sha = green.push(1)
    job_actions.cancel(green.look().pull().head, "maintainer")
    assert (green.look().forge.states(sha)[-1], "maintainer cancelled it" in green.pull().summary) == (
        "failed",
        True,
    )
    job_actions.rerun(green.pull().head)
    assert green.work().forge.states(sha)[-1] == "success"


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff"])
def test_merging_a_bad_commit_sends_one_mail(green, how):
    green.track(notify=["dev@example.invalid"]).push(1, BAD)
    green.work().repo.git("merge", how, "--no-edit", "topic-1")
    green.close(1, "merged")
    assert (green.work().statuses()[-1], green.pull().status) == ("fail", "fail")
    assert "Failing since" in Mail.objects.get().subject


@pytest.mark.parametrize("told", LOOSE)
def test_a_member_may_loosen_the_config_and_the_comment_says_so(green, told):
    green.push(1, config=LOOSE[told])
    (comment,) = green.work(queues=["default", "secret"]).forge.bodies(1)
    assert (told in comment, "loosens the checks" in comment) == (True, True)


def test_a_members_waiver_counts(green):
    green.push(1, BAD, CONFIG + WAIVER)
    assert green.work().pull().status == "pass"


@pytest.mark.parametrize("told", LOOSE)
def test_a_fork_cannot_loosen_its_way_to_a_pass(green, told):
    sha = green.push(1, BAD, LOOSE[told], is_fork=True)
    approve(green.look().pull(), sha, "maintainer")
    assert (green.work().pull().status, "it has no effect" in green.forge.bodies(1)[0]) == ("fail", True)


def test_a_fork_cannot_declare_a_smaller_block_over_a_base_that_does_not_build(green):
    green.commit(BROKEN)
    sha = green.push(1, BAD, config_text(launch_text(block=256)), is_fork=True)
    approve(green.look().pull(), sha, "maintainer")
    assert green.work().pull().status == "error"


def test_a_wait_for_the_base_to_be_built_again_ends_when_ci_takes_over(green):
    green.compiler, green.extra_registers = "13.1", 30
    green.push(1)
    assert "being built again" in green.work(jobs=1).pull().summary
    change_settings(green.project, Role.ADMINISTRATOR, {"builder": "ci"})
    assert green.pull().status == "fail"


def test_the_comment_says_which_of_a_forks_loosenings_have_an_effect(green):
    green.commit(config=CONFIG.replace("devices", 'run = "./app"\ndevices'))
    sha = green.push(1, config=CONFIG.replace("devices", 'artifacts = ["app"]\ndevices'), is_fork=True)
    approve(green.look().pull(), sha, "maintainer")
    effective, ignored = green.work().forge.bodies(1)[0].split("it has no effect")
    assert ("no longer runs a program" in effective, "narrows the artifacts" in ignored) == (True, True)


def test_a_fork_waits_for_approval_of_that_exact_commit(green):
    first = green.push(1, is_fork=True)
    assert (green.work().forge.states(first), len(green.built)) == (["pending"], 1)
    with pytest.raises(ConfigError, match="Approve it"):
        job_actions.rerun(green.pull().head)
    second = green.push(1, is_fork=True)
    with pytest.raises(ConfigError, match=f"is now at {second}"):
        approve(green.look().pull(), first, "maintainer")
    approve(green.pull(), second, "maintainer")
    assert green.work().forge.states(second)[-1] == "success"
    assert green.forge.statuses[-1]["ref"] == "refs/merge-requests/1/head"
    third = green.push(1, is_fork=True)
    assert (green.work().forge.states(third), green.forge.states(first)[-1]) == (["pending"], "canceled")


@pytest.mark.parametrize("away", ["closed", "replaced"])
def test_a_forks_commit_that_comes_back_waits_for_approval_again(green, client, away):
    sha = green.push(1, is_fork=True)
    green.look().close(1) if away == "closed" else green.look().push(1, is_fork=True)
    green.look().forge.pulls[1] = Pull(1, sha, "main", True)
    assert green.look().pull().summary == f"Waiting for a maintainer to approve {sha[:7]}"
    assert (green.forge.states(sha)[-1], "/pulls/1/" in client.get("/p/project/").text) == ("pending", True)
    approve(green.pull(), sha, "maintainer")
    assert green.work().forge.states(sha)[-1] == "success"


def test_a_commit_that_no_branch_holds_is_a_strangers_whatever_the_forge_says(green):
    green.push(1, is_fork=True)
    green.forge.pulls[1].is_fork = False
    assert green.work().pull().needs_approval


def test_only_a_worker_with_a_sandbox_gets_a_fork_even_where_no_approval_is_asked(green):
    green.push(1, is_fork=True)
    change_settings(green.look().project, Role.MAINTAINER, {"forks": "build"})
    assert green.work(sandbox="").pull().status == "pending"
    assert "has a sandbox" in why_it_waits(Job.objects.get(state="queued"), [green.worker(sandbox="")])
    assert green.work().pull().status == "pass"


def test_a_forks_commit_is_built_again_when_it_lands(green):
    sha = green.push(1, is_fork=True)
    approve(green.look().pull(), sha, "maintainer")
    green.work().repo.git("merge", "--ff-only", sha)
    green.close(1, "merged")
    assert green.look().statuses() == ["pass", "pending"]
    assert (green.work().statuses(), green.built.count(("measure", sha))) == (["pass", "pass"], 2)


def test_an_entry_of_githubs_merge_queue_gets_the_same_status_and_no_comment(team, hub):
    base = team.commit()
    team.track().connect(hub).repo.git("switch", "--create", entry := f"gh-readonly-queue/main/pr-7-{base}")
    sha = team.commit(BAD)
    team.repo.git("switch", "main")
    assert (team.work().forge.states(sha), hub.comments) == (["pending", "failure"], {})
    team.repo.git("branch", "--delete", "--force", entry)
    assert team.look().project.pulls.get().state == "closed"


def test_a_new_toolchain_is_not_blamed_on_the_pull_request(green):
    green.compiler, green.extra_registers = "13.1", 30
    base = green.project.branch_commits().first().sha
    green.push(1, GOOD)
    assert (green.work().pull().status, green.built[-1]) == ("pass", ("control", base))


def test_advice_comes_after_the_status_and_joins_the_comment(green):
    note_worker(green.worker(), None)
    sha = green.push(1, BAD)
    assert (green.work(jobs=1).forge.states(sha)[-1], "What fixes it" in green.forge.bodies(1)[0]) == (
        "failed",
        False,
    )
    (comment,) = green.work().forge.bodies(1)
    assert "**What fixes it:** Add the bound." in comment


def test_names_stay_text_in_a_comment_that_keeps_within_githubs_size(team, hub):
    team.commit()
    team.track().connect(hub)
    names = [
        f"k{n}`|@everyone [x](https://example.invalid)\n/merge 😀<{'T, ' * 1300}{m}>"
        for n in range(40)
        for m in range(8)
    ]
    sha = team.push(1, dict.fromkeys(names, BAD))
    (comment,) = team.work().forge.bodies(1)
    assert (hub.states(sha)[-1], "(8 instantiations)" in comment, "And 20 more." in comment) == (
        "failure",
        True,
        True,
    )
    outside_code = "".join(comment.split("``")[::2])
    assert ("@everyone" in outside_code, "\n/merge" in comment) == (False, False)
