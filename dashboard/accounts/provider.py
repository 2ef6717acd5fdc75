"""Signing in through OpenID Connect, which GitLab and Gitea speak too, or through GitHub."""

import re
from functools import lru_cache
from typing import Any, NamedTuple

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth, OAuthError
from django.contrib.auth.models import User
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from joserfc.errors import JoseError
from requests import RequestException

from collectors.errors import BoundwatchError
from dashboard.base.environment import Provider
from dashboard.forges.client import Connection
from dashboard.forges.github import GitHub
from dashboard.models.accounts import Identity
from workers.site_url import site_url

_FAULTS = (AuthlibBaseError, JoseError, RequestException, KeyError, ValueError, TypeError)


class SignInError(BoundwatchError):
    pass


class _Person(NamedTuple):
    subject: str
    name: str
    email: str  # empty unless the provider has verified it


def start(request: HttpRequest, provider: Provider) -> HttpResponse:
    try:
        response: HttpResponse = _client(provider).authorize_redirect(
            request, site_url() + reverse("provider-return")
        )
    except _FAULTS:
        raise SignInError(f"{provider.name} cannot be reached.") from None
    return response


@transaction.atomic
def _account(provider: Provider, person: _Person, signed_in: User | None) -> User:
    identity = Identity.objects.filter(issuer=provider.url, subject=person.subject).first()
    if identity:
        # An earlier sign-in may have brought no verified address.
        if person.email and not identity.user.email:
            identity.user.email = person.email
            identity.user.save(update_fields=["email"])
        return identity.user
    if not signed_in and provider.domains and person.email.rpartition("@")[2].lower() not in provider.domains:
        raise SignInError(f"A new account takes a verified address at {' or '.join(provider.domains)}.")
    user = signed_in or User.objects.create_user(_free_name(person.name), person.email)
    user.identities.create(issuer=provider.url, subject=person.subject)
    return user


def finish(request: HttpRequest, provider: Provider) -> User:
    """A newcomer gets an account with no role. Somebody who is signed in already has it joined to theirs."""
    client = _client(provider)
    try:
        token = client.authorize_access_token(request)
        person = _github_person(client, token) if provider.is_github else _oidc_person(client, token)
    except _FAULTS as error:
        raise SignInError(
            f"{provider.name} did not sign you in ({getattr(error, 'error', None) or type(error).__name__})."
        ) from None
    user = _account(provider, person, request.user if isinstance(request.user, User) else None)
    if not user.is_active:
        raise SignInError("Your account is disabled.")
    return user


def _oidc_person(client: Any, token: dict[str, Any]) -> _Person:
    claims = token["userinfo"]  # from the ID token, whose signature, issuer, audience and nonce are checked
    if not (claims.get("email") and "email_verified" in claims):
        claims = {**claims, **_userinfo(client, token, claims)}
    # Amazon Cognito's userinfo gives it as text.
    email = str(claims.get("email") or "") if claims.get("email_verified") in (True, "true") else ""
    name = claims.get("preferred_username") or claims.get("nickname") or email.partition("@")[0]
    return _Person(str(claims["sub"]), name, email)


def _userinfo(client: Any, token: dict[str, Any], claims: dict[str, Any]) -> dict[str, Any]:
    """A provider may keep its ID token short, as Okta does, and give the rest only here."""
    if not client.load_server_metadata().get("userinfo_endpoint"):
        return {}
    answer = dict(client.userinfo(token=token))
    if answer.get("sub") != claims["sub"]:
        raise OAuthError("its userinfo is about another person")
    # It vouches only for the address that it gives itself.
    return {"email": None, "email_verified": False, **answer}


def _github_person(client: Any, token: dict[str, Any]) -> _Person:
    user, addresses = (client.get(path, token=token) for path in ("user", "user/emails"))
    user.raise_for_status()
    verified = [
        it["email"] for it in (addresses.json() if addresses.ok else []) if it["primary"] and it["verified"]
    ]
    return _Person(str(user.json()["id"]), user.json()["login"], verified[0] if verified else "")


def _free_name(wanted: str) -> str:
    stem = re.sub(r"[^\w.+-]", "", wanted, flags=re.ASCII)[:100] or "user"
    # `boundwatch sign-in` gives this account to whoever runs the server.
    taken = {
        "admin",
        *(
            it.lower()
            for it in User.objects.filter(username__istartswith=stem).values_list("username", flat=True)
        ),
    }
    return next(
        name
        for n in range(1, len(taken) + 3)
        if (name := stem if n == 1 else f"{stem}-{n}").lower() not in taken
    )


@lru_cache(maxsize=4)
def _client(provider: Provider) -> Any:
    options: dict[str, Any] = {"code_challenge_method": "S256", "default_timeout": 20}
    if provider.is_github:
        places = {
            "authorize_url": f"{provider.url}/login/oauth/authorize",
            "access_token_url": f"{provider.url}/login/oauth/access_token",
            "api_base_url": GitHub(Connection(provider.url, "")).api_url() + "/",
        }
    else:
        places = {"server_metadata_url": f"{provider.url}/.well-known/openid-configuration"}
    options["scope"] = "read:user user:email" if provider.is_github else "openid profile email"
    given: dict[str, Any] = {
        "client_id": provider.client_id,
        "client_secret": provider.client_secret,
        **places,
    }
    return OAuth().register("provider", client_kwargs=options, **given)
