"""Tables, searches and comparisons of large projects, and of kernels that are renamed."""

import csv
from urllib.parse import quote

import pytest
from django.test import Client

from tests.support.figures import kernel, launch_text, report
from tests.support.tabs import Tab
from tests.support.team import BAD, GOOD

P = "/p/project/"
NAMES = r'<a class="name"[^>]*>(.*?)</a>'
TWO_BUILDS = f"""
[[build]]
name = "first"
command = "make"
devices = ["h100", "h200"]

[[build]]
name = "second"
command = "make"
devices = ["h100"]

{launch_text(block=1024)}"""


def policy(tile, kind):
    """What differs lies deep inside, as in cuSPARSE's names."""
    same = "library::detail::Strategy<library::detail::RowMajor, library::detail::Aligned<16>>"
    return f"library::multiply<{same}, library::Policy<library::Tile<{tile}, 8>, library::Of<{kind}>>, {same}, {same}>"


def rename(history, results):
    """`results` are each commit's kernels, as a name, its registers and a number that stands for its code."""
    history.grow(len(results), is_public=True)
    reports = [
        report(*(kernel(name, registers, fingerprint=code, source="k.cu") for name, registers, code in own))
        for own in results
    ]
    return history.measure_all(reports)


@pytest.fixture
def renamed(history):
    """Edited, renamed, edited, renamed."""
    steps = [("k_old", 30, 1), ("k_old", 40, 2), ("k_between", 40, 2), ("k_between", 50, 3), ("k_new", 50, 3)]
    return rename(history, [[step, ("k_other", 20, 9)] for step in steps])


def changes(history, base, head):
    tab = Tab(Client(), f"{P}compare/?base={history.shas[base]}&head={history.shas[head]}")
    return list(zip(tab.find(r'<span class="direction[^>]*>(.*?)<'), tab.find(NAMES), strict=True))


def test_a_comparison_follows_the_renames_between_its_ends(renamed):
    assert changes(renamed, 0, 3) == [("worse", "k_between")]
    assert changes(renamed, 0, 4) == [("worse", "k_new")]
    assert changes(renamed, 4, 0) == [("renamed", "k_old")]


def test_a_name_that_another_kernel_takes_over_is_not_taken_for_the_first(history):
    rename(history, [[("k_a", 30, 1)], [("k_b", 30, 1)], [("k_b", 40, 2), ("k_a", 20, 3)]])
    assert changes(history, 0, 2) == [("worse", "k_b"), ("added", "k_a")]


def test_an_old_name_leads_to_the_new(renamed):
    old = Tab(Client(), f"{P}c/{renamed.shas[0]}/kernels/").link("k_old").partition("?")[0]
    assert Tab(Client(), old).find("<h1>(.*?)</h1>") == ["k_new"]
    assert Client().get(f"/api/v1/projects/project/kernels/{old.split('/')[-2]}").json()["kernel"] == "k_new"


def test_a_search_finds_an_old_name(renamed):
    for name in ("k_old", "between"):
        assert Tab(Client(), f"{P}kernels/?q={name}").find(NAMES) == ["k_new"]


def test_instantiations_show_the_arguments_in_which_they_differ(team):
    team.commit({policy(tile, kind): GOOD for tile in (32, 64) for kind in ("float", "double")})
    team.track(is_public=True).work()
    assert sorted(Tab(Client(), f"{P}kernels/").find(NAMES)) == [
        f"library::multiply<…, Policy<Tile<{tile}, 8>, Of<{kind}>>, …>"
        for tile in (32, 64)
        for kind in ("double", "float")
    ]


def test_a_whole_name_finds_its_kernel_first(team):
    team.commit({"k<1, 2>": GOOD, "k<1, 12>": BAD, "kk<1, 2>": BAD})
    team.track(is_public=True).work()
    for typed in ("k<1, 2>", "k<1,2>", "void k<1, 2>(float*)", "_Z1kILi1ELi2EEvPf"):
        assert Tab(Client(), f"{P}kernels/?q={quote(typed)}").find(NAMES)[:1] == ["k<1, 2>"]


@pytest.fixture
def two_builds(team):
    team.shas = [team.commit(registers, TWO_BUILDS) for registers in (GOOD, GOOD, 48)]
    return team.track(is_public=True).work()


def test_compare_keeps_its_build_when_a_commit_is_edited(two_builds):
    tab = Tab(Client(), f"{P}compare/?build=second")
    assert "data-resets" not in tab.html  # with which a script once dropped the choice
    edited = tab.press("Compare", head=two_builds.shas[0])
    assert [label.split(",")[0] for label in edited.find("selected>(.*?)<")] == ["second", "second"]
    assert "h200" not in edited.text


def test_a_device_that_only_one_build_lists_makes_no_kernel_worse(two_builds):
    sha = two_builds.shas[0]
    tab = Tab(Client(), f"{P}compare/?base={sha}&head={sha}&base_build=first&head_build=second")
    assert (tab.find(NAMES), "Only one side lists h200" in tab.text) == ([], True)


def test_search_and_clear_keep_the_other_choices(two_builds):
    searched = Tab(Client(), f"{P}kernels/?build=second&sort=-registers&fold=no").press("Search", q="nothing")
    cleared = searched.link("Clear the filters")
    for choice in ("build=second", "sort=-registers", "fold=no"):
        assert choice in searched.path and choice in cleared
    assert "show=worse" in Tab(Client(), f"{P}compare/?show=worse").press("Compare", q="k").path
    assert "branch=%2A" in Tab(Client(), f"{P}history/?branch=*&author=nobody").link("Clear the filters")


def test_a_commits_csv_has_its_changes(two_builds):
    rows = csv.DictReader(Client().get(f"{P}c/{two_builds.shas[2]}/?format=csv").text.splitlines())
    found = [(row["build"], row["before"], row["after"]) for row in rows if row.get("figure") == "registers"]
    assert found == [("first", "40", "48"), ("first", "40", "48"), ("second", "40", "48")]


def test_the_author_filter_takes_any_case_and_an_address(team):
    team.commit()
    team.repo.git("commit", "--allow-empty", "--message=His", "--author=Émile Z <zola@example.invalid>")
    team.track(is_public=True)
    for typed in ("émile", "EMILE", "zola@example"):
        found = Client().get("/api/v1/projects/project/commits", {"author": typed}).json()["items"]
        assert [commit["subject"] for commit in found] == ["His"]


def test_one_unmeasured_commit_is_not_counted_as_one_of_one(team):
    for registers in (GOOD, None, BAD):
        team.commit(registers)
    team.track(is_public=True).work()
    assert "(or the commit before it)" in Tab(Client(), f"{P}alerts/").text
