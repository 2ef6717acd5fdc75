"""Stored reports, leases and the tasks that tend them."""

import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from dashboard.background import tasks
from dashboard.background.app import app
from dashboard.base.locks import exclusive
from dashboard.models import Job, Mark, Run, StoredReport, Worker
from dashboard.pipeline import claims, job_actions, leases, stored_reports
from tests.dashboard.test_worker_api import GOOD, worker
from tests.support.background import ingest_reports, poll_projects
from tests.support.command import boundwatch
from workers.protocol import ATTEMPT_HEADER, NEXT_HEARTBEAT_HEADER, RESPOND_ASYNC

__all__ = ["worker"]


def upload(worker, claim, body=GOOD):
    headers = {ATTEMPT_HEADER: claim["attempt"], "Prefer": RESPOND_ASYNC}
    return worker.post(f"jobs/{claim['job']}/report", body, **headers).status_code


def test_an_upload_is_answered_once_it_is_stored_and_judged_once_afterwards(history, worker):
    history.grow(1)
    claim = worker.claim()
    assert [upload(worker, claim, body) for body in (b"no report", GOOD, GOOD)] == [400, 202, 409]
    claims.renew_all(), claims.release_held_by("node", "it died")
    assert (history.statuses(), worker.claim()) == (["pending"], None)

    tasks.dispatch(), tasks.dispatch()

    assert (history.statuses(), Run.objects.count(), StoredReport.objects.count()) == (["pass"], 1, 0)


def test_a_stored_report_of_a_cancelled_job_is_dropped(history, worker):
    history.grow(1)
    upload(worker, worker.claim())
    job_actions.cancel(history.commit(0), "ada")
    ingest_reports()
    assert (Run.objects.count(), StoredReport.objects.count()) == (0, 0)


def test_a_report_that_cannot_be_judged_holds_up_no_other_and_ends_as_an_error(history, worker):
    history.grow(2)
    for _ in range(2):
        upload(worker, worker.claim())
    StoredReport.objects.filter(job__commit=history.commit(1)).update(body=b"damaged")
    ingest_reports()
    assert history.statuses() == ["pass", "pending"]
    for _ in range(stored_reports.MAX_TRIES):
        StoredReport.objects.update(due_at=timezone.now())
        ingest_reports()
    assert history.statuses() == ["pass", "error"]
    assert "could not judge the report" in history.commit(1).runs.get().summary


def test_a_heartbeat_keeps_the_log_that_it_does_not_repeat_and_shows_that_its_worker_is_there(
    history, worker
):
    history.grow(1)
    claim = worker.claim()
    Worker.objects.update(seen_at=timezone.now() - timedelta(hours=1))
    answers = [worker.send(claim, "heartbeat", {"log_tail": tail}) for tail in ("compiling", "")]
    assert (Job.objects.get().log_tail, Worker.objects.get().is_present) == ("compiling", True)
    assert answers[1][NEXT_HEARTBEAT_HEADER] == "2.0"


@pytest.mark.parametrize(("jobs", "lease", "seconds"), [(1, 60, 2), (200, 60, 8), (1000, 60, 20), (1, 3, 1)])
def test_heartbeats_are_spread_out_in_a_large_fleet_and_stay_well_inside_the_lease(
    monkeypatch, settings, jobs, lease, seconds
):
    monkeypatch.setattr(leases, "_leased_jobs", lambda period: jobs)
    settings.LEASE_SECONDS = lease
    assert leases.heartbeat_seconds() == seconds


def test_no_lease_runs_out_while_no_web_process_could_hear_a_heartbeat(team):
    team.commit()
    claims.claim(team.track().worker())
    states = []
    for is_listening in (True, False, True, True):
        Job.objects.update(lease_until=timezone.now())
        Mark.objects.filter(name="listening").delete()
        if is_listening:
            leases.note_listening()
        app.tasks["boundwatch.tend_leases"].delay()
        states += Job.objects.values_list("state", "faults")
    assert states == [("running", 0)] * 3 + [("queued", 1)]


def test_a_message_that_no_row_asks_for_does_nothing(team):
    team.commit()
    project = team.track().project
    team.commit()
    for name in ("poll", "ingest_reports", "settle_project", "write_to_forge", "call_webhook"):
        for number in (project.pk, 404):
            app.tasks[f"boundwatch.{name}"].delay(number)
    assert project.commits.count() == 1
    project.ask_for_fetch()
    poll_projects()
    assert project.commits.count() == 2


def test_every_task_has_a_time_limit_and_a_queue_of_the_site():
    own = {name: task for name, task in app.tasks.items() if name.startswith("boundwatch.")}
    assert len(own) > 10 and all(0 < task.soft_time_limit < task.time_limit for task in own.values())
    assert all(app.conf.task_routes[name]["queue"].startswith("site-") for name in own)


def test_a_lock_keeps_out_another_connection_until_it_is_let_go(history):
    def is_free(name):
        def attempt():
            with exclusive(name) as is_held:
                answers.append(is_held)
            connection.close()

        answers = []
        (thread := threading.Thread(target=attempt)).start()
        thread.join()
        return answers[0]

    with exclusive("poll-1") as is_held:
        assert (is_held, is_free("poll-1"), is_free("poll-2")) == (True, False, True)
    assert is_free("poll-1")


def test_the_sites_tasks_may_not_share_the_nodes_redis(tmp_path):
    env = {"BOUNDWATCH_HOME": str(tmp_path), "BOUNDWATCH_BROKER_URL": "redis://:secret@127.0.0.1:1/0"}
    result = boundwatch(
        "background", env=env | {"BOUNDWATCH_SITE_BROKER_URL": "redis://:secret@127.0.0.1:1/1"}
    )
    assert result.returncode == 2 and "must name another Redis" in result.stderr
    assert "secret" not in result.stderr
