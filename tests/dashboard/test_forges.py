import base64
import json
import subprocess
import time

import httpx
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from django.db import connection
from django.utils import timezone

from collectors.errors import ConfigError, GitError
from dashboard.connections.connecting import connect, disconnect
from dashboard.forges.client import Connection, signature
from dashboard.forges.github import GitHub
from dashboard.forges.kinds import guess_forge
from dashboard.models import Forge, Job, Project
from dashboard.models.forges import ForgeWrite
from dashboard.outbox.sending import again
from tests.support.background import settle_projects, write_to_forges
from tests.support.forges import TOKEN, Pull
from tests.support.github_schemas import webhook_payload
from tests.support.http import Server
from tests.support.team import BAD, GOOD


def deliver(client, kind, event, payload, secret=None):
    body, secret = json.dumps(payload).encode(), secret or Forge.objects.get().webhook_secret
    headers = {
        "github": {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature(secret, body)}"},
        "gitlab": {"X-Gitlab-Event": event, "X-Gitlab-Token": secret},
        "gitea": {"X-Gitea-Event": event, "X-Gitea-Signature": signature(secret, body)},
    }[kind]
    return client.post("/hooks/project/", body, "application/json", headers=headers).status_code


@pytest.mark.parametrize(
    ("kind", "event", "schema"),
    [
        ("github", "push", "push"),
        ("github", "pull_request", "pull-request-synchronize"),
        ("github", "merge_group", "merge-group-checks-requested"),
        ("gitlab", "Push Hook", None),
        ("gitlab", "Merge Request Hook", None),
        ("gitlab", "Pipeline Hook", None),
        ("gitea", "pull_request", None),
    ],
)
def test_a_webhook_is_verified_and_answered_with_no_call_to_git_or_the_forge(
    green, client, monkeypatch, kind, event, schema
):
    Forge.objects.update(kind=kind)
    payload = webhook_payload(schema) if schema else {"commits": ["x" * 3_000_000]}  # above Django's own cap
    for module, name in ((subprocess, "Popen"), (httpx, "stream")):
        monkeypatch.setattr(module, name, lambda *_, **__: pytest.fail("it made a call"))
    assert (deliver(client, kind, event, payload, "wrong"), Project.objects.get().fetch_due_at) == (403, None)
    assert Forge.objects.get().heard_at is None
    assert (deliver(client, kind, "issue_comment", payload), Project.objects.get().fetch_due_at) == (
        200,
        None,
    )
    assert deliver(client, kind, event, payload) == 202
    assert Project.objects.get().fetch_due_at <= timezone.now()


def test_a_late_or_repeated_delivery_cannot_bring_an_old_commit_back(green, client):
    old = green.push(1, BAD)
    new = green.work().push(1, GOOD)
    green.work()
    jobs = Job.objects.count()
    for _ in range(2):
        deliver(
            client,
            "gitlab",
            "Merge Request Hook",
            {"object_attributes": {"iid": 1, "last_commit": {"id": old}}},
        )
        green.work()
    assert (green.pull().head.sha, green.pull().status, Job.objects.count()) == (new, "pass", jobs)
    assert Project.objects.get().fetch_due_at is None


def test_an_outage_only_delays_and_the_newest_state_is_what_arrives(green):
    sha = green.push(1, BAD)
    green.look().forge.stop()
    green.work()
    assert "Cannot reach" in Forge.objects.get().error
    green.forge.start()
    green.retry()
    assert (green.forge.states(sha)[-1], len(green.forge.bodies(1))) == ("failed", 1)
    assert green.look().project.connected_forge and Forge.objects.get().error == ""


def test_the_write_that_meets_an_outage_waits_no_longer_than_the_forge_is_paused(green):
    green.forge.stop()
    ForgeWrite.objects.update(**again())
    write_to_forges()
    write, forge = ForgeWrite.objects.get(), Forge.objects.get()
    assert "Cannot reach" in write.note
    assert abs(write.due_at - forge.paused_until).total_seconds() < 10
    green.forge.start()


def test_a_comment_whose_answer_was_lost_is_not_doubled(green):
    green.forge.comments = {-n: {"number": 1, "body": "Looks good"} for n in range(1, 70)}
    green.forge.loses_next_answer = True
    green.push(1, BAD)
    green.work().retry()
    assert len([it for it in green.forge.bodies(1) if "Boundwatch" in it]) == 1
    assert not green.project.forge.writes.exclude(state="sent").exists()


