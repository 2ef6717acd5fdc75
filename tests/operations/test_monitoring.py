import json
import logging
import socket
from datetime import timedelta

import httpx
import pytest
from django.contrib.auth.models import User
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from dashboard.accounts.tokens import create_token
from dashboard.base.logs import SiteFormatter
from dashboard.fleet.presence import note_worker
from dashboard.models import Job, Project
from tests.operations.driving import Node, query, refusal, site_in, succeed
from tests.support.background import send_mail
from tests.support.services import wait_for
from tests.support.team import BAD, Team
from workers.protocol import Upload, encode_upload


def samples(text):
    return {
        (it.name.removeprefix("boundwatch_"), *(it.labels[key] for key in sorted(it.labels))): it.value
        for family in text_string_to_metric_families(text)
        for it in family.samples
    }


def bearer(scope, user=None):
    return {"Authorization": f"Bearer {create_token('test', scope, user)[1]}"}


def test_readiness_needs_every_migration(db, client):
    assert client.get("/readyz", headers={"Host": "10.1.2.3"}).status_code == 200
    MigrationRecorder.Migration.objects.filter(app="dashboard").latest("name").delete()
    assert (client.get("/readyz").status_code, client.get("/healthz").status_code) == (503, 200)


def test_metrics_are_for_their_own_token_and_for_administrators(db, client):
    root, other = (
        User.objects.create(username="root", is_superuser=True),
        User.objects.create(username="other"),
    )
    callers = [
        {},
        {"Authorization": "Bearer wrong"},
        bearer("worker"),
        bearer("admin", other),
        bearer("read", root),
    ]
    callers += [bearer("metrics"), bearer("admin", root)]
    assert [client.get("/metrics", headers=it).status_code for it in callers] == [
        401,
        401,
        403,
        403,
        403,
        200,
        200,
    ]
    client.force_login(root)
    assert client.get("/metrics").status_code == 200


def test_metrics_say_what_waits_and_what_is_wrong(team, client):
    team.commit(BAD)
    team.track().work().commit(BAD)
    team.track()
    Job.objects.filter(state="queued").update(queue="hopper", created_at=timezone.now() - timedelta(hours=1))
    Project.objects.update(fetch_error="It is gone.")
    note_worker(team.worker(), None)
    note_worker(team.worker(worker="sick", queues=["hopper"], trouble="the disk is full"), None)
    client.get("/sign-in/a-secret")

    text = client.get("/metrics", headers=bearer("metrics")).text
    found = samples(text)
    expected = {
        ("jobs", "hopper", "queued"): 1,
        ("jobs", "default", "queued"): 0,
        ("jobs", "default", "done"): 1,
        ("oldest_wait_seconds", "hopper"): pytest.approx(3900, abs=300),
        ("workers", "idle"): 1,
        ("workers", "trouble"): 1,
        ("queue_workers", "default"): 1,
        ("queue_workers", "hopper"): 0,
        ("outbox", "mail", "queued"): 1,
        ("alerts", "project", "open"): 1,
        ("fetch_error", "project"): 1,
    }
    assert {key: found[key] for key in expected} == expected
    assert found["request_seconds_count", "GET", "/sign-in/<str:token>", "4xx"] >= 1
    assert "a-secret" not in text


def test_a_line_about_mail_names_its_project(team, caplog, monkeypatch):
    monkeypatch.setenv("BOUNDWATCH_LOG_FORMAT", "json")
    team.commit(BAD)
    team.track().work()
    send_mail()
    assert json.loads(SiteFormatter().format(caplog.records[-1]))["project"] == "project"


@pytest.mark.parametrize("form", ["text", "json"])
def test_a_traceback_loses_its_secrets_too(form, monkeypatch, settings, db):
    monkeypatch.setenv("BOUNDWATCH_LOG_FORMAT", form)
    token = create_token("test", "worker")[1]
    error = ValueError(
        f"{token} {settings.WORKER_TOKEN} https://me:hunter2@host/unsubscribe/hunter2:x?code=hunter2"
    )
    line = SiteFormatter().format(
        logging.makeLogRecord({"msg": "It failed", "exc_info": (ValueError, error, None)})
    )
    assert "ValueError" in line
    assert not any(secret in line for secret in (token, settings.WORKER_TOKEN, "hunter2"))


def test_all_that_serve_writes_is_json_with_no_link_or_token(tmp_path, repo):
    site, team = site_in(tmp_path, BOUNDWATCH_LOG_FORMAT="json"), Team(repo)
    team.commit()
    site.track(repo.path)
    link = succeed(site, "sign-in").stdout.strip().rpartition("/")[2]
    token = succeed(site, "token", "create", "--scope=metrics", "--name=test").stdout.strip()
    with site.serving("--no-worker"):
        node = Node(site, (site.home / "worker-token").read_text())
        claim = node.claim()
        node.call(claim, "report", encode_upload(Upload(team.report(claim["sha"]), "")))
        scraped = httpx.get(
            f"{site.url}/metrics", headers={"Authorization": f"Bearer {token}"}, trust_env=False
        )
        assert samples(scraped.text)["ingest_seconds_count",] == 1

        with socket.create_connection(("127.0.0.1", site.port)) as broken:
            broken.sendall(f"GET /sign-in/{link}\r\n\r\n".encode())
            wait_for(lambda: "gunicorn" in site.output, 30)
        query(site, "DROP TABLE auth_user")
        assert site.get(f"/sign-in/{link}").status_code == 500
        assert "Another `serve`" in json.loads(refusal(site, "serve", "--port=0"))["message"]

    lines = [json.loads(line) for line in site.output.splitlines()]
    assert [(it["project"], it["sha"], it["worker"]) for it in lines if it.get("job") == claim["job"]] == [
        ("project", claim["sha"], "node")
    ] * 2
    assert any(
        "/sign-in/[hidden]" in it["message"] and "no such table" in it.get("exception", "") for it in lines
    )
    assert not any(secret in site.output for secret in (link, token, claim["attempt"]))
