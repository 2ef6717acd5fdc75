"""Several branches in one project."""

import json
import re

import pytest
from django.test import Client

from collectors.errors import BoundwatchError
from collectors.upload.message import BuildReport, CiUpload, CommitReports
from dashboard.models import Job, Mail, Project
from dashboard.pipeline.uploads import take_upload
from tests.support.tabs import Tab, signed_in
from tests.support.team import BAD, CONFIG, GOOD

P, API, RELEASE = "/p/project/", "/api/v1/projects/project", "release/1"


def on(team, branch, *commits, start=None, **options):
    team.repo.git("switch", *(["--force-create", branch, start] if start else [branch]))
    shas = [team.commit(kernels, **options) for kernels in commits]
    team.repo.git("switch", "main")
    return shas


def pick(team, branch, sha):
    team.repo.git("switch", branch)
    team.repo.git("cherry-pick", "-x", sha)
    team.repo.git("switch", "main")
    return team.repo.git("rev-parse", branch)


def badges(*branches):
    texts = (Client().get(f"{P}badge.svg", {"branch": branch}).text for branch in branches)
    return [re.search(r"boundwatch: (\w+)", text)[1] for text in texts]


def alerts():
    return sorted(
        (alert["branch"], alert["state"]) for alert in Client().get(f"{API}/alerts").json()["items"]
    )


def history(branch):
    return [commit["sha"] for commit in Client().get(f"{API}/commits", {"branch": branch}).json()["items"]]


def subjects():
    return [
        re.sub(r"\[project\] | since \w+|: k.*", "", mail.subject) for mail in Mail.objects.order_by("pk")
    ]


@pytest.fixture
def two(team):
    """Both pass."""
    team.root = team.commit()
    team.track(is_public=True)
    on(team, RELEASE, GOOD, start="main")
    return team.track(branch="release/*").work()


@pytest.fixture
def shared(team):
    """A release was cut from a main branch that fails."""
    team.commit()
    team.track(is_public=True).track(branch="release/*").work()
    team.fault = team.commit(BAD)
    team.work()
    on(team, RELEASE, BAD, start="main")
    return team.work()


def test_tracking_another_branch_follows_both(team):
    first = team.commit()
    team.track(is_public=True)
    (other,) = on(team, "other", GOOD, start="main")
    team.track(branch="other")
    newer, (newest,) = team.commit(BAD), on(team, "other", GOOD)
    team.work()
    assert (history("main"), history("other")) == ([newer, first], [newest, other, first])
    assert badges("", "main", "other") == ["failing", "failing", "passing"]
    assert len(team.built) == len(set(team.built)) == 4


def test_a_fault_on_a_release_leaves_the_main_branch_alone_and_is_bisected(two):
    shas = on(two, RELEASE, *[GOOD] * 11, *[BAD] * 9)
    two.work()
    assert (alerts(), badges("main", RELEASE)) == ([(RELEASE, "open")], ["passing", "failing"])
    assert (two.project.alerts.get().first_commit.sha, subjects()) == (shas[11], [f"Failing on {RELEASE}"])
    assert len(history(RELEASE)) < 10


def test_a_shared_fault_is_told_once_and_each_fix_says_what_is_left(shared):
    assert (alerts(), subjects()) == ([("main", "open"), (RELEASE, "open")], ["Failing on main"])
    assert Tab(Client(), f"{P}alerts/").html.count("<article") == 1
    fix = shared.commit(GOOD)
    shared.work()
    assert (alerts(), badges("main", RELEASE)) == (
        [("main", "resolved"), (RELEASE, "open")],
        ["passing", "failing"],
    )
    pick(shared, RELEASE, fix)
    shared.work()
    first, on_main, backported = Mail.objects.order_by("pk")
    assert subjects() == ["Failing on main", "Fixed on main", f"Fixed on {RELEASE}"]
    assert (f"It still fails on {RELEASE}." in on_main.body, "still fails" in backported.body) == (
        True,
        False,
    )
    assert on_main.references == backported.references == first.message_id


@pytest.mark.parametrize("last", [1, 20])
def test_branches_that_are_tracked_together_share_one_mail(team, last):
    for registers in (GOOD, BAD):
        team.commit(registers)
    on(team, RELEASE, BAD, start="main")
    team.commit(BAD)
    team.track(is_public=True, branches=["main", "release/*"], last=last).work()
    assert subjects() == [
        f"History measured, {1 if last > 1 else 2} alert{'s' * (last == 1)} open on main, {RELEASE}"
    ]


def test_a_cherry_pick_is_the_same_fault_and_another_commit_is_not(two):
    on(two, "release/2", GOOD, start="main")
    fault = two.commit(BAD)
    two.work()
    pick(two, RELEASE, fault)
    two.work()
    on(two, "release/2", BAD)
    two.work()
    assert (len(alerts()), subjects()) == (3, ["Failing on main", "Failing on release/2"])


def test_a_fault_that_was_fixed_before_the_cut_has_no_second_alert(shared):
    shared.commit(GOOD)
    shared.work()
    on(shared, "release/2", GOOD, start="main")
    shared.work()
    assert alerts() == [("main", "resolved"), (RELEASE, "open")]
    on(shared, "release/2", BAD)
    shared.work()
    assert subjects()[-1] == "Failing again on release/2"


