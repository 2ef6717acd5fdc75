"""What people do in a browser. No page may log an error, ask another host, or have a serious barrier."""

from urllib.parse import urlsplit

import pytest
from django.test import Client

from dashboard.accounts.people import site_administrator
from dashboard.mail.readers import unsubscribe_url
from dashboard.models import Forge
from dashboard.pages.sign_in import sign_in_link
from tests.support.forges import GitLab
from tests.support.populated import LOOPBACK, Populated, routes
from tests.support.site import Site, barriers, browser_page

HOSTILE = 'step<a href="/x">b</a><img src=x onerror=alert(1)></script>'
SOURCE = """
__global__ void scale(float* values) { values[threadIdx.x] *= 2; }
void run(float* values) { scale<<<1, 256>>>(values); }
"""


@pytest.fixture
def team(live_server, tmp_path, monkeypatch, settings):
    monkeypatch.setenv("BOUNDWATCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("BOUNDWATCH_URL", live_server.url)
    settings.WEBHOOK_NETWORKS = LOOPBACK
    with GitLab() as forge:
        yield Populated(tmp_path, forge, "kernels", is_public=True, kernel=HOSTILE).keep_busy()


def html_pages(values):
    """Each route that gives an administrator a page, so that a new one is visited too."""
    (client := Client()).force_login(site_administrator())
    for route in sorted(it for it in routes() if it.endswith("/") and not it.startswith("/api/")):
        answer = client.get(path := route.format(**values, token_id=1))
        if answer.status_code == 200 and "html" in answer["Content-Type"]:
            yield path


def test_a_status_leads_to_the_cause_and_every_page_is_sound(team, live_server):
    head, branch = team.pull().head.sha, team.parameters()
    status = [it for it in team.forge.statuses if (it["sha"], it["name"]) == (head, "boundwatch")][-1]
    link, pages = sign_in_link(), list(html_pages(branch))
    pages += ["/p/kernels/pulls/2/", urlsplit(unsubscribe_url(team.project, "kernels@example.invalid")).path]
    assert (status["state"], len(pages) > 20) == ("failed", True)

    with browser_page(live_server) as page:
        page.goto(status["target_url"])
        finding = page.locator(".finding").first
        said = (
            "registers",
            HOSTILE,
            "on h100",
            "80 registers allow 768",
            "40 → 80",
            "k.cu:3",
            "Add the bound.",
        )
        assert [it for it in said if it not in " ".join(finding.inner_text().split())] == []
        finding.get_by_text("All that was compiled").click()
        found = barriers(page)

        finding.get_by_role("link", name=HOSTILE).click()
        marks = page.locator("#chart .scatterlayer .point")
        marks.last.hover(force=True)
        page.wait_for_selector("#chart .hovertext")
        assert page.evaluate("document.getElementById('chart').data[0].y") == [40, 80]
        marks.last.click(force=True)
        page.wait_for_url(f"**/c/{head}/")

        page.goto(link)
        for path in pages:
            page.goto(live_server.url + path)
            if "/k/" in path:
                page.wait_for_selector("#tuned .main-svg")
            assert page.locator("img[src='x'], a[href='/x']").count() == 0
            found += barriers(page)

        page.goto(f"{live_server.url}/account/")
        page.get_by_label("Token's name").fill("laptop")
        page.get_by_role("button", name="Make a token").click()
        page.wait_for_selector("#secret")
        found += barriers(page)

        # The browser itself logs the status of these as an error, so they get a tab that is not listened to.
        tab = page.context.new_page()
        for path, code in (("/p/nothing/", 404), ("/p/kernels/kernels/?sort=colour", 400)):
            assert tab.goto(live_server.url + path).status == code
            found += barriers(tab)
        tab.goto(f"{live_server.url}/p/kernels/settings/hooks/")
        tab.get_by_label("URL").first.fill("no URL")
        tab.get_by_label("URL").first.press("Enter")
        tab.get_by_role("alert").wait_for()
        found += barriers(tab)
    assert found == []


def test_an_empty_site_leads_to_the_first_chart(tmp_path, repo, nvcc):
    repo.commit({"scale.cu": SOURCE})
    site = Site(tmp_path)
    with site.serving(), browser_page(site) as page:
        page.set_default_timeout(300_000)
        page.goto(site.sign_in_link)
        found = barriers(page)
        page.get_by_role("link", name="Add a repository").click()
        page.get_by_label("Repository").fill(str(repo.path))
        page.get_by_role("button", name="Add it").click()

        # From here on the page keeps itself current.
        page.get_by_text("project is added.").wait_for()
        found += barriers(page)
        page.get_by_role("link", name="scale", exact=True).first.click()
        page.wait_for_selector("#chart .scatterlayer .point")
        assert "256" in page.locator("table").first.inner_text()
        found += barriers(page)
    assert found == []


def test_what_cannot_be_undone_asks_first_and_enter_in_the_reason_resolves(team, live_server):
    link, alert, questions = sign_in_link(), team.project.alerts.earliest("pk").get_absolute_url(), []
    with browser_page(live_server) as page:
        page.on(
            "dialog",
            lambda it: questions.append(it.message) or (it.accept if questions[2:] else it.dismiss)(),
        )
        page.goto(link)
        for tab, button in (("forge", "Disconnect"), ("hooks", "Remove"), ("hooks", "Remove")):
            page.goto(f"{live_server.url}/p/kernels/settings/{tab}/")
            page.get_by_role("button", name=button).click(timeout=20_000)
        page.get_by_text("The webhook is removed.").wait_for()
        page.goto(live_server.url + alert)
        page.get_by_label("Why").fill("It is known")
        page.get_by_label("Why").press("Enter")
        page.get_by_text("changed.").wait_for()
    assert [question.split()[0] for question in questions] == ["Disconnect", "Remove", "Remove"]
    assert (Forge.objects.exists(), team.project.alerts.earliest("pk").state) == (True, "resolved")
