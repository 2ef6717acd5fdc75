"""From a git path to a chart and an email, with every part real."""

import contextlib

import httpx
import pytest

from tests.support import services, tools
from tests.support.command import boundwatch
from tests.support.marks import first_and_thorough
from tests.support.services import Inbox, wait_for
from tests.support.site import Site, browser_page


@pytest.fixture(params=first_and_thorough(["postgresql-and-redis", "sqlite"]))
def backing(request):
    with contextlib.ExitStack() as stack:
        if request.param == "sqlite":
            yield {}
        else:
            yield {
                "BOUNDWATCH_DATABASE_URL": stack.enter_context(services.postgres()),
                "BOUNDWATCH_BROKER_URL": stack.enter_context(services.redis()),
            }


def test_a_regression_is_measured_alerted_mailed_and_resolved(tmp_path, repo, nvcc, backing):
    repo.commit_case("regs-double", "good")
    with Inbox() as inbox:
        site = Site(tmp_path, BOUNDWATCH_EMAIL_URL=inbox.url, **backing)
        site.track(repo.path, "--public", "--notify", "dev@example.invalid", "--poll", "1")
        with site.serving():
            assert site.statuses("project", 1) == ["pass"]

            bad = repo.commit_case("regs-double", "bad")
            repo.commit({"main.cu": "does not compile"})
            assert site.statuses("project", 3) == ["pass", "fail", "error"]
            (alert,) = site.items("project", "alerts")
            assert (alert["rule"], alert["kernel"]) == ("registers", "advance_chain<double>")
            assert (alert["state"], alert["first_sha"]) == ("open", bad)
            assert ">error<" in site.get("/p/project/badge.svg").text
            assert "advance_chain<double>" in wait_for(lambda: inbox.messages)[0]["Subject"]

            fix = repo.commit_case("regs-double", "good")
            assert site.statuses("project", 4)[-1] == "pass"
            assert [(it["state"], it["fix_sha"]) for it in site.items("project", "alerts")] == [
                ("resolved", fix)
            ]

            with browser_page(site) as page:
                page.goto(f"{site.url}/p/project/c/{bad}/")
                page.locator(".finding").get_by_role("link", name="advance_chain<double>").click()
                page.wait_for_selector("#chart .scatterlayer .point")
                page.get_by_text("All that was compiled, and the patch").click()
                with page.expect_download() as download:
                    page.get_by_role("link", name="Download the patch").click()
                download.value.save_as(tmp_path / "fix.patch")
                page.get_by_role("link", name="See the lines").click()
                page.get_by_role("link", name="Cause: main.cu").first.click()
                guilty = page.locator("tr:target code").inner_text()
            wait_for(lambda: len(inbox.messages) > 1)
    alarm, all_clear = inbox.messages
    assert f"+{guilty}" in repo.git("show", bad).splitlines()
    assert "live registers" in alarm.get_body("plain").get_content()
    repo.git("switch", "--detach", bad)
    repo.git("apply", str(tmp_path / "fix.patch"))
    assert f"{site.url}/p/project/c/{bad}/" in alarm.get_body("plain").get_content()
    assert all_clear["In-Reply-To"] == alarm["Message-ID"]
    assert site.process.returncode == 0


def test_a_worker_on_another_node_takes_the_queue_that_a_build_names(tmp_path, repo, nvcc):
    config = '[[build]]\nsources = ["k.cu"]\ndevices = ["h100"]\nqueue = "hopper"'
    repo.commit({"boundwatch.toml": config, "k.cu": "__global__ void k() {}"})
    with services.redis() as broker:
        site = Site(tmp_path, BOUNDWATCH_BROKER_URL=broker, BOUNDWATCH_WORKER_TOKEN="shared with the node")
        with site.serving("--no-worker"):
            site.track(repo.path, "--public")
            node = {"BOUNDWATCH_HOME": str(tmp_path / "node"), "BOUNDWATCH_URL": site.url}
            with site.running("worker", "--queue", "hopper", output=tmp_path / "worker.log", **node):
                assert site.statuses("project", 1) == ["pass"]
    assert sorted(path.name for path in (tmp_path / "node").iterdir()) == ["cache", "work"]
    assert not list((tmp_path / "node/work").iterdir())


