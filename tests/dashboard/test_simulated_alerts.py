"""A fault that only a simulation shows, on a site."""

import pytest

from collectors.facts.launch import Launch
from collectors.facts.observed import Observed, Simulation
from tests.support.figures import kernel, report


def simulated(shared=None, **fields):
    launch = Launch(block=(32, 1, 1), grid=(1, 1, 1), dynamic_shared=shared, opt_in=True)
    error = "cudaErrorInvalidValue" if (shared or 0) > 232448 else None
    launches = [Observed("k", (0,), launch, 1, error)] if shared else []
    return report(kernel(), simulations=[Simulation("h100", launches, **fields)])


@pytest.mark.parametrize("order", [[0, 1, 2, 3, 4], [4, 3, 2, 1, 0], [3, 0, 4, 2, 1]])
def test_an_alert_stays_open_until_a_simulation_gets_as_far_as_the_launch(history, order):
    crashed = simulated(faults=["It was killed by signal 11."], ending="was killed by signal 11")
    history.grow(5).measure_all(
        [simulated(1000), simulated(300000), crashed, report(kernel()), simulated(1000)], order
    )
    assert history.alerts() == [("k", "resolved", 1, 4)]


def test_the_api_and_the_pages_say_simulated_and_never_launched(history, client):
    history.grow(2, is_public=True).measure_all([simulated(1000), simulated(300000)])
    base = f"/api/v1/projects/{history.project.slug}"
    (finding,) = client.get(f"{base}/commits/{history.shas[1]}").json()["findings"]
    assert (finding["rule"], finding["evidence"]) == ("shared-memory", "simulated")
    assert [it["evidence"] for it in client.get(f"{base}/alerts").json()["items"]] == ["simulated"]
    page = client.get(f"/p/{history.project.slug}/c/{history.shas[1]}/").content.decode()
    assert "simulated to be refused" in page and "the GPU launched" not in page
