"""What must not grow with a project's history. The times are in benchmarks/long_history.py."""

from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.scale.steering import ACTIONS
from dashboard.models.history import key_digest
from tests.support.team import BAD, GOOD

KERNELS = ("k_a", "k_b", "k_c")


def grow(team, rounds):
    """Each round opens and resolves an alert, and leaves a pull request open. The tip fails."""
    for _ in range(rounds):
        team.commit(dict.fromkeys(KERNELS, GOOD))
        team.push(len(team.forge.pulls) + 1, dict.fromkeys(KERNELS, BAD))
        tip = team.commit(dict.fromkeys(KERNELS, GOOD) | {"k_a": BAD})
    team.work()
    return tip


def queries(team, client, tip):
    alert, digest = team.project.alerts.get(state="open").pk, key_digest("k_a")
    pull, counts = len(team.forge.pulls), {}
    pages = ["", "badge.svg", "history/", "history/?kernel=k_a", "c/{tip}/", "kernels/", "k/{digest}/"]
    pages += ["compare/", "alerts/?state=all", "alerts/{alert}/", "pulls/", "pulls/{pull}/"]
    routes = ["", "/trends", "/commits", "/commits/{tip}", "/alerts", "/pulls", "/kernels/{digest}"]
    for path in [
        "/",
        *(f"/p/project/{it}" for it in pages),
        *(f"/api/v1/projects/project{it}" for it in routes),
    ]:
        ACTIONS["forget"]()
        with CaptureQueriesContext(connection) as made:
            assert client.get(path.format(tip=tip, digest=digest, alert=alert, pull=pull)).status_code == 200
        counts[path] = len(made)
    return counts


def test_no_page_asks_more_of_the_database_as_history_grows(green, client):
    short = queries(green, client, grow(green, 2))
    assert queries(green, client, grow(green, 4)) == short
