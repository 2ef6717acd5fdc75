"""Two branches, a patch and a phone, in a real browser."""

import pytest

from dashboard.models import Mail
from dashboard.pages.sign_in import sign_in_link
from tests.support.forges import GitLab
from tests.support.populated import LOOPBACK, PATCH, Populated
from tests.support.site import barriers, browser_page
from tests.support.team import BAD, GOOD, Team


@pytest.fixture(autouse=True)
def _home(live_server, tmp_path, monkeypatch, settings):
    monkeypatch.setenv("BOUNDWATCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BOUNDWATCH_URL", live_server.url)
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # the test is the worker, inside Playwright's loop
    settings.WEBHOOK_NETWORKS = LOOPBACK


def test_two_branches_are_followed_through_a_shared_fault_and_its_backport(live_server, repo):
    team = Team(repo)
    team.commit(GOOD)
    team.track().work()
    team.commit(BAD, subject="Unroll")
    repo.git("tag", "v1.0")
    repo.git("branch", "release/1.0")
    team.work()
    with browser_page(live_server) as page:

        def states():
            page.goto(f"{live_server.url}/p/project/")
            return page.locator("#branches .status").all_inner_texts()

        page.goto(sign_in_link())
        page.goto(f"{live_server.url}/p/project/settings/repository/")
        page.get_by_label("Other branches").fill("release/*")
        page.get_by_role("button", name="Test and save").click()
        page.get_by_text("It follows main, release/1.0.").wait_for()
        assert (states(), Mail.objects.count()) == (["Failed", "Failed"], 1)

        fix = team.commit(GOOD, subject="Bound it")
        team.work()
        assert states() == ["Passed", "Failed"]
        page.locator("#branches").get_by_role("link", name="release/1.0").click()
        page.locator("#alerts").get_by_role("link", name="k", exact=True).click()
        assert f"fixed by {fix[:7]} Bound it" in page.locator("#elsewhere").inner_text()
        found = barriers(page)

        repo.git("switch", "release/1.0")
        repo.git("cherry-pick", "-x", fix)
        backport = repo.git("rev-parse", "HEAD")
        team.work()
        page.reload()
        assert f"Fixed by {backport[:7]}" in " ".join(page.locator(".finding").inner_text().split())
        page.get_by_role("link", name="k", exact=True).click()
        page.locator("#chart .annotation-text", has_text="v1.0").wait_for()
        ticks = page.evaluate("document.getElementById('chart').layout.xaxis.ticktext")
        assert (ticks[-1], fix[:7] in ticks) == (backport[:7], False)
        assert states() == ["Passed", "Passed"]
    assert (found, Mail.objects.filter(subject__contains="Failing").count()) == ([], 1)


@pytest.fixture
def populated(tmp_path):
    with GitLab() as forge:
        yield Populated(tmp_path, forge, "kernels", is_public=True)


def test_a_patch_is_the_same_when_copied_selected_or_downloaded(live_server, populated):
    url = live_server.url + populated.project.alerts.get(rule="registers").get_absolute_url()
    with browser_page(live_server) as page:
        page.context.grant_permissions(["clipboard-read", "clipboard-write"])
        page.goto(url)
        page.get_by_label("Copy the patch").click()
        page.get_by_text("Copied").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == PATCH
        page.evaluate("navigator.clipboard.writeText('')")
        page.locator("pre").click()
        page.keyboard.press("Control+C")
        assert page.evaluate("navigator.clipboard.readText()") == PATCH
        with page.expect_download() as download:
            page.get_by_role("link", name="Download the patch").click()
        assert download.value.path().read_bytes() == PATCH.encode()


def test_a_kernels_name_stays_in_sight_on_a_phone(live_server, populated):
    with browser_page(live_server) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(f"{live_server.url}/p/kernels/kernels/")
        assert (
            page.locator(".scroll").evaluate("table => { table.scrollLeft = 9999; return table.scrollLeft }")
            > 200
        )
        assert page.locator("td.kernel a").first.bounding_box()["x"] > 0
