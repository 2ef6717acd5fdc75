"""Who may do what. Every route asks here, through `pages/guards.py` or `api/core.py`."""

from dataclasses import dataclass
from enum import IntEnum

from django.contrib.auth.models import AnonymousUser, User
from django.db.models import Q, QuerySet

from dashboard.models.accounts import Member, Token
from dashboard.models.projects import Project


class Role(IntEnum):
    NONE = 0
    PUBLIC = 1  # anybody, on a public project
    VIEWER = 2
    MAINTAINER = 3
    ADMINISTRATOR = 4

    def __str__(self) -> str:
        return self.name.lower()


_MOST: dict[str, Role] = {
    Token.Scope.READ: Role.VIEWER,
    Token.Scope.WRITE: Role.MAINTAINER,
    Token.Scope.ADMIN: Role.ADMINISTRATOR,
}


@dataclass(frozen=True)
class Visitor:
    user: User | None = None
    token: Token | None = None

    @property
    def is_administrator(self) -> bool:
        return (
            bool(self.user and self.user.is_superuser) and self._most == Role.ADMINISTRATOR and not self._only
        )

    def projects(self) -> QuerySet[Project]:
        visible = Project.visible_to(self.user or AnonymousUser())
        return visible.filter(Q(pk=self._only) | Q(is_public=True)) if self._only else visible

    def role(self, project: Project) -> Role:
        least = Role.PUBLIC if project.is_public else Role.NONE
        if not self.user or self._only not in (None, project.pk):
            return least
        if self.user.is_superuser:
            return self._most
        own = Member.objects.filter(project=project, user=self.user).values_list("role", flat=True).first()
        return min(Role[own.upper()], self._most) if own else least

    @property
    def _most(self) -> Role:
        return _MOST.get(self.token.scope, Role.NONE) if self.token else Role.ADMINISTRATOR

    @property
    def _only(self) -> int | None:
        return self.token.project_id if self.token else None
