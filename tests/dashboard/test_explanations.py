"""Registers by source line, as a later job whose sentence reaches the alert, its mail and the comment."""

from datetime import timedelta

import msgspec
import pytest
from django.utils import timezone

from collectors.errors import ConfigError
from collectors.explain.model import MAX_LINES, Line
from collectors.report import Report
from dashboard.fleet.presence import note_worker
from dashboard.jobs.explanations import ask_for_explanation
from dashboard.models import Job, KernelExplanation, Mail
from dashboard.pipeline import claims
from dashboard.pipeline.ingest import end_job
from dashboard.pipeline.job_actions import cancel
from dashboard.pipeline.stored_reports import store_upload
from tests.support.figures import explained
from tests.support.team import BAD, GOOD
from workers.protocol import Upload, encode_upload

SENTENCE = (
    "The peak of 80 live registers (40 in the base) is at k.cu:3; it is fed by the changed line k.cu:2."
)


def with_a_worker(team, **options):
    note_worker(team.worker(can_explain=True), None)
    team.commit(GOOD)
    return team.track(notify=["team@example.invalid"], **options).work()


def broken(team, **options):
    """The fault is measured and its advice is in. Only the two sides of its explanation wait."""
    with_a_worker(team, **options).commit(BAD)
    return team.work()


def test_the_status_does_not_wait_and_the_mail_and_the_alert_then_say_why(team, client):
    broken(team, is_public=True)
    assert team.statuses() == ["pass", "fail"]
    assert Mail.objects.get().held_notice

    team.work(can_explain=True)

    mail, page = Mail.objects.get(), client.get(team.project.alerts.get().get_absolute_url()).text
    assert not mail.held_notice and SENTENCE in mail.body and SENTENCE in mail.html
    assert SENTENCE in page and KernelExplanation.objects.get().get_absolute_url() in page
    assert not Job.objects.filter(task="explain", result__isnull=False).exists()


def test_a_pull_requests_comment_gets_the_sentence_and_none_of_the_source(team, lab):
    with_a_worker(team).connect(lab).push(1, BAD)
    team.work(can_explain=True).work(can_explain=True)
    (comment,) = lab.bodies(1)
    assert "it is fed by the changed line" in comment and "float w" not in comment
    assert [task for task, _ in team.built].count("explain") == 2


def test_the_page_has_both_sides_as_text_and_is_as_private_as_its_project(team, client, admin_client):
    broken(team).work(can_explain=True)
    url = KernelExplanation.objects.get().get_absolute_url()
    assert [client.get(url + query).status_code for query in ("", "?format=json")] == [404, 404]
    page = admin_client.get(url).text
    assert "<del>  float w[40] = {};  // &lt;b&gt;&amp;</del><code>  float w[80]" in page
    assert "Cause: k.cu:2" in page
    first, _ = admin_client.get(f"{url}?format=json").json()["items"]
    assert (first["line"], first["change"], first["base_live_registers"], first["live_registers"]) == (
        2,
        "changed",
        40,
        80,
    )


def test_a_base_that_no_longer_builds_leaves_the_head_explained_alone(team):
    broken(team)
    row = KernelExplanation.objects.get()
    end_job(row.base_job, error="The build failed.")
    team.work(can_explain=True)
    row.refresh_from_db()
    assert row.sentence.startswith("The peak of 80 live registers is at k.cu:3")
    assert row.listing.notes == ["The base could not be explained. The build failed."]


def test_cancelling_the_base_after_the_head_is_done_leaves_the_head_explained_alone(team):
    broken(team)
    row = KernelExplanation.objects.get()
    Job.objects.filter(pk=row.base_job_id).update(queue="nobody")
    team.work(can_explain=True)
    cancel(row.base_job.commit, "a maintainer")
    row.refresh_from_db()
    assert row.sentence.startswith("The peak of 80 live registers is at k.cu:3")


def test_a_head_that_cannot_be_explained_says_why_and_lets_the_mail_go(team, admin_client):
    broken(team)
    row = KernelExplanation.objects.get()
    end_job(row.job, error="nvdisasm was not found.")
    team.work(can_explain=True)
    assert not Mail.objects.get().held_notice
    assert "nvdisasm was not found." in admin_client.get(row.get_absolute_url()).text
    assert ask_for_explanation(row.run, "k", "h100") != row


def test_nothing_is_queued_for_workers_that_cannot_explain(team):
    note_worker(team.worker(), None)
    team.commit(GOOD), team.commit(BAD)
    team.track().work()
    assert team.project.alerts.exists() and not Job.objects.filter(task="explain").exists()


def test_its_worker_is_taken_back_for_a_commit_that_waits(team):
    job = Job.objects.get(pk=claims.claim(broken(team).worker(can_explain=True)).job)
    team.commit(BAD)
    team.look()
    Job.objects.filter(task="measure").update(created_at=timezone.now() - timedelta(minutes=1))
    claims.preempt_advice()
    job.refresh_from_db()
    assert (job.task, job.state, job.faults) == ("explain", "queued", 0)


def test_a_result_beyond_the_limits_is_refused(team):
    claim = claims.claim(broken(team).worker(can_explain=True))
    result = explained(claim.wanted, 80)
    result.explanations[0].lines = [Line("k.cu", number, 1, 0) for number in range(MAX_LINES + 1)]
    upload = encode_upload(Upload(Report(build="default"), "", msgspec.Raw(msgspec.json.encode(result))))
    with pytest.raises(ConfigError, match="more kernels or lines"):
        store_upload(Job.objects.get(pk=claim.job), upload)


def test_an_instantiation_is_compared_with_the_one_whose_place_it_took(team):
    note_worker(team.worker(can_explain=True), None)
    team.commit({"k<float>": GOOD}), team.commit({"k<double>": BAD})
    team.track().work()
    row = KernelExplanation.objects.get()
    assert (row.key, row.base_key, row.base_job.commit) == ("k<double>", "k<float>", row.run.base.commit)
