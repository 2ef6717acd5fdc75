import json
import re
from urllib.parse import urlsplit

import pytest
from django.utils.html import strip_tags

from dashboard.models.history import key_digest
from dashboard.pages.sign_in import sign_in_link
from tests.support.figures import amd_kernel, config_text, kernel, launch_text, report

HOSTILE = "k</script><script>alert(1)</script>"


def routes(history, key="k"):
    sha, api = history.shas[-1], "/api/v1/projects/project"
    pages = ["", "badge.svg", f"c/{sha[:7]}/", f"c/{sha}/kernels/", f"c/{sha}/log/", f"k/{key_digest(key)}/"]
    return [
        *(f"/p/project/{page}" for page in pages),
        f"{api}/commits",
        f"{api}/commits/{sha}",
        f"{api}/alerts",
    ]


def text_of(response):
    assert response.status_code == 200
    return " ".join(strip_tags(response.text).split())


def test_a_private_project_is_invisible_until_one_signs_in(history, client):
    history.grow(2).measure_all([40, 80])
    assert {client.get(route).status_code for route in routes(history)} == {404}
    assert "/p/project" not in client.get("/").text
    assert client.get("/api/v1/projects").json()["items"] == []
    assert client.get(urlsplit(sign_in_link()).path + "x").status_code == 403
    assert client.get(urlsplit(sign_in_link()).path).status_code == 302
    assert {client.get(route).status_code for route in routes(history)} == {200}
    client.post("/sign-out/")
    assert client.get("/p/project/").status_code == 404


def test_a_public_project_needs_no_token(history, client):
    history.grow(3, is_public=True).measure_all([40, 80], start=1)
    assert {client.get(route).status_code for route in ["/healthz", *routes(history)]} == {200}
    commits = client.get("/api/v1/projects/project/commits").json()["items"]
    assert [(it["sha"], it["status"]) for it in commits] == list(
        zip(history.shas, ["pending", "pass", "fail"], strict=True)
    )[::-1]
    (alert,) = client.get("/api/v1/projects/project/alerts").json()["items"]
    assert (alert["rule"], alert["kernel"], alert["state"], alert["first_sha"]) == (
        "registers",
        "k",
        "open",
        history.shas[2],
    )
    assert "/api/v1/projects/{slug}/alerts" in client.get("/api/v1/openapi.json").json()["paths"]
    assert str(history.repo.path) not in client.get("/p/project/").text


def test_the_badge_shows_the_tip_and_never_calls_pending_passing(history, client):
    history.grow(2, is_public=True).measure(0, 40)
    assert ">pending<" in client.get("/p/project/badge.svg").text
    history.measure(1, 80)
    assert ">failing<" in client.get("/p/project/badge.svg").text


def test_a_commit_page_has_findings_then_changes_then_the_log(history, client):
    history.grow(2, is_public=True).measure_all([40, 80])
    page = text_of(client.get(history.commit(1).get_absolute_url()))
    parts = ["80 registers allow 768 threads", "registers 40 → 80", "outcomes are predicted", "the log"]
    assert sorted(parts, key=page.index) == parts


def test_a_broken_commit_shows_its_log_and_no_changes(history, client):
    history.grow(2, is_public=True).measure_all([40, None])
    page = text_of(client.get(history.commit(1).get_absolute_url()))
    assert all(part in page for part in ("Could not check. The build failed.", "Not known", "the log"))
    assert "removed" not in page


def test_the_chart_has_registers_the_limit_and_the_outcomes(history, client):
    history.grow(2, is_public=True).measure_all([40, 80])
    chart = json.loads(
        re.search(r'id="chart-data"[^>]*>(.*?)</script>', client.get(routes(history)[5]).text)[1]
    )
    assert [(it["registers"], it["limit"], it["result"]) for it in chart["devices"][0]["points"]] == [
        (40, 64, "predicted to launch"),
        (80, 64, "predicted to be refused"),
    ]


def test_the_heat_map_has_a_column_for_a_listed_device_that_no_kernel_has_code_for(history, client):
    config = config_text(launch_text(block=1024), devices=("h100", "t4"))
    history.shas.append(history.repo.commit({"boundwatch.toml": config}, "Add a device"))
    history.track(is_public=True).measure_all([40])
    heat = re.search(r'<table class="heat">.*?</table>', client.get("/p/project/").text, re.DOTALL)[0]
    assert re.findall(r"<th>(.*?)</th>", heat) == ["Kernel", "h100", "t4"]
    assert re.findall(r'<td class="(\w+)" title', heat) == ["roomy", "absent"]


def test_amd_kernels_are_shown_in_amds_words(history, client):
    history.shas = [
        history.repo.commit({"boundwatch.toml": config_text(devices=["mi250x"])}) for _ in range(2)
    ]
    history.track(is_public=True).measure_all([report(amd_kernel(registers=it)) for it in (32, 64)])
    page = text_of(client.get(routes(history)[5]))
    assert all(
        part in page for part in ("VGPRs over commits", "VGPRs 32 → 64", "LDS", "Workgroup", "16 SGPRs")
    )


def test_names_and_subjects_stay_text(history, client):
    history.grow(2, HOSTILE, is_public=True).measure_all([report(kernel(HOSTILE, it)) for it in (40, 80)])
    pages = [
        client.get(route) for route in ["/", *routes(history, HOSTILE), f"{routes(history)[3]}?q={HOSTILE}"]
    ]
    assert {page.status_code for page in pages} == {200}
    assert [page for page in pages if "html" in page["Content-Type"] and "<script>alert" in page.text] == []


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/p/project/c/0000000/", 404),
        ("/p/project/k/nothing/", 404),
        ("/p/project/k/nothing/?at=%00&build=%00", 404),
        ("/p/project/?page=last", 200),
        ("/api/v1/projects/%00/commits", 404),
        ("/api/v1/projects/project/commits?limit=-1", 422),
        ("/api/v1/projects/project/alerts?state=closed", 422),
    ],
)
def test_a_bad_url_is_no_server_error(history, client, path, status):
    history.grow(1, is_public=True).measure(0, 40)
    assert client.get(path).status_code == status
