"""Who may make, list and revoke which tokens."""

from collections.abc import Sequence

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet

from collectors.errors import ConfigError
from dashboard.accounts.roles import Role, Visitor
from dashboard.accounts.tokens import create_token
from dashboard.accounts.visitors import administrator_of, project_for, user_of
from dashboard.models.accounts import Member, Token


def grant(
    visitor: Visitor,
    name: str,
    scope: str,
    slug: str = "",
    *,
    slugs: Sequence[str] = (),
    queues: Sequence[str] = (),
    days: int | None = None,
    seed: str = "",
) -> tuple[Token, str]:
    user = user_of(visitor)
    _may_manage(visitor)
    if scope not in Token.Scope.values:
        raise ConfigError(f"A scope is one of {', '.join(Token.Scope.values)}.")
    if scope in (Token.Scope.ADMIN, Token.Scope.WORKER, Token.Scope.METRICS):
        administrator_of(visitor)
    needed = Role.MAINTAINER if scope == Token.Scope.UPLOAD else Role.PUBLIC
    projects = [project_for(visitor, one, needed)[0] for one in (slug, *slugs) if one]
    owner = user if scope in Token.PERSONAL else None
    return create_token(name, scope, owner, projects=projects, queues=queues, days=days, seed=seed)


def tokens_of(visitor: Visitor) -> QuerySet[Token]:
    """Those that the visitor may revoke."""
    user = user_of(visitor)
    _may_manage(visitor)
    maintained = Member.objects.filter(user=user, role=Member.Role.MAINTAINER).values("project")
    own = (
        Q()
        if visitor.is_administrator
        else Q(user=user) | Q(scope=Token.Scope.UPLOAD, project__in=maintained)
    )
    return Token.objects.filter(own, revoked_at=None).select_related("user", "project").order_by("pk")


def _may_manage(visitor: Visitor) -> None:
    """A token that could make others would outlive its own revocation."""
    if visitor.token and not visitor.is_administrator:
        raise PermissionDenied("Only a token of scope admin can manage tokens.")
