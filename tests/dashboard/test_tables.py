"""Searching, sorting, folding, paging, comparing and exporting."""

import csv
import io

import pytest

from dashboard.models.history import key_digest
from tests.support.figures import kernel, report

KERNELS, COMPARE = "/p/project/kernels/", "/p/project/compare/"


@pytest.fixture
def many(history):
    """Sixty instantiations of one template, and two other kernels, of which one has no known launch."""
    tiles = [kernel(f"k_tile<{n}>", 20 + n // 2) for n in range(60)]
    others = [kernel("k_wide", 80, spill_store_bytes=16), kernel("lone", 10)]
    return history.grow(1, is_public=True).measure_all([report(*tiles, *others)])


def shown(client, **query):
    return [
        (row.key, row.instantiations)
        for _, rows in client.get(KERNELS, query).context["tables"]
        for row in rows
    ]


def exported(client, path, column="kernel", **query):
    return [it[column] for it in client.get(path, {"format": "json", **query}).json()["items"]]


def cells(client, path):
    return list(csv.DictReader(io.StringIO(client.get(path, {"format": "csv"}).text)))


def test_instantiations_fold_and_unfold_into_pages_that_lose_none(many, client):
    assert shown(client) == [("k_wide", 1), ("k_tile<58>", 60), ("lone", 1)]
    for query, count in (({"fold": "no"}, 62), ({"template": "k_tile"}, 60)):
        first, second = (shown(client, page=page, **query) for page in (1, 2))
        assert (len(first), len({*first, *second})) == (50, count)
        assert shown(client, page=99, **query) == second
    assert len(exported(client, KERNELS, page=2)) == 62


def test_kernels_are_searched_filtered_and_sorted(many, client):
    assert exported(client, KERNELS, q="<59 TILE") == ["k_tile<59>"]
    assert [exported(client, KERNELS, show=it) for it in ("refused", "spilling", "unknown")] == [
        ["k_wide"],
        ["k_wide"],
        ["lone"],
    ]
    assert exported(client, KERNELS, device="a100") == []
    rising = exported(client, KERNELS, "registers", sort="registers")
    assert rising == sorted(rising) == exported(client, KERNELS, "registers", sort="-registers")[::-1]
    assert {exported(client, KERNELS, sort=it)[-1] for it in ("block", "-block")} == {"lone"}
    page = client.get("/api/v1/projects/project/kernels", {"sort": "-name", "offset": 1, "limit": 1}).json()
    assert ([it["kernel"] for it in page["items"]], page["count"]) == (["k_wide"], 62)


@pytest.mark.parametrize("between", [0, 1])
def test_a_comparison_puts_the_worst_first_and_turns_round_with_its_sides(history, client, between):
    same = [kernel("k_same", 32)]
    old = [
        kernel("k_up", 40),
        kernel("k_over", 60),
        kernel("k_down", 48),
        kernel("k_gone", 17, shared_bytes=64),
    ]
    new = [kernel("k_up", 56), kernel("k_over", 72), kernel("k_down", 24), kernel("k_new", 31)]
    history.grow(2 + between, is_public=True)
    history.measure_all([report(*same, *it) for it in (*[old] * (1 + between), new)])

    def directions(base, head, **query):
        sides = {"base": history.shas[base], "head": history.shas[head], "format": "json"}
        items = client.get(COMPARE, sides | query).json()["items"]
        return list({it["kernel"] or it["base_kernel"]: it["direction"] for it in items}.items())

    assert directions(0, -1) == [
        ("k_over", "worse"),
        ("k_up", "worse"),
        ("k_new", "added"),
        ("k_gone", "removed"),
        ("k_down", "better"),
    ]
    assert dict(directions(-1, 0)) == {
        "k_down": "worse",
        "k_gone": "added",
        "k_new": "removed",
        "k_over": "better",
        "k_up": "better",
    }
    assert directions(0, -1, show="worse", q="UP") == [("k_up", "worse")]
    assert directions(0, 0) == []


def test_no_cell_of_any_export_is_a_formula(history, client):
    names = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", 'k,"quoted";=1']
    history.grow(2, "=1+1", is_public=True)
    history.measure_all([report(*(kernel(name, it, launch_bound=128) for name in names)) for it in (40, 80)])
    assert {row["kernel"] for row in cells(client, KERNELS)} == {*(f"'{it}" for it in names[:-1]), names[-1]}
    assert set(exported(client, KERNELS)) == set(names)
    pages = ("history/", "alerts/", "compare/", f"c/{history.shas[1]}/", f"k/{key_digest('=1+1')}/")
    for path in ("/", *(f"/p/project/{it}" for it in pages)):
        values = [value.strip() for row in cells(client, path) for value in row.values()]
        assert values
        assert [it for it in values if it.startswith(("=", "+", "-", "@"))] == []


def test_the_list_of_projects_is_exported(history, client):
    history.grow(2, is_public=True).measure_all([40, 80]).track(name="private")
    (project,) = client.get("/", {"format": "json"}).json()["items"]
    assert (project["slug"], project["status"], project["sha"]) == ("project", "fail", history.shas[1])
    assert [(row["slug"], row["alerts"]) for row in cells(client, "/")] == [("project", "1")]


def test_people_and_mail_are_exported_as_the_api_gives_them(history, client, admin_user):
    history.grow(2, notify=["dev@example.invalid"]).measure_all([40, 80], order=[0, 1])
    client.force_login(admin_user)
    assert [(it["username"], it["is_administrator"]) for it in cells(client, "/people/")] == [
        ("admin", "True")
    ]
    assert exported(client, "/people/", "email") == exported(client, "/api/v1/users", "email")
    assert [it["recipient"] for it in cells(client, "/mail/")] == ["dev@example.invalid"]
    assert exported(client, "/mail/", "body") == exported(client, "/api/v1/mail", "body")


def test_a_long_name_is_shortened_and_can_be_copied_whole(history, client):
    name = f"k_long<{', '.join(['Layout<Row, 128>'] * 250)}>"
    page = history.grow(1, is_public=True).measure_all([report(kernel(name))]) and client.get(KERNELS).text
    whole = name.replace("<", "&lt;").replace(">", "&gt;")
    assert (page.count(whole), page.count(f'data-copy="{whole}"')) == (1, 1)


def test_the_overview_counts_no_refusals_where_no_launch_is_known(history, client):
    history.grow(1, is_public=True).measure_all([report(kernel("lone", 200))])
    assert [tile[2] for tile in client.get("/p/project/").context["tiles"]] == [None, None, 0]
    history.grow(1).measure(1, 40)
    assert [tile[2] for tile in client.get("/p/project/").context["tiles"]] == [0, 0, 0]


def test_a_kernel_that_a_cap_holds_within_its_limit_is_not_near_it(history, client):
    caps = {"k_free": None, "k_held": 64, "k_loose": 128}
    history.grow(1, is_public=True)
    history.measure_all([report(*(kernel(name, 64, register_cap=cap) for name, cap in caps.items()))])
    assert exported(client, KERNELS, show="near") == ["k_free", "k_loose"]


@pytest.mark.parametrize("tiles", [2, 120])  # few keys and many are looked up in different ways
def test_commits_and_pull_requests_are_found_by_a_kernel_that_they_change(
    team, lab, client, monkeypatch, tiles
):
    def kernels(tile, other):
        return {f"k_tile<{n}>": tile for n in range(tiles)} | {"k_other": other}

    shas = [team.commit(kernels(*it)) for it in ((20, 20), (24, 20), (24, 24), (28, 24))]
    shas.append(team.commit({"k_other": 24}))
    team.track(is_public=True).connect(lab)
    team.push(1, kernels(24, 24), start=shas[3])
    team.push(2, kernels(28, 20), start=shas[3])
    team.work()
    assert exported(client, "/p/project/history/", "sha", kernel="TILE") == [shas[4], shas[3], shas[1]]
    assert exported(client, "/p/project/history/", "sha", kernel="other") == [shas[2]]
    assert exported(client, "/p/project/history/", "sha", kernel="%") == []
    assert exported(client, "/p/project/pulls/", "number", kernel="tile") == [1]

    monkeypatch.setattr("dashboard.pages.rows.PER_PAGE", 2)
    first, last = (client.get("/p/project/history/", {"kernel": "tile", "page": it}) for it in (1, 9))
    assert ("more than 2 commits" in first.text, "3 commits" in last.text) == (True, True)
    assert [it.sha for it in last.context["page"]] == [shas[1]]
