"""Who makes a request, and whether they may."""

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest

from dashboard.accounts.roles import Role, Visitor
from dashboard.accounts.tokens import bearer_of, find_token
from dashboard.models.accounts import Token
from dashboard.models.projects import Project


class Unauthenticated(PermissionDenied):
    pass


def visitor_of(request: HttpRequest) -> Visitor:
    if (secret := bearer_of(request)) is None:
        return Visitor(request.user if isinstance(request.user, User) else None)
    if not (token := find_token(secret)):
        raise Unauthenticated("The token is wrong, or has been revoked.")
    return Visitor(token.user, token)


def project_for(visitor: Visitor, slug: str, needed: Role = Role.PUBLIC) -> tuple[Project, Role]:
    """What the visitor may not see is not found, just as what does not exist."""
    project = Project.objects.select_related("forge").filter(slug=slug).first()
    if not project or not (role := visitor.role(project)):
        raise Http404
    if role < needed:
        raise _refusal(visitor, f"That takes the role of {needed} in {project}.")
    return project, role


def user_of(visitor: Visitor) -> User:
    if not visitor.user:
        raise _refusal(visitor, "That takes a person's own token.")
    return visitor.user


def writer_of(visitor: Visitor, project: Project) -> User:
    """For a change to one's own choices in a project."""
    if visitor.token and visitor.token.project_id not in (None, project.pk):
        raise PermissionDenied("This token is for another project.")
    if visitor.token and visitor.token.scope == Token.Scope.READ:
        raise PermissionDenied("This token can only read.")
    return user_of(visitor)


def administrator_of(visitor: Visitor) -> User:
    if not visitor.is_administrator:
        raise _refusal(visitor, "Only an administrator can do that.")
    return user_of(visitor)


def _refusal(visitor: Visitor, reason: str) -> PermissionDenied:
    return (
        PermissionDenied(reason)
        if visitor.user or visitor.token
        else Unauthenticated("Sign in, or give a token.")
    )
