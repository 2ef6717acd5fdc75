from types import SimpleNamespace

from django.contrib.staticfiles import finders

from collectors.facts.launch import Launch
from collectors.facts.launch_site import InputLimit, LaunchSite, Place
from dashboard.models.history import key_digest
from tests.support.figures import config_text, kernel, report, seen, traced
from tests.support.site import browser_page

REFUSED = {"block": 1024, "error": "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"}


def with_run(history, count):
    config = {"boundwatch.toml": config_text('run = "./app"')}
    history.shas += [history.repo.commit(config, f"Commit {n}") for n in range(count)]
    return history.track(is_public=True)


def page(client, history, position):
    return client.get(f"/p/project/k/{key_digest('k')}/?at={history.shas[position]}")


def test_a_node_with_no_gpu_does_not_resolve_what_only_the_trace_showed(history):
    bad = traced([kernel(registers=80)], seen(**REFUSED))
    fixed = traced([kernel(registers=80)], seen(block=256))
    with_run(history, 4).measure_all([bad, report(kernel(registers=80)), bad, fixed])
    assert history.alerts() == [("k", "resolved", 0, 3)]
    assert history.commit(1).runs.get().summary == "2 warnings"


def test_it_does_resolve_what_the_host_code_showed_too(history):
    def sites(threads):
        return [LaunchSite((0,), Launch(block=(threads, 1, 1)))]

    bad = traced([kernel(registers=80)], seen(**REFUSED), sites=sites(1024))
    with_run(history, 2).measure_all([bad, report(kernel(registers=80), sites=sites(256))])
    assert history.alerts() == [("k", "resolved", 0, 1)]


def test_times_are_charted_for_each_shape_and_commits_with_no_gpu_have_none(history, client):
    runs = [
        traced([kernel()], seen(microseconds=(it, it + 2)), seen(grid=9, microseconds=(5, 5)))
        for it in (10, 30)
    ]
    with_run(history, 3).measure_all([runs[0], report(kernel()), runs[1]])
    small, large = sorted(page(client, history, 2).context["chart"]["times"], key=lambda it: it["name"])
    assert [(it["at"], it["median"], it["most"]) for it in small["points"]] == [
        (0, 11_000, 12_000),
        (2, 31_000, 32_000),
    ]
    assert large["name"] == "NVIDIA H100 80GB HBM3 <<<9, 256>>>"


def test_a_kernels_page_lists_its_launches_and_marks_those_of_the_base(history, client):
    sites = [LaunchSite((0,), Launch(), (Place("<b>.cuh", 3), Place("main.cu", 9)))]
    with_run(history, 2).measure_all([traced([kernel()], seen(), sites=sites), report(kernel(), sites=sites)])
    own, borrowed = (page(client, history, it).text for it in (0, 1))
    assert "&lt;b&gt;.cuh:3" in own and "main.cu:9" in own and "launched 1 time" in own
    assert "base&#x27;s trace" in borrowed and "launched 1 time" not in borrowed


def test_the_chart_of_times_is_drawn(history, client):
    runs = [traced([kernel()], seen(microseconds=(it, it + 200))) for it in (1000, 4000)]
    html = page(client, with_run(history, 2).measure_all(runs), 1).text
    site = SimpleNamespace(url="http://127.0.0.1/")

    def answer(route):
        _, is_static, name = route.request.url.partition("/static/")
        route.fulfill(
            **{"path": finders.find(name)} if is_static else {"body": html, "content_type": "text/html"}
        )

    with browser_page(site) as browser:
        browser.route("**/*", answer)
        browser.goto(site.url)
        browser.wait_for_selector("#times .point")
        assert browser.evaluate("document.getElementById('times').data[0].y") == [1.1, 4.1]
        assert browser.locator("#times .legendtext").text_content().endswith("<<<1, 256>>>")


def test_a_kernels_page_shows_its_largest_input_and_charts_it(history, client):
    def limited(largest):
        limit = InputLimit("pairs", largest, "grid-shape", "grid y", "ceil(pairs / 1024)", 65535)
        site = LaunchSite((0,), Launch(block=(64, 1, 1)), limits=(limit,))
        return report(kernel(), sites=[site], sites_read_as=["h100"])

    with_run(history, 3).measure_all(
        [report(kernel(), unlaunched=[0]), limited(134_215_680), limited(67_107_840)]
    )
    shown = page(client, history, 2)
    assert "67,107,840" in shown.text and "ceil(pairs / 1024)" in shown.text
    (device,) = shown.context["chart"]["devices"]
    assert [it["largestInput"] for it in device["points"]] == [None, 134_215_680, 67_107_840]
    assert history.alerts() == []
    assert "No host code of the build launches it" in page(client, history, 0).text
