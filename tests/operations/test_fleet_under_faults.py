import pytest

from benchmarks.faults import Plan, compare


@pytest.mark.thorough
def test_kills_flushes_and_a_database_crash_change_no_status_alert_or_mail(tmp_path, nvcc, backing):
    plan = Plan(
        seed=3,
        workers=3,
        projects=1,
        commits=14,
        worker_kills=3,
        site_kills=3,
        flushes=2,
        database_crashes=1,
        lease_seconds=3,
    )
    calm, stormy = compare(plan, tmp_path, *backing)

    assert set(calm.outcome.statuses.values()) == {"pass", "fail", "error"}
    assert {state for _, _, _, state, *_ in calm.outcome.alerts} == {"open", "resolved"}
    assert stormy.lost_attempts > 0
    assert stormy.outcome == calm.outcome
    assert (stormy.runs_of_commits, stormy.jobs_ended_twice) == ({1: plan.jobs}, 0)
