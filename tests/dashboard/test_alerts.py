import itertools
import random
import re

import pytest
from django.db import transaction

from collectors.kernels import Problem
from collectors.report import Diagnostic
from dashboard.models import Mail
from dashboard.models.history import Change
from dashboard.pipeline.ingest import ingest
from tests.support.figures import config_text, kernel, launch_text, report
from tests.support.marks import first_and_thorough
from tests.support.team import CONFIG

GOOD, BAD, BROKEN = 40, 80, None


def test_crossing_a_limit_opens_one_alert_on_the_first_bad_commit(history):
    history.grow(4).measure_all([GOOD, BAD, BAD, BAD])
    assert history.statuses() == ["pass", "fail", "fail", "fail"]
    assert history.alerts() == [("k", "open", 1, None)]


def test_the_fix_resolves_it_and_a_relapse_is_another_alert(history):
    history.grow(4).measure_all([GOOD, BAD, GOOD, BAD])
    assert history.alerts() == [("k", "open", 3, None), ("k", "resolved", 1, 2)]


def test_a_broken_build_makes_no_kernel_look_fixed_or_removed(history):
    partial = report(kernel("k_other"), problems=[Problem("libk.so", "truncated")])
    history.grow(5).measure_all([GOOD, BAD, BROKEN, partial, BAD])
    assert history.statuses() == ["pass", "fail", "error", "error", "fail"]
    assert history.alerts() == [("k", "open", 1, None)]
    assert not Change.objects.filter(kind__in=["removed", "added"]).exists()


def test_a_build_that_stops_at_a_limit_opens_an_alert_and_closes_none(history):
    stopped = report(
        error="The build failed.", diagnostics=[Diagnostic("compile-limit", "Too much.", "tile")]
    )
    history.grow(4).measure_all([BAD, stopped, stopped, BAD])
    assert history.alerts() == [("k", "open", 0, None), ("tile", "resolved", 1, 3)]


def test_an_alert_follows_its_kernel_through_a_rename(history):
    history.grow(3).measure_all([GOOD, BAD, report(kernel("k<float>", BAD))])
    assert history.alerts() == [("k<float>", "open", 1, None)]


def test_dropping_a_build_from_the_config_leaves_its_alerts_open(team):
    team.commit(BAD, CONFIG + '[[build]]\nname = "second"\ncommand = "make"\n')
    team.commit(BAD)
    assert {it.build: (it.state, it.unconfirmed) for it in team.track().work().project.alerts.all()} == {
        "default": ("open", ""),
        "second": ("open", "The config no longer has the build second."),
    }


@pytest.mark.parametrize("seed", first_and_thorough(range(6), 2))
def test_commits_measured_in_any_order_end_in_the_same_alerts_changes_and_mail(history, seed):
    chance = random.Random(seed)

    def any_result():
        names = chance.sample(["k_a", "k_b", chance.choice(["k_c", "k_c<2>"])], chance.choice([2, 3, 3]))
        return (
            report(*(kernel(it, chance.choice([GOOD, 60, BAD, BAD])) for it in names))
            if chance.random() > 0.2
            else None
        )

    results = [any_result() for _ in range(6)]
    history.grow(len(results))
    outcomes = []
    for order in [range(6), *chance.sample(list(itertools.permutations(range(6))), 6)]:
        with transaction.atomic():
            history.measure_all(results, order)
            changes = Change.objects.values_list("run__commit__depth", "kind", "base_key", "key")
            mail = [(it.subject, re.sub(r"/alerts/\d+/", "", it.body)) for it in Mail.objects.all()]
            outcomes.append((history.alerts(), history.statuses(), sorted(changes), mail))
            transaction.set_rollback(True)
    assert outcomes[0][0]
    assert all(outcome == outcomes[0] for outcome in outcomes)


def test_a_backfill_sends_one_summary_that_names_the_kernels(history):
    both = report(kernel("k_one", BAD), kernel("k_two", BAD))
    history.grow(3, notify=["dev@example.invalid"]).measure_all(
        [report(kernel("k_one", BAD)), both, both], [2, 1]
    )
    assert not Mail.objects.exists()
    history.measure(0, report(kernel("k_one", BAD)))
    assert Mail.objects.get().subject == "[project] History measured, 2 alerts open: k_one, k_two"


def test_a_backfill_that_ends_with_no_alert_open_sends_nothing(history):
    history.grow(3, notify=["dev@example.invalid"]).measure_all([GOOD, BAD, GOOD])
    assert not Mail.objects.exists()


def test_a_push_is_told_once_and_names_the_first_bad_commit(history):
    history.grow(1, notify=["dev@example.invalid"]).measure(0, GOOD)
    history.grow(3).measure_all([GOOD, BAD, BAD], start=1)
    history.grow(1).measure(4, BAD)
    mail = Mail.objects.get()
    assert mail.subject == f"[project] Failing since {history.shas[2][:7]}: k (registers)"
    assert "k on h100\n  80 registers allow 768 threads per block" in mail.body
    assert f"/p/project/c/{history.shas[2]}/" in mail.body


def test_a_push_is_not_held_up_by_a_long_backfill(history):
    history.grow(4).measure(3, GOOD)
    history.grow(1).measure(4, BAD)
    assert "Failing since" in Mail.objects.get().subject


def test_a_warning_opens_no_alert_and_sends_no_mail(history):
    history.grow(2).measure_all([GOOD, 60])
    assert (history.statuses(), history.alerts(), Mail.objects.count()) == (["pass", "warn"], [], 0)


def test_going_further_back_moves_the_start_of_an_alert_without_telling_it_again(history):
    history.grow(4, last=2).measure_all([BAD, BAD], start=2)
    identity = history.project.alerts.get().pk
    history.track(last=4).measure_all([GOOD, BAD])
    assert (history.alerts(), history.project.alerts.get().pk) == ([("k", "open", 1, None)], identity)
    assert Mail.objects.count() == 1


@pytest.mark.parametrize(
    ("rewritten", "expected"), [(BAD, (("k", "open", 2, None), 1)), (GOOD, (("k", "resolved", 1, None), 2))]
)
def test_a_force_push_moves_the_alert_in_silence_or_resolves_it(history, rewritten, expected):
    history.grow(2).measure_all([GOOD, BAD])
    history.repo.git("reset", "--hard", "HEAD~1")
    history.grow(1, "Rewritten")
    assert history.project.alerts.get().state == "open"
    history.measure(2, rewritten)
    assert (*history.alerts(), Mail.objects.count()) == expected


def test_measuring_again_can_clear_an_alert(history):
    history.grow(2).measure_all([GOOD, BAD])
    history.track(rerun=True)
    assert (history.statuses(), history.alerts()) == (["pending"] * 2, [("k", "open", 1, None)])
    history.measure_all([GOOD, GOOD])
    assert (history.statuses(), history.project.alerts.get().state) == (["pass"] * 2, "resolved")


def test_a_commit_waits_for_all_its_builds_and_reports_a_glob_that_none_matches(history):
    two = config_text() + config_text('name = "other"' + "\n" + launch_text("missing", block=32))
    history.shas.append(history.repo.commit({"boundwatch.toml": two}))
    history.track()
    seen = []
    for job in history.commit(0).jobs.all():
        ingest(job, report(kernel()), "")
        seen += history.statuses()
    assert seen == ["pending", "warn"]
    assert [finding["rule"] for finding in history.commit(0).config_findings] == ["unmatched-glob"]