def test_a_deleted_comment_comes_back_only_with_something_to_say(green):
    green.push(1, BAD)
    green.work().forge.comments.clear()
    green.push(1, GOOD)
    assert green.work().forge.bodies(1) == []
    green.push(1, BAD)
    assert len(green.work().forge.bodies(1)) == 1


@pytest.mark.parametrize(
    "answer",
    [
        lambda: (429, {"Retry-After": 900}),
        lambda: (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 900}),
    ],
)
def test_a_rate_limit_holds_back_every_call_for_as_long_as_it_asks(green, answer):
    sha = green.push(1, BAD)
    green.look().forge.faults.append(answer())
    before = len(green.forge.requests)
    green.work().look()
    assert len(green.forge.requests) == before + 1
    assert 850 < (Forge.objects.get().paused_until - timezone.now()).total_seconds() <= 900
    assert green.retry().forge.states(sha)[-1] == "failed"


def test_a_backfill_spends_no_statuses_on_history(team, lab):
    shas = [team.commit() for _ in range(4)]
    team.track().connect(lab).work()
    assert {it["sha"] for it in lab.statuses} == {shas[-1]}


def test_old_pull_requests_are_left_alone_and_a_long_list_is_read_to_its_end(team, lab):
    team.commit()
    team.track().connect(lab).push(1, updated_at=timezone.now() - timezone.timedelta(days=100))
    team.push(2)
    lab.pulls |= {n: Pull(n, "0" * 40, "gone", False, "closed") for n in range(3, 120)}
    assert list(team.look().project.pulls.values_list("number", flat=True)) == [2]


def test_a_github_app_trades_its_key_for_a_token(team, hub):
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    hub.app_key, team.forge = key.public_key(), hub
    team.commit()
    with pytest.raises(ConfigError, match="not an RSA key"):
        connect(team.track().project, "github", Connection(hub.url, "team/kernels", "", "42", "nonsense"))
    connect(team.project, "github", Connection(hub.url, "team/kernels", "", "42", pem.decode()))
    assert connect(team.project, "github", Connection(hub.url, "team/kernels")).app_id == "42"
    sha = team.push(1)
    assert team.work().forge.states(sha)[-1] == "success"
    assert len([it for it in hub.requests if it.path.endswith("/access_tokens")]) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"token": "wrong"}, "The token is wrong"),
        ({"token": "two\nlines"}, "It has no spaces"),
        ({"repository": "team/other"}, "Check the repository's name"),
        ({"repository": "../../admin"}, "must look like team/kernels"),
        ({"url": "ftp://forge"}, "must look like https://"),
    ],
)
def test_a_connection_that_does_not_work_is_explained_and_not_stored(team, lab, change, message):
    team.commit()
    with pytest.raises(ConfigError, match=message):
        connect(
            team.track().project,
            "gitlab",
            Connection(**{"url": lab.url, "repository": "team/kernels", "token": TOKEN} | change),
        )
    assert not Forge.objects.exists()


def test_disconnecting_leaves_nothing_pending_and_connecting_again_keeps_the_one_comment(green, admin_client):
    green.push(1, BAD)
    fixed, tip = green.work().push(1, GOOD), green.commit()
    green.look()
    admin_client.post("/p/project/settings/forge/disconnect/")
    assert (
        green.forge.states(fixed) == green.forge.states(tip, "boundwatch/branch") == ["pending", "canceled"]
    )
    green.work().connect(green.forge)
    settle_projects()
    (comment,) = green.look().forge.bodies(1)
    assert ("no new failure" in comment, green.forge.states(fixed)[-1]) == (True, "success")


def test_a_forge_that_is_away_can_still_be_disconnected(green):
    green.push(1)
    green.look().forge.faults += [(503, {})] * 2
    assert (disconnect(green.project), Forge.objects.exists()) == (1, False)


def test_a_new_webhook_secret_shuts_out_the_old_one(green, admin_client):
    old = Forge.objects.get().webhook_secret
    admin_client.post("/p/project/settings/forge/secret/")
    assert [deliver(admin_client, "gitlab", "Push Hook", {}, it) for it in (old, None)] == [403, 202]


