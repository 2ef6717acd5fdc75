"""Make, recognise and revoke tokens."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.contrib.auth.models import User
from django.db.models import Q
from django.http import HttpRequest
from django.utils import timezone

from collectors.errors import ConfigError
from collectors.wording import printable
from dashboard.models.accounts import Token
from dashboard.models.projects import Project

_MOST_DAYS = 3650


def create_token(
    name: str,
    scope: str,
    user: User | None = None,
    project: Project | None = None,
    *,
    projects: Sequence[Project] = (),
    queues: Sequence[str] = (),
    days: int | None = None,
    seed: str = "",
) -> tuple[Token, str]:
    """The row, and the secret, which cannot be had again. Only a worker's may have several projects, or queues.

    The secret is made from `seed` if one is given, and `token_from` then finds the token.
    """
    projects = list(dict.fromkeys(filter(None, (project, *projects))))
    if not 1 <= len(name := printable(name.strip())) <= 100:
        raise ConfigError("Give the token a name of at most 100 characters.")
    if (scope in Token.PERSONAL) != bool(user):
        raise ConfigError(
            f"A token of scope {scope} {'needs a' if scope in Token.PERSONAL else 'has no'} user."
        )
    if scope == Token.Scope.UPLOAD and not projects:
        raise ConfigError("An upload token needs a project.")
    if scope != Token.Scope.WORKER and (queues or len(projects) > 1):
        raise ConfigError("Only a worker's token can be limited to queues, or to several projects.")
    if odd := [queue for queue in queues if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", queue)]:
        raise ConfigError(f'"{printable(odd[0][:80])}" is no name of a queue. Use letters, digits, - and _.')
    if days is not None and not 1 <= days <= _MOST_DAYS:
        raise ConfigError(f"A token can last from 1 to {_MOST_DAYS:,} days.")
    if scope == Token.Scope.METRICS and projects:
        raise ConfigError(f"A token of scope {scope} is for the whole site, and has no project.")
    secret = _secret(seed or secrets.token_urlsafe(32))
    token = Token(name=name, digest=_digest(secret), scope=scope, user=user, queues=list(queues) or None)
    token.expires_at = timezone.now() + timedelta(days=days) if days else None
    if projects and scope == Token.Scope.WORKER:
        token.project_ids = [one.pk for one in projects]
    elif projects:
        token.project = projects[0]
    token.save()
    return token, secret


def token_from(seed: str) -> tuple[Token, str] | None:
    token = Token.objects.filter(digest=_digest(_secret(seed))).first()
    return (token, _secret(seed)) if token else None


def bearer_of(request: HttpRequest) -> str | None:
    """None if the request names no credentials of that kind; a proxy in front may use another."""
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    return secret.strip() if scheme.lower() in ("bearer", "token") else None


def find_token(secret: str | None) -> Token | None:
    live = Token.objects.filter(Q(user=None) | Q(user__is_active=True), revoked_at=None)
    live = live.exclude(expires_at__lte=timezone.now())
    token = live.filter(digest=_digest(secret)).select_related("user", "project").first() if secret else None
    if token and (not token.used_at or timezone.now() - token.used_at > timedelta(minutes=5)):
        Token.objects.filter(pk=token.pk).update(used_at=timezone.now())
    return token


def revoke(token: Token) -> None:
    Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now())


def _secret(seed: str) -> str:
    return f"bw_{seed}"


def _digest(secret: str) -> str:
    # 256 random bits need no slow hash.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