def test_the_demo_tells_its_story_in_a_browser(tmp_path, nvcc):
    with Site(tmp_path).serving("--demo") as site, browser_page(site) as page:
        page.goto(site.sign_in_link)
        page.get_by_role("link", name="demo").click()
        assert site.statuses("demo", 10)[-6:] == ["warn", "fail", "fail", "pass", "pass", "fail"]
        page.wait_for_selector("[data-pending]", state="detached")  # the page has kept itself current
        absent = page.locator("#alerts article", has_text="smooth").inner_text()
        assert all(part in absent for part in ("shared-memory", "t4", "Smooth over a wider window"))
        assert "simulated" in absent and "h100" not in absent
        page.goto(f"{site.url}/p/demo/alerts/?state=resolved")
        alert = page.locator("article", has_text="react<float>")
        assert all(part in alert.inner_text() for part in ("Resolved", "registers", "Model the trace metals"))

        alert.get_by_role("link", name="react<float>").click()
        page.wait_for_url("**/alerts/*/")
        page.get_by_role("link", name="react<float>").first.click()
        page.wait_for_selector("#chart .scatterlayer .point")
        registers, limit = page.evaluate("document.getElementById('chart').data.map(trace => trace.y)")
        assert [count > 64 for count in registers] == [False] * 5 + [True] * 5
        assert limit[::2] == [64] * 7 + [128] * 3
        marks = page.locator("#chart .scatterlayer .point")
        assert marks.count() == 10

        marks.nth(5).hover(force=True)
        page.wait_for_selector("#chart .hovertext")
        marks.nth(5).click(force=True)
        page.get_by_role("heading", name="Model the trace metals").wait_for()


@pytest.mark.gpu
def test_a_refused_launch_is_recorded(tmp_path, repo, nvcc):
    tools.h100()
    good, bad = (repo.commit_case("regs-double", side) for side in ("good", "bad"))
    with Site(tmp_path).serving() as site:
        site.track(repo.path, "--public")
        assert site.statuses("project", 2) == ["pass", "fail"]
        (finding,) = site.get(f"/api/v1/projects/project/commits/{bad}").json()["findings"]
        assert (finding["rule"], finding["evidence"]) == ("registers", "observed")
        assert finding["driver_error"] == "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"
        assert "the GPU launched 1 and refused 0" in site.get(f"/p/project/c/{good}/").text


@pytest.mark.gpu
def test_a_kernel_that_spills_is_slower_and_a_worker_tunes_it_back(tmp_path, repo, nvcc):
    tools.h100()
    for side in ("good", "bad"):
        repo.commit_case("spill-regression", side)
    with Site(tmp_path).serving() as site:
        site.track(repo.path, "--public")
        assert site.statuses("project", 2) == ["pass", "warn"]
        boundwatch("user", "tuner", "--maintainer=project", env=site.env)
        token = boundwatch(
            "token", "create", "--scope=write", "--user=tuner", "--name=t", env=site.env
        ).stdout
        path = f"/api/v1/projects/project/kernels/{site.items('project', 'kernels')[0]['id']}"
        headers = {"Authorization": f"Bearer {token.strip()}"}
        httpx.post(f"{site.url}{path}/tuning", headers=headers, trust_env=False).raise_for_status()
        wait_for(lambda: site.get(path).json()["tuning"]["state"] == "done", 300)
        tuning = site.get(path).json()["tuning"]["result"]
        assert tuning["candidates"][tuning["winner"]]["gain"] > 0.5
        assert "__launch_bounds__" in tuning["patch"]