def test_git_is_given_the_forges_token_before_the_urls_credentials(green, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server() as host:
        host.answer = lambda request: (403, {})
        Project.objects.update(url=f"{host.url}/team/kernels.git", credentials="me:old")
        Forge.objects.update(url=host.url)
        with pytest.raises(GitError):
            Project.objects.get().origin.fetch()
    given = [base64.b64decode(it.headers["Authorization"].split()[1]).decode() for it in host.requests]
    assert given == [f"oauth2:{TOKEN}", "me:old"]


def test_the_urls_credentials_stay_until_they_are_forgotten(team):
    team.commit()
    team.track()
    Project.objects.update(credentials="me:old")
    assert team.track().project.credentials == "me:old"
    assert team.track(forgets_credentials=True).project.credentials == ""


def test_a_stored_token_is_not_sent_to_another_address(green, hub):
    with pytest.raises(ConfigError, match="Give a token"):
        connect(green.project, "gitlab", Connection(hub.url, "team/kernels"))
    assert hub.requests == []


def test_secrets_are_encrypted_at_rest_and_survive_a_wrong_key(green, settings, admin_client):
    with connection.cursor() as cursor:
        cursor.execute("SELECT token, webhook_secret FROM dashboard_forge")
        assert not {TOKEN, Forge.objects.get().webhook_secret} & set(cursor.fetchone())
    assert TOKEN not in admin_client.get("/p/project/settings/forge/").text
    right, settings.ENCRYPTION_KEY = settings.ENCRYPTION_KEY, "another"
    Forge.objects.get().save()
    assert Forge.objects.get().token == ""
    settings.ENCRYPTION_KEY = right
    assert Forge.objects.get().token == TOKEN


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/team/kernels.git", ("github", "https://github.com", "team/kernels")),
        ("git@gitlab.com:group/team/kernels.git", ("gitlab", "https://gitlab.com", "group/team/kernels")),
        ("ssh://git@forge.example:2222/team/kernels", ("", "https://forge.example", "team/kernels")),
        ("/srv/kernels", ("", "", "")),
    ],
)
def test_the_forge_is_guessed_from_the_repositorys_url(url, expected):
    assert guess_forge(url) == expected


def test_githubs_api_is_on_another_host_except_for_enterprise_server():
    urls = [GitHub(Connection(it, "")).api_url() for it in ("https://github.com", "https://git.example")]
    assert urls == ["https://api.github.com", "https://git.example/api/v3"]


@pytest.mark.parametrize("kind", ["hub", "lab"])
def test_a_token_that_can_only_read_fails_the_test_of_the_connection(team, kind, request, admin_client):
    forge = request.getfixturevalue(kind)
    team.commit()
    team.track().connect(forge).forge.is_read_only = True
    answer = admin_client.post("/p/project/settings/forge/test/")
    assert (answer.status_code, "answered 403" in answer.text, "The token needs" in answer.text) == (
        400,
        True,
        True,
    )


def test_the_test_of_the_connection_tells_of_a_status_that_is_being_refused(green, lab, admin_client):
    lab.protected_refs = {"main"}
    green.commit()
    green.look()
    assert "the last try to write" in admin_client.post("/p/project/settings/forge/test/").text
    lab.protected_refs = set()
    green.retry()
    assert admin_client.post("/p/project/settings/forge/test/").status_code == 302


def test_another_repository_is_refused_even_if_it_has_the_same_commits(green, lab):
    other = Connection(lab.url, "other/kernels", TOKEN)
    lab.lacks_our_commits = True
    with pytest.raises(ConfigError, match="it lacks the first commit"):
        connect(green.project, "gitlab", other)
    lab.lacks_our_commits = False
    Project.objects.update(url=f"{lab.url}/team/kernels.git")
    with pytest.raises(ConfigError, match="is fetched from team/kernels"):
        connect(Project.objects.get(), "gitlab", other)
    assert Forge.objects.get().repository == "team/kernels"


@pytest.mark.parametrize(
    ("url", "chosen"),
    [
        ("https://git.example/team/kernels.git", ""),
        ("ssh://a[b@git.example/team/kernels.git", ""),
        ("https://codeberg.org/team/kernels.git", "gitea"),
    ],
)
def test_a_kind_of_forge_is_preselected_only_if_the_host_tells(db, admin_client, url, chosen):
    Project.objects.create(slug="project", url=url)
    assert f'<option value="{chosen}" selected>' in admin_client.get("/p/project/settings/forge/").text