def test_an_alert_is_acted_on_for_its_own_branch(shared):
    Tab(signed_in(), shared.project.alerts.get(branch=RELEASE).get_absolute_url()).press(
        "Resolve", reason="Old"
    )
    assert alerts() == [("main", "open"), (RELEASE, "resolved")]


def test_a_force_push_on_a_release_ends_only_its_alert(shared):
    on(shared, RELEASE, GOOD, start=f"{shared.fault}~1")
    shared.work()
    assert (alerts(), shared.fault in history(RELEASE)) == ([("main", "open"), (RELEASE, "resolved")], False)


def test_a_deleted_branch_closes_its_alert_and_nobody_hears_of_a_fix(shared):
    (waiting,) = on(shared, RELEASE, BAD)
    shared.look().repo.git("branch", "--delete", "--force", RELEASE)
    shared.work()
    assert (alerts(), subjects()) == ([("main", "open"), (RELEASE, "resolved")], ["Failing on main"])
    assert Job.objects.get(commit__sha=waiting).state == "cancelled"
    assert Client().get(f"{P}badge.svg", {"branch": RELEASE}).status_code == 404
    assert "was deleted" in Tab(Client(), shared.project.alerts.get(branch=RELEASE).get_absolute_url()).text
    shared.repo.git("branch", RELEASE, waiting)
    shared.work()
    assert (alerts(), badges(RELEASE)) == ([("main", "open"), (RELEASE, "open")], ["failing"])


def test_another_main_branch_takes_its_own_alerts_along(two):
    two.commit(BAD)
    alert = two.work().project.alerts.get()
    Tab(signed_in(), f"{P}settings/repository/").press("Test and save", branch=RELEASE, other_branches="main")
    two.work()
    assert (alerts(), badges("", "main")) == ([("main", "open")], ["passing", "failing"])
    assert (two.project.alerts.get(), subjects()) == (alert, ["Failing on main"])


def test_a_main_branch_that_is_renamed_keeps_its_alert(team):
    for registers in (GOOD, BAD):
        team.commit(registers)
    team.track(is_public=True).work().repo.git("branch", "--move", "trunk")
    team.track(branch="trunk").work()
    assert (team.project.branch, alerts(), Mail.objects.count()) == ("trunk", [("trunk", "open")], 1)


def test_a_bad_choice_of_branches_is_refused(two):
    for options, message in (
        ({"branch": "relaese/1"}, 'Did you mean "release/1"'),
        ({"branch": "a b"}, "neither the name of a branch nor a glob"),
        ({"stop_following": ["other"]}, r"It follows main, release/\*"),
        ({"stop_following": ["main"]}, "Name another in its place"),
    ):
        with pytest.raises(BoundwatchError, match=message):
            two.track(**options)
    assert [branch["name"] for branch in Client().get(f"{API}/branches").json()["items"]] == ["main", RELEASE]


def test_a_branch_that_is_no_longer_followed_is_no_longer_measured(two):
    two.track(stop_following=["release/*"])
    (sha,) = on(two, RELEASE, BAD)
    assert (two.work().project.commits.filter(sha=sha).exists(), alerts()) == (False, [])


def test_ci_uploads_a_releases_commit(two):
    two.track(builder="ci")
    (sha,) = on(two, RELEASE, BAD)
    take_upload(two.project, CiUpload(CommitReports(sha, CONFIG, [BuildReport(two.report(sha))])))
    assert (alerts(), subjects()) == ([(RELEASE, "open")], [f"Failing on {RELEASE}"])


def test_a_pull_request_is_judged_against_its_own_target(two, lab):
    (fault,) = on(two, RELEASE, BAD)
    two.connect(lab).work()
    two.push(1, BAD, start=RELEASE, target=RELEASE)
    two.push(2, BAD)
    two.work()
    assert [(two.pull(number).status, two.pull(number).base.sha) for number in (1, 2)] == [
        ("pass", fault),
        ("fail", two.root),
    ]
    shown = [
        status for status in lab.statuses if (status["sha"], status["name"]) == (fault, "boundwatch/branch")
    ]
    assert (shown[-1]["state"], shown[-1]["ref"]) == ("failed", RELEASE)


def test_a_forks_commit_is_built_again_when_it_lands_on_a_release(two, lab):
    Project.objects.update(forks="build")
    two.connect(lab)
    sha = two.push(1, GOOD, is_fork=True, start=RELEASE, target=RELEASE)
    two.work().repo.git("branch", "--force", RELEASE, sha)
    two.close(1, "merged")
    two.work()
    assert list(Job.objects.filter(commit__sha=sha).order_by("pk").values_list("is_trusted", flat=True)) == [
        False,
        True,
    ]


def test_a_chart_follows_its_branch_and_marks_tags(two):
    two.commit(48)
    shas = on(two, RELEASE, *[GOOD] * 17, 56)
    two.repo.git("tag", "--annotate", "--message=One", "v1.0", two.root)
    two.repo.git("tag", "v1.1", shas[3])
    two.work()
    tab = Tab(Client(), f"{P}kernels/?branch={RELEASE}").follow("k")
    chart = json.loads(re.search(r'id="chart-data"[^>]*>(.*?)</script>', tab.html)[1])
    assert [point["registers"] for point in chart["devices"][0]["points"]] == [GOOD, GOOD, 56]
    assert chart["tags"] == [{"at": 0, "name": "v1.0"}, {"at": 1.5, "name": "v1.1"}]
