from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone
from django.utils.html import strip_tags

from dashboard.accounts.people import save_user, set_role
from dashboard.models.accounts import SignInAttempt, Token
from dashboard.pages.sign_in import sign_in_link

PASSWORD, ANOTHER = "correct horse battery", "a new long password"


@pytest.fixture(autouse=True)
def _quick_hashes(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


@pytest.fixture
def ada(db):
    return save_user(User(username="ada"), password=PASSWORD)


def sign_in(client, password=PASSWORD, name="ada", query="", address="192.0.2.1", **headers):
    fields = {"username": name, "password": password}
    return client.post(f"/sign-in/{query}", fields, REMOTE_ADDR=address, headers=headers)


def follow(link):
    (client := Client()).get(urlsplit(link).path)
    return get_user(client)


def bearer(secret):
    return Client(headers={"Authorization": f"Bearer {secret}"})


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/workers/", "/workers/"), ("//example.invalid/", "/"), ("/\\example.invalid", "/"), ("account", "/")],
)
def test_signing_in_leads_back_only_to_this_site(ada, client, wanted, reached):
    assert sign_in(client, query=f"?next={wanted}")["Location"] == reached
    assert get_user(client) == ada


def test_a_wrong_password_an_unknown_name_and_a_disabled_account_get_one_answer(ada, client):
    save_user(User(username="gone"), password=PASSWORD, is_active=False)
    answers = [sign_in(client, "wrong"), sign_in(client, name="nobody"), sign_in(client, name="gone")]
    assert {(it.status_code, strip_tags(it.text)) for it in answers} == {(403, strip_tags(answers[0].text))}


def test_guessing_is_stopped_for_a_while_and_locks_nobody_out_from_elsewhere(ada, client):
    claimed = [{"X-Forwarded-For": f"198.51.100.{n}"} for n in range(6)]  # no proxy is trusted
    assert [sign_in(client, "wrong", **it).status_code for it in claimed] == [403] * 5 + [429]
    assert sign_in(client).status_code == 429
    assert sign_in(Client(), address="192.0.2.2").status_code == 302
    SignInAttempt.objects.update(created_at=timezone.now() - timedelta(minutes=16))
    assert sign_in(client).status_code == 302


def test_guesses_count_across_names_and_across_addresses(ada, client):
    assert [sign_in(client, name=f"user{n}").status_code for n in range(31)] == [403] * 30 + [429]
    guesses = [sign_in(client, "wrong", address=f"198.51.100.{n}").status_code for n in range(51)]
    assert guesses == [403] * 50 + [429]


def test_the_right_password_on_the_account_page_resets_the_throttle(ada, client):
    def change(current, password):
        return client.post("/account/", {"current": current, "password": password})

    client.force_login(ada)
    assert all("too short" in change(PASSWORD, "short").text for _ in range(7))
    assert all("is wrong" in change("wrong", ANOTHER).text for _ in range(5))
    assert "Too many attempts" in change(PASSWORD, ANOTHER).text


def test_a_new_password_ends_links_and_other_browsers_sessions(ada, client):
    link, other = sign_in_link(ada), Client()
    sign_in(client), sign_in(other)
    assert follow(link) == ada
    client.post("/account/", {"current": PASSWORD, "password": ANOTHER})
    assert [it.is_authenticated for it in (get_user(client), get_user(other), follow(link))] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("fields", [{}, {"is_superuser": True, "is_active": False}])
@pytest.mark.parametrize("other", [None, "grace"])
def test_the_servers_link_gives_an_administrator_and_promotes_nobody(db, fields, other):
    namesake = User.objects.create(username="admin", **fields)
    if other:
        User.objects.create(username=other, is_superuser=True)
    for _ in range(2):
        user = follow(sign_in_link())
        assert (user.username, user.is_superuser) == (other or "admin-2", True)
    assert not User.objects.filter(pk=namesake.pk, is_superuser=True, is_active=True).exists()


def test_the_last_administrator_stays_one(admin_client):
    for change in ({"is_administrator": False}, {"is_active": False}):
        answer = admin_client.put("/api/v1/users/admin", change, "application/json")
        assert (answer.status_code, answer.json()["detail"]) == (400, "admin is the only administrator.")


def test_a_token_is_shown_once_kept_as_a_hash_and_ends_when_revoked(ada, client):
    client.force_login(ada)
    made = client.post("/tokens/", {"name": "laptop", "scope": "read"})
    secret = made.context["secret"]
    assert "no-store" in made["Cache-Control"]
    assert secret not in client.get("/account/").text + client.get("/api/v1/tokens").text
    assert secret[3:] not in str(Token.objects.values().get())
    assert bearer(secret).get("/api/v1/workers").status_code == 200
    client.post(f"/tokens/{Token.objects.get().pk}/revoke/")
    assert bearer(secret).get("/api/v1/workers").status_code == 401


def test_a_token_has_only_the_rights_that_its_owner_has_now(ada, client, history):
    project = history.grow(1).project
    set_role(project, ada, "maintainer")
    client.force_login(ada)
    script = bearer(client.post("/tokens/", {"name": "script", "scope": "write"}).context["secret"])
    for role, status in (("maintainer", 200), ("viewer", 403), (None, 404)):
        set_role(project, ada, role)
        assert script.get("/api/v1/projects/project/settings").status_code == status
    save_user(ada, is_active=False)
    assert script.get("/api/v1/projects").status_code == 401


def test_one_reads_and_sets_ones_subscription_but_not_with_another_projects_token(ada, client, history):
    history.grow(1, is_public=True).track(name="other", is_public=True)
    client.force_login(ada)
    made = client.post("/tokens/", {"name": "script", "scope": "write", "project": "project"})
    script = bearer(made.context["secret"])
    for slug, status, level in (("project", 204, "warnings"), ("other", 403, None)):
        path = f"/api/v1/projects/{slug}/subscription"
        assert script.put(path, {"level": "warnings"}, "application/json").status_code == status
        assert client.get(path).json() == {"level": level}


def test_a_forms_errors_use_its_own_words(history, admin_client):
    history.grow(1)
    (namesake := history.repo.path.parent / "elsewhere/project").mkdir(parents=True)
    new = {"source": str(namesake), "last": 1, "builder": "workers"}
    numbers = {"whole_push": 10**9, "rebuild_hours": -1, "poll_seconds": 10**9}
    for path, fields, said in (
        ("/new/", new | {"name": "two words"}, "two-words"),
        ("/new/", new, "already tracks"),
        ("/p/project/settings/", numbers | {"forks": "build", "builder": "ci"}, "It is from 0 to 8,760."),
    ):
        answer = admin_client.post(path, fields)
        text = strip_tags(answer.text)
        assert (answer.status_code, said in text) == (400, True)
        assert [it for it in ("--name", *numbers) if it in text] == []


def test_a_maintainer_saves_the_settings_whatever_the_administrators_hold(ada, client, history):
    project = history.grow(1).project
    project.config = config = '[[build]]\r\ncommand = "make"\r\n'
    project.save()
    set_role(project, ada, "maintainer")
    client.force_login(ada)
    fields = {"forks": "build", "whole_push": 5, "rebuild_hours": 0, "poll_seconds": 0, "is_public": "on"}
    assert client.post("/p/project/settings/", fields).status_code == 302
    project.refresh_from_db()
    assert (project.whole_push, project.is_public, project.config) == (5, False, config)
