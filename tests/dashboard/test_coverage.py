"""Every verdict says how much was judged, and commits that did not build are shown as gaps."""

import json
import re

import pytest

from dashboard.mail.writing import release_held
from dashboard.models import Mail
from dashboard.models.history import key_digest
from tests.dashboard.test_pages import text_of
from tests.support.figures import config_text
from tests.support.team import BAD, BROKEN, CONFIG, GOOD

KERNELS = {"k": GOOD, "roomy": 32, "tight": BAD}


def pages(sha):
    return ["/", "/p/project/", "/p/project/badge.svg", f"/p/project/c/{sha}/"]


def test_each_verdict_says_how_much_was_judged(team, lab, client):
    sha = team.commit(KERNELS)
    team.track(is_public=True).connect(lab).work()
    assert "1 of 3 kernels judged" in lab.statuses[-1]["description"]
    for page in pages(sha):
        assert "1 of 3 kernels judged" in text_of(client.get(page)), page
    overview = text_of(client.get("/p/project/")).partition("Not judged")[2]
    assert re.search(
        "tight takes 768 on h100 ?roomy.*No launch of it was found. Give the build a run", overview
    )
    commit = client.get(f"/api/v1/projects/project/commits/{sha}").json()
    assert (commit["status"], commit["kernels_judged"], commit["kernels_to_judge"]) == ("pass", 1, 3)

    team.push(1, KERNELS | {"k": BAD})
    team.work()
    assert lab.statuses[-1]["description"].endswith("1 of 3 kernels judged")
    assert "**1 of 3 kernels judged**; 2 unknown." in lab.bodies(1)[0]


def test_where_nothing_was_judged_nothing_says_passed_and_the_status_keeps_its_value(team, lab, client):
    sha = team.commit(KERNELS, config_text())
    team.track(is_public=True).connect(lab).work()
    pushed = team.push(1, KERNELS | {"k": 41}, config_text())
    team.work()
    for page in [*pages(sha), "/p/project/pulls/", "/p/project/pulls/1/"]:
        text = text_of(client.get(page)).lower()
        assert "no verdict" in text and "passed" not in text and "passing" not in text, page
    assert (team.statuses(), lab.states(pushed)[-1]) == (["pass"], "success")
    assert lab.statuses[-1]["description"].startswith("No verdict: 0 of 3 kernels judged")


def test_a_pull_request_that_hides_a_launch_is_warned(green):
    green.push(1, GOOD, config_text())
    assert [it.rule for it in green.work().pull().result.counted] == ["coverage-fell"]


def test_the_overview_charts_coverage_with_a_gap_for_a_broken_commit(team, client):
    shas = [team.commit(KERNELS, config_text()), team.commit(BROKEN), team.commit(KERNELS, CONFIG)]
    page = team.track(is_public=True).work() and client.get("/p/project/").text
    bars = re.findall(r"<title>(\w{7}): ([^<]*)</title><rect", page)
    texts = ["0 of 3 kernels judged", "did not build", "1 of 3 kernels judged"]
    assert bars == list(zip([sha[:7] for sha in shas], texts, strict=True))


@pytest.mark.parametrize("registers", [BAD, 50])
def test_a_commit_that_did_not_build_is_a_possible_cause_everywhere(team, client, registers):
    _, broken, last = team.commit(GOOD), team.commit(BROKEN), team.commit(registers)
    team.track(is_public=True, notify=["team@example.invalid"]).work()
    release_held(team.project)
    kernel_page = f"/p/project/k/{key_digest('k')}/"
    alerts = [alert.get_absolute_url() for alert in team.project.alerts.all()]
    for page in (f"/p/project/c/{last}/", kernel_page, *alerts):
        assert f"{broken[:7]} A change 2, which did not build" in text_of(client.get(page)), page
    assert [f"{broken[:7]}, which did not build" in it.body for it in Mail.objects.all()] == [True] * len(
        alerts
    )
    assert len(alerts) == (registers == BAD)
    chart = re.search(
        r'<script id="[^"]*" type="application/json">(.*?)</script>', client.get(kernel_page).text
    )
    assert broken[:7] in json.dumps(json.loads(chart[1]))
