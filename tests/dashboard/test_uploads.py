from datetime import timedelta

import pytest
import zstandard
from django.utils import timezone

from collectors.upload.message import BuildReport, CiUpload, CommitReports
from dashboard.accounts.tokens import create_token, revoke
from dashboard.api import uploads
from dashboard.models import Alert, Blob, Commit, Job, Mail, Run
from dashboard.pipeline import claims
from dashboard.pipeline.uploads import take_upload
from tests.support.figures import config_text, kernel, report
from tests.support.team import BAD, CONFIG, GOOD
from workers.protocol import pack


@pytest.fixture
def ci(team, client):
    class Ci:
        def reports(self, sha, config=CONFIG, build="default"):
            made = team.report(sha)
            made.build = build
            return CommitReports(sha, config, [BuildReport(made, "the log")])

        def post(self, body, secret=None):
            headers = {"Authorization": f"Bearer {secret or self.secret}"}
            return client.post("/api/v1/uploads", body, "application/zstd", headers=headers)

        def upload(self, sha, base=None, **options):
            response = self.post(pack(CiUpload(self.reports(sha, **options), base and self.reports(base))))
            assert response.status_code == 200, response.json()
            return response.json()

    ci = Ci()
    ci.first = team.commit()
    team.track(builder="ci", notify=["dev@example.invalid"])
    ci.token, ci.secret = create_token("CI", "upload", project=team.project)
    return ci


def test_uploads_in_any_order_give_the_history_alerts_and_mail_that_workers_would(team, ci):
    shas = [ci.first, team.commit(), team.commit(BAD), team.commit(BAD)]
    assert [ci.upload(shas[n])["status"] for n in (1, 0, 3, 2)] == ["pass", "pass", "fail", "fail"]
    assert (team.statuses(), Alert.objects.get().first_commit.sha) == (
        ["pass", "pass", "fail", "fail"],
        shas[2],
    )
    assert (Mail.objects.count(), claims.claim(team.worker())) == (1, None)


def test_only_what_is_pushed_after_the_project_was_added_is_awaited(team, ci, tmp_path):
    (tmp_path / "kept.toml").write_text(CONFIG)
    assert team.look().track(config=tmp_path / "kept.toml").look().statuses() == []
    team.commit()
    assert team.look().statuses() == ["pending"]


def test_the_first_tip_gets_no_status_for_being_a_merge_base(team, ci, lab):
    head = team.connect(lab).push(1)
    assert {it["sha"] for it in team.look().forge.statuses} == {head}


def test_the_history_below_the_first_tip_can_be_uploaded(team):
    shas = [team.commit(), team.commit(), team.commit()]
    team.track(builder="ci")
    for sha in (shas[0], shas[2]):
        take_upload(team.project, CiUpload(CommitReports(sha, CONFIG, [BuildReport(team.report(sha))])))
        assert (team.project.branch_commits().first().sha, set(team.look().statuses())) == (sha, {"pass"})


def test_handing_a_project_to_ci_awaits_none_of_its_history(team):
    team.commit()
    team.track().track(builder="ci")
    assert not Job.objects.unfinished().exists()


def test_a_report_is_stored_once_and_a_repeat_does_not_undo_a_newer_one(team, ci):
    old = pack(CiUpload(ci.reports(ci.first)))
    assert ci.post(old).json()["stored"] == 1
    team.extra_registers = 40
    ci.upload(ci.first)
    assert (ci.post(old).json()["stored"], Run.objects.count(), team.statuses()) == (0, 2, ["fail"])


def test_a_commit_is_pending_until_every_build_is_uploaded_and_never_for_ever(team, ci):
    two = CONFIG + config_text('name = "other"')
    assert ci.upload(team.commit(config=two), config=two)["status"] == "pending"
    Job.objects.filter(state="awaited").update(lease_until=timezone.now() - timedelta(seconds=1))
    claims.release_expired()
    assert (team.statuses()[-1], "CI uploaded no report" in Run.objects.get(build="other").summary) == (
        "error",
        True,
    )


def test_a_pull_request_gets_its_status_from_uploads_with_its_base(team, ci, lab):
    red = team.commit(BAD)
    harmless = team.connect(lab).push(1, BAD)
    team.look()
    ci.upload(harmless, base=red)
    assert team.look().forge.states(harmless) == ["pending", "success"]


def test_a_base_that_is_uploaded_with_a_new_toolchain_serves_as_the_control(team, ci, lab):
    ci.upload(ci.first)
    team.connect(lab).compiler, team.extra_registers = "13.1", 30
    ci.upload(team.push(1, GOOD), base=ci.first)
    assert (team.look().pull().status, team.statuses()) == ("pass", ["pass"])


def test_an_uploaded_fork_is_judged_by_its_bases_config(team, ci, lab):
    ci.upload(ci.first)
    loose = CONFIG + '[severity]\nregisters = "off"\n'
    ci.upload(team.connect(lab).push(1, BAD, loose, is_fork=True), config=loose)
    assert team.look().pull().status == "fail"


def test_an_upload_cannot_give_our_workers_a_command(team, ci):
    team.track(builder="workers", last=1)
    response = ci.post(pack(CiUpload(ci.reports(ci.first, CONFIG.replace("make", "curl evil")))))
    assert (response.status_code, "not the commit's" in response.json()["detail"]) == (400, True)
    assert (ci.upload(ci.first)["status"], claims.claim(team.worker())) == ("pass", None)


def test_a_bad_upload_gets_a_4xx_that_names_the_cause_and_stores_nothing(team, ci, monkeypatch):
    good = ci.reports(ci.first)
    for body, cause in (
        (b"junk", "cannot be read"),
        (pack(CiUpload(good))[:-9], "cannot be read"),
        (zstandard.compress(b'{"head": {"sha": "--all"}}'), "cannot be read"),
        (pack(CiUpload(CommitReports("f" * 40, CONFIG, good.builds), good)), "has no commit"),
        (pack(CiUpload(CommitReports(ci.first, "[[build", good.builds))), "not valid TOML"),
        (pack(CiUpload(ci.reports(ci.first, build="nameless"))), "not in the config"),
        (
            pack(
                CiUpload(CommitReports(ci.first, CONFIG, [BuildReport(report(kernel(registers=-1)))]), good)
            ),
            "impossible",
        ),
    ):
        response = ci.post(body)
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.json()
    monkeypatch.setattr(uploads, "MAX_UPLOAD_BYTES", 10)
    assert ci.post(pack(CiUpload(good))).status_code == 413
    assert [model.objects.count() for model in (Commit, Run, Blob)] == [0, 0, 0]


def test_only_a_live_upload_token_uploads_and_it_reads_nothing(team, ci, client, admin_user):
    body = pack(CiUpload(ci.reports(ci.first)))
    assert ci.post(body, create_token("mine", "admin", admin_user)[1]).status_code == 403
    assert (
        client.get("/api/v1/projects/project", headers={"Authorization": f"Bearer {ci.secret}"}).status_code
        == 404
    )
    revoke(ci.token)
    assert ci.post(body).status_code == 401
