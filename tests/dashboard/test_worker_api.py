import pytest
import zstandard
from django.utils import timezone

from collectors.report import Outcome
from dashboard.models import Job, Run
from dashboard.pipeline import claims
from tests.support.figures import kernel, report
from workers.protocol import ATTEMPT_HEADER, Upload, encode_upload

GOOD = encode_upload(Upload(report(kernel()), "log"))


@pytest.fixture
def worker(client, settings):
    class Worker:
        def post(self, path, body, **headers):
            headers = {"Authorization": f"Bearer {settings.WORKER_TOKEN}", **headers}
            return client.post(f"/api/v1/worker/{path}", body, "application/json", headers=headers)

        def claim(self, queues=("default",)):
            response = self.post("claim", {"worker": "node", "queues": queues})
            return response.json() if response.content else None

        def send(self, claim, verb, body=b""):
            return self.post(f"jobs/{claim['job']}/{verb}", body, **{ATTEMPT_HEADER: claim["attempt"]})

    return Worker()


def expire_leases():
    Job.objects.update(lease_until=timezone.now())
    claims.release_expired()


def test_pushes_go_first_and_then_the_newest_history(history, worker):
    history.grow(3).grow(1)
    assert worker.claim(["hopper"]) is None
    assert [worker.claim()["sha"] for _ in range(4)] == history.shas[::-1]
    assert worker.claim() is None


def test_a_wrong_token_claims_nothing(history, worker):
    history.grow(1)
    assert (
        worker.post("claim", {"worker": "node", "queues": ["default"]}, Authorization="Bearer x").status_code
        == 401
    )
    assert Job.objects.get().state == "queued"


def test_a_report_is_stored_once(history, worker):
    history.grow(1)
    claim = worker.claim()
    assert [worker.send(claim, "report", GOOD).status_code for _ in range(2)] == [204, 409]
    assert (Run.objects.count(), history.statuses()) == (1, ["pass"])


def test_a_job_whose_lease_ran_out_belongs_to_the_next_worker(history, worker):
    history.grow(1)
    first = worker.claim()
    expire_leases()
    second = worker.claim()
    assert [worker.send(first, verb, GOOD).status_code for verb in ("heartbeat", "report", "release")] == [
        409
    ] * 3
    assert worker.send(second, "report", GOOD).status_code == 204


def test_a_heartbeat_keeps_the_job(history, worker):
    history.grow(1)
    claim = worker.claim()
    Job.objects.update(lease_until=timezone.now())
    worker.send(claim, "heartbeat")
    claims.release_expired()
    assert Job.objects.get().state == "running"


def test_a_job_that_keeps_losing_its_worker_ends_as_an_error(history, worker):
    history.grow(1)
    for _ in range(5):
        worker.send(worker.claim(), "release")  # a worker that shuts down is no fault
    for _ in range(claims.MAX_FAULTS):
        assert worker.claim()
        expire_leases()
    assert (history.statuses(), history.alerts()) == (["error"], [])
    assert "stopped answering" in Run.objects.get().summary


@pytest.mark.parametrize(
    "body",
    [
        b"not zstd",
        GOOD[:-5],
        zstandard.compress(b'{"report": {}, "log": ""}'),
        encode_upload(Upload(report(kernel(), format=2), "")),
        encode_upload(Upload(report(kernel(registers=-1)), "")),
        encode_upload(Upload(report(kernel(), outcomes=[Outcome(5, None, (1, 1, 1), "launched")]), "")),
    ],
)
def test_a_malformed_report_is_refused_and_stores_nothing(history, worker, body):
    history.grow(1)
    assert worker.send(worker.claim(), "report", body).status_code == 400
    assert (Run.objects.count(), Job.objects.get().state) == (0, "running")


def test_a_nul_in_a_name_is_not_stored_and_a_backslash_is(history, worker):
    history.grow(1)
    worker.send(worker.claim(), "report", encode_upload(Upload(report(kernel("k\0 \\u0000", 80)), "")))
    assert history.project.alerts.get().kernel == "k? \\u0000"
