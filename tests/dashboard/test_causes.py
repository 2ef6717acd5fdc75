"""Which commit brought it, and whether the code or the toolchain did."""

import random
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.alerts.groups import groups_of
from dashboard.alerts.reconcile import reconcile_alerts
from dashboard.jobs.rebuilds import plan_due_rebuilds
from dashboard.models import Alert, Mail, Run
from dashboard.pipeline import job_actions
from tests.support.marks import first_and_thorough
from tests.support.team import BAD, BROKEN, GOOD


@pytest.fixture
def passing(team):
    team.commit()
    return team.track(notify=["dev@example.invalid"], is_public=True).work()


def upgrade(team, extra_registers):
    team.compiler, team.extra_registers = "13.1", extra_registers


@pytest.mark.parametrize("first_bad", [0, 37, 63])
def test_a_fault_in_a_push_of_64_commits_is_pinned_with_at_most_6_more_builds(passing, first_bad):
    shas = [passing.commit(GOOD if n < first_bad else BAD) for n in range(64)]
    passing.work()
    assert (Alert.objects.get().first_commit.sha, len(passing.built) - 2 <= 6) == (shas[first_bad], True)
    assert f"Failing since {shas[first_bad][:7]}" in Mail.objects.get().subject


def test_a_long_push_that_passes_costs_one_build_and_the_rest_is_shown_as_not_measured(passing, client):
    for _ in range(20):
        passing.commit()
    assert len(passing.work().built) == 2
    assert "19 commits not measured" in client.get("/p/project/history/").text
    assert (job_actions.backfill(passing.project, 100), passing.work().statuses()) == (19, ["pass"] * 21)


def test_bisection_steps_over_commits_that_do_not_build(passing):
    shas = [passing.commit(BROKEN if n in (30, 31, 32, 47) else GOOD if n < 40 else BAD) for n in range(64)]
    passing.work()
    assert (Alert.objects.get().first_commit.sha, len(passing.built) - 2 <= 8) == (shas[40], True)


def test_where_broken_commits_hide_the_cause_the_mail_says_so(passing):
    shas = [passing.commit(GOOD if n < 10 else BROKEN if n < 13 else BAD) for n in range(20)]
    passing.work()
    assert (Alert.objects.get().first_commit.sha, Alert.objects.get().last_good_commit.sha) == (
        shas[13],
        shas[9],
    )
    assert "one of the 3 before it" in Mail.objects.get().body


@pytest.mark.parametrize(("registers", "extra", "cause"), [(GOOD, 30, "toolchain"), (BAD, 1, "code")])
def test_when_the_toolchain_changed_too_the_older_commit_is_built_again_to_tell(
    passing, registers, extra, cause
):
    upgrade(passing, extra)
    passing.commit(registers)
    passing.work(jobs=1)
    assert (Alert.objects.get().cause, Mail.objects.count()) == ("checking", 0)
    passing.work()
    assert (Alert.objects.get().cause, passing.statuses()) == (cause, ["pass", "fail"])
    assert f"The {cause} is to blame" in Mail.objects.get().body
    assert "nvcc changed from 13.0 to 13.1" in Mail.objects.get().body


def test_with_the_toolchain_to_blame_a_long_push_is_not_bisected(passing):
    upgrade(passing, 30)
    for _ in range(20):
        passing.commit()
    assert [task for task, _ in passing.work().built] == ["measure", "measure", "control"]


def test_a_control_that_gets_another_toolchain_blames_neither(passing):
    upgrade(passing, 30)
    passing.commit()
    passing.work(jobs=1).compiler = "12.9"
    passing.work()
    assert (Alert.objects.get().cause, "either may be to blame" in Mail.objects.get().body) == (
        "unknown",
        True,
    )


def test_a_scheduled_rebuild_catches_an_upgrade_that_no_commit_brought(passing, client):
    plan_due_rebuilds()
    assert len(passing.work().built) == 1
    Run.objects.update(created_at=timezone.now() - timedelta(hours=25))
    upgrade(passing, 30)
    plan_due_rebuilds(), plan_due_rebuilds()
    assert passing.statuses() == ["pass"]  # the badge does not flicker
    assert (len(passing.work().built), passing.statuses(), Alert.objects.get().cause) == (
        2,
        ["fail"],
        "toolchain",
    )
    assert "Failing with the new toolchain" in Mail.objects.get().subject
    old = Run.objects.get(is_current=False).toolchain_digest
    changes = client.get(f"/api/v1/projects/project/compare?base_toolchain={old}").json()["items"]
    assert (changes[0]["figure"], changes[0]["before"], changes[0]["after"]) == ("registers", "40", "70")


def test_one_cause_across_300_instantiations_and_4_devices_is_one_group_and_one_mail(passing, admin_client):
    config = (
        passing.repo.path.joinpath("boundwatch.toml")
        .read_text()
        .replace("['h100']", "['h100', 'h200', 'gh200', 'sm_90']")
    )
    passing.commit({f"k<{n}>": BAD for n in range(300)}, config)
    (group,) = groups_of(passing.work().project.alerts.all())
    assert (len(group.alerts), Mail.objects.get().body.count("registers allow")) == (1200, 1)
    admin_client.post("/p/project/alerts/change/", {"group": group.lead.pk, "action": "acknowledge"})
    assert Alert.objects.filter(state="acknowledged").count() == 1200


@pytest.mark.parametrize("seed", first_and_thorough(range(4), 2))
def test_folding_only_the_newest_commits_gives_what_folding_all_does(passing, seed):
    chance = random.Random(seed)
    fields = ("subject", "state", "first_commit", "last_commit", "last_good_commit", "fix_commit", "pk")
    for _ in range(6):
        for _ in range(chance.randint(1, 3)):
            names = ["k_a", "k_b", chance.choice(["k_c", "k_c<2>"])]
            passing.commit(
                {it: chance.choice([GOOD, BAD, BAD]) for it in names} if chance.random() > 0.15 else BROKEN
            )
        found = list(passing.work().project.alerts.order_by("pk").values_list(*fields))
        reconcile_alerts(passing.project)
        assert found == list(Alert.objects.order_by("pk").values_list(*fields))
