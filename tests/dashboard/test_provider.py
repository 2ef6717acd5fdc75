"""Signing in through a stand-in for GitHub. OpenID Connect is tried against a real Gitea, in whole_way."""

from urllib.parse import parse_qsl, urlsplit

import pytest
from django.contrib.auth import get_user
from django.contrib.auth.models import User

from dashboard.site.environment import provider
from tests.support.http import Server


class GitHubAccounts(Server):
    address, is_verified = "ada@Example.org", True

    def answer(self, request):
        return 200, {
            "/login/oauth/access_token": {"access_token": "token", "token_type": "bearer"},
            "/api/v3/user": {"id": 7, "login": "ada"},
            "/api/v3/user/emails": [{"email": self.address, "primary": True, "verified": self.is_verified}],
        }[request.path]


@pytest.fixture
def github(db, settings, monkeypatch):
    with GitHubAccounts() as server:
        given = {"URL": server.url, "KIND": "github", "CLIENT_ID": "id", "CLIENT_SECRET": "secret"}
        for name, value in (given | {"DOMAINS": "@example.com, Example.org"}).items():
            monkeypatch.setenv(f"BOUNDWATCH_OIDC_{name}", value)
        settings.PROVIDER = provider()
        yield server


def sign_in(client):
    state = dict(parse_qsl(urlsplit(client.get("/sign-in/provider/").url).query))["state"]
    return client.get("/sign-in/provider/return/", {"state": state, "code": "code"})


def test_a_newcomer_never_gets_the_account_of_a_namesake(github, client):
    User.objects.create_superuser("ada", "ada@example.org")
    sign_in(client)
    user = get_user(client)
    assert (user.username, user.email, user.is_superuser) == ("ada-2", "ada@example.org", False)


@pytest.mark.parametrize(
    ("address", "is_verified"),
    [("ada@example.org", False), ("ada@notexample.org", True), ("example.org@example.net", True)],
)
def test_a_newcomer_needs_a_verified_address_at_a_named_domain(github, client, address, is_verified):
    github.address, github.is_verified = address, is_verified
    answer = sign_in(client)
    assert (answer.status_code, User.objects.count()) == (403, 0)
    assert "address at example.com or example.org" in answer.text


def test_an_account_that_is_joined_needs_no_such_address(github, client, admin_user):
    github.address = "ada@example.net"
    client.force_login(admin_user)
    sign_in(client)
    client.logout()
    sign_in(client)
    assert get_user(client) == admin_user
