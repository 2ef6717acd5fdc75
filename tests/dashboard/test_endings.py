"""An alert ends on evidence, and says how."""

import pytest

from dashboard.mail.writing import release_held
from dashboard.models import Mail
from tests.dashboard.test_pages import text_of
from tests.support.figures import config_text, launch_text
from tests.support.team import BAD, BROKEN, CONFIG, GOOD

RENAMED = config_text('name = "cuda"\n' + launch_text(block=1024))
WAIVED = CONFIG + '[[waiver]]\nkernel = "k"\nrule = "registers"\nreason = "Never on an H100"\n'


@pytest.fixture
def red(team):
    team.shas = [team.commit({"k": GOOD, "k_other": 32}), team.commit({"k": BAD, "k_other": 32})]
    return team.track(is_public=True, notify=["team@example.invalid"]).work()


def subjects(team):
    release_held(team.project)
    return [mail.subject.removeprefix("[project] ") for mail in Mail.objects.order_by("pk")][1:]


def page_of(client, alert):
    return text_of(client.get(alert.get_absolute_url()))


@pytest.mark.parametrize(
    ("kernels", "config", "ending"),
    [
        ({"k": GOOD, "k_other": 32}, CONFIG, "fixed"),
        ({"k_other": 32}, CONFIG, "removed"),
        ({"k": BAD, "k_other": 32}, WAIVED, "waived"),
        ({"k": BAD, "k_other": 32}, CONFIG + '[severity]\nregisters = "warn"\n', "waived"),
    ],
)
def test_it_ends_as_fixed_removed_or_waived_in_those_words(red, client, kernels, config, ending):
    sha = red.commit(kernels, config)
    alert = red.work().project.alerts.get()
    assert (alert.state, alert.ending, alert.fix_commit.sha) == ("resolved", ending, sha)
    assert subjects(red) == [f"{ending.capitalize()}: k (registers)"]
    assert ("fixed" in Mail.objects.latest("pk").body.lower()) == (ending == "fixed")
    assert f"{ending.capitalize()} by {sha[:7]}" in page_of(client, alert)
    assert client.get("/api/v1/projects/project/alerts").json()["items"][0]["ending"] == ending


@pytest.mark.parametrize(
    ("kernels", "config", "reason"),
    [
        ({"k": BAD, "k_other": 32}, config_text(), "No launch of it was found."),
        (BROKEN, CONFIG, "did not build"),
        (BROKEN, RENAMED, "did not build"),
        ({"k": GOOD, "k_other": 32}, config_text(launch_text(block=1024), ["h200"]), "no longer lists h100"),
    ],
)
def test_with_no_evidence_it_stays_open_and_says_why_until_a_real_fix(red, client, kernels, config, reason):
    red.commit(kernels, config)
    alert = red.work().project.alerts.get()
    assert (alert.state, subjects(red)) == ("open", [])
    assert reason in page_of(client, alert)
    assert reason in client.get("/api/v1/projects/project/alerts").json()["items"][0]["unconfirmed"]

    fix = red.commit({"k": GOOD, "k_other": 32})
    alert = red.work().project.alerts.get()
    assert (alert.first_commit.sha, alert.fix_commit.sha, alert.ending) == (red.shas[1], fix, "fixed")


def test_it_follows_its_build_through_a_change_of_name(red):
    before = red.project.alerts.get()
    red.commit({"k": BAD, "k_other": 32}, RENAMED)
    alert = red.work().project.alerts.get()
    assert (alert.pk, alert.state, alert.build, alert.first_commit.sha) == (
        before.pk,
        "open",
        "cuda",
        red.shas[1],
    )
    assert subjects(red) == []

    red.commit({"k": GOOD, "k_other": 32}, RENAMED)
    assert red.work().project.alerts.get().ending == "fixed"


def test_a_force_push_ends_it_only_once_the_new_branch_builds(red):
    red.repo.git("reset", "--hard", red.shas[0])
    red.commit(BROKEN)
    assert (red.work().project.alerts.get().state, subjects(red)) == ("open", [])

    red.commit({"k": GOOD, "k_other": 32})
    assert (red.work().project.alerts.get().ending, subjects(red)) == ("fixed", ["Fixed: k (registers)"])
