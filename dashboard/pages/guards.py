"""Every page is wrapped in one of these: it checks the method and the visitor's role, and shows what goes wrong."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Any
from urllib.parse import urlencode

from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_http_methods

from collectors.errors import BoundwatchError
from dashboard.accounts.roles import Role, Visitor
from dashboard.accounts.visitors import Unauthenticated, administrator_of, project_for, user_of, visitor_of
from dashboard.alerts.sharing import follows_several
from dashboard.history.browsing import NotFound, NotMeasured, find_branch
from dashboard.models.projects import Branch, Project
from dashboard.pages.repeats import Outcome, once

READ, ACT, FORM = ["GET", "HEAD"], ["POST"], ["GET", "HEAD", "POST"]

_View = Callable[..., HttpResponseBase]


@dataclass
class Visit:
    request: HttpRequest
    visitor: Visitor

    @property
    def user(self) -> User:
        return user_of(self.visitor)

    def get(self, name: str, default: str = "") -> str:
        return self.request.GET.get(name, default).strip()

    def posted(self, name: str) -> str:
        return self.request.POST.get(name, "")

    def render(self, template: str, status: int = 200, **context: object) -> HttpResponse:
        return render(self.request, f"dashboard/{template}.html", context, status=status)

    def done(self, message: str, url: str) -> HttpResponse:
        messages.success(self.request, message)
        return Outcome(url, message)

    def unchanged(self, message: str, url: str) -> HttpResponse:
        """For an action that found nothing to do."""
        messages.info(self.request, message)
        return Outcome(url, message)


@dataclass
class ProjectVisit(Visit):
    project: Project
    role: Role

    @cached_property
    def branch(self) -> Branch:
        """The one that `?branch=` names, or else the main one."""
        return find_branch(self.project, self.get("branch"))

    def url(self, name: str, *arguments: object) -> str:
        return reverse(name, args=[self.project.slug, *arguments])

    def render(self, template: str, status: int = 200, **context: object) -> HttpResponse:
        rights = {
            "is_member": self.role >= Role.VIEWER,
            "may_maintain": self.role >= Role.MAINTAINER,
            "may_build": self.role >= Role.MAINTAINER and self.project.builder == Project.Builder.WORKERS,
            "may_administer": self.role >= Role.ADMINISTRATOR,
        }
        chosen = self.project.followed_branch(name) if (name := self.get("branch")) else None
        branches = {
            "has_branches": follows_several(self.project),
            # The tabs keep to the chosen branch.
            "branch_query": f"?{urlencode({'branch': name})}" if chosen else "",
        }
        return super().render(template, status, **{"project": self.project, **rights, **branches, **context})


def site_page(needed: Role, methods: list[str] = READ) -> Callable[[_View], _View]:
    """VIEWER here is anybody who is signed in."""

    def begin(request: HttpRequest, arguments: dict[str, Any]) -> Visit:
        visitor = visitor_of(request)
        if needed > Role.PUBLIC:
            (administrator_of if needed == Role.ADMINISTRATOR else user_of)(visitor)
        return Visit(request, visitor)

    return lambda view: _guarded(view, begin, methods)


def project_page(needed: Role = Role.PUBLIC, methods: list[str] = READ) -> Callable[[_View], _View]:
    def begin(request: HttpRequest, arguments: dict[str, Any]) -> Visit:
        visitor = visitor_of(request)
        return ProjectVisit(request, visitor, *project_for(visitor, arguments.pop("slug"), needed))

    return lambda view: _guarded(view, begin, methods, "slug")


def _guarded(
    view: _View, begin: Callable[[HttpRequest, dict[str, Any]], Visit], methods: list[str], *taken: str
) -> _View:
    """`begin` takes the route's first arguments, and the view the rest."""
    names = [*taken, *list(inspect.signature(view).parameters)[1:]]

    @require_http_methods(methods)
    @wraps(view)
    def guarded(request: HttpRequest, *positional: Any, **arguments: Any) -> HttpResponseBase:
        arguments.update(zip(names, positional, strict=False))
        return once(request, lambda: answer(request, arguments))

    def answer(request: HttpRequest, arguments: dict[str, Any]) -> HttpResponseBase:
        visit = Visit(request, Visitor())
        try:
            visit = begin(request, arguments)
            # Django's check against forged posts trusts a cookie that any client can make up.
            if visit.visitor.token and request.method == "POST":
                raise PermissionDenied("With a token, use the API.")
            return view(visit, **arguments)
        except Unauthenticated:
            back = urlencode({"next": request.get_full_path()}) if request.method != "POST" else ""
            return redirect(f"{reverse('sign-in')}?{back}".rstrip("?"))
        except PermissionDenied as error:
            return visit.render("problem", 403, heading="Not allowed", problem=error)
        except NotFound as error:
            ref = error.ref if isinstance(error, NotMeasured) else ""
            return visit.render("problem", 404, heading="Not found", problem=error, unmeasured=ref)
        except BoundwatchError as error:
            return visit.render("problem", 400, heading="That cannot be done", problem=error)

    return guarded
