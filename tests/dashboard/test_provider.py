"""Signing in through stand-ins for GitHub and Okta. OpenID Connect is also tried against a real Gitea, in whole_way."""

import time
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth import get_user
from django.contrib.auth.models import User

from dashboard.base.environment import provider
from tests.support.http import Server


class GitHubAccounts(Server):
    address, is_verified = "ada@Example.org", True

    def answer(self, request):
        return 200, {
            "/login/oauth/access_token": {"access_token": "token", "token_type": "bearer"},
            "/api/v3/user": {"id": 7, "login": "ada"},
            "/api/v3/user/emails": [{"email": self.address, "primary": True, "verified": self.is_verified}],
        }[request.path]


class Okta(Server):
    """Its ID token has an address, and only its userinfo says whether that is verified."""

    userinfo = {"sub": "7", "email": "ada@example.org", "email_verified": True}
    key = rsa.generate_private_key(65537, 2048)

    def answer(self, request):
        if request.path == "/token":
            now, nonce = int(time.time()), dict(parse_qsl(request.body.decode()))["code"]
            claims = {"iss": self.url, "sub": "7", "aud": "id", "iat": now, "exp": now + 600, "nonce": nonce}
            signed = jwt.encode(claims | {"email": "ada@example.org"}, self.key, "RS256", {"kid": "1"})
            return 200, {"access_token": "token", "token_type": "Bearer", "id_token": signed}
        places = {f"{it}_endpoint": f"{self.url}/{it}" for it in ("authorization", "token", "userinfo")}
        key = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        return 200, {
            "/.well-known/openid-configuration": {
                "issuer": self.url,
                "jwks_uri": f"{self.url}/keys",
                **places,
            },
            "/keys": {"keys": [key | {"kid": "1"}]},
            "/userinfo": self.userinfo,
        }[request.path]


@pytest.fixture
def use(db, settings, monkeypatch):
    def use(server, kind):
        given = {"URL": server.url, "KIND": kind, "CLIENT_ID": "id", "CLIENT_SECRET": "secret"}
        for name, value in (given | {"DOMAINS": "@example.com, Example.org"}).items():
            monkeypatch.setenv(f"BOUNDWATCH_OIDC_{name}", value)
        settings.PROVIDER = provider()
        return server

    return use


@pytest.fixture
def github(use):
    with GitHubAccounts() as server:
        yield use(server, "github")


@pytest.fixture
def okta(use):
    with Okta() as server:
        yield use(server, "")


def sign_in(client):
    """The code carries the nonce, which a provider would have remembered."""
    asked = dict(parse_qsl(urlsplit(client.get("/sign-in/provider/").url).query))
    return client.get(
        "/sign-in/provider/return/", {"state": asked["state"], "code": asked.get("nonce", "code")}
    )


def test_an_address_that_only_userinfo_verifies_counts_for_new_accounts_and_old(okta, client):
    sign_in(client)
    assert [it.email for it in User.objects.all()] == ["ada@example.org"]
    User.objects.update(email="")
    client.logout()
    sign_in(client)
    assert get_user(client).email == "ada@example.org"


@pytest.mark.parametrize("change", [{"sub": "8"}, {"email_verified": False}, {"email": "ada@example.net"}])
def test_userinfo_vouches_only_for_this_person_and_for_its_own_address(okta, client, change):
    okta.userinfo = okta.userinfo | change
    assert (sign_in(client).status_code, User.objects.count()) == (403, 0)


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
