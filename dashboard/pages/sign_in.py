"""Signing in: by a password, through a provider, or by a link that whoever runs the server can print."""

from datetime import timedelta

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.core import signing
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.crypto import constant_time_compare
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_GET, require_http_methods, require_POST

from dashboard.accounts import provider, throttle
from dashboard.accounts.people import site_administrator, user_named
from dashboard.accounts.sessions import link_stamp
from workers.site_url import site_url

LINK_LIFETIME = timedelta(hours=12)

_SALT = "boundwatch.sign-in"
_NEXT = "next_after_sign_in"


def sign_in_link(user: User | None = None) -> str:
    """With no user, the administrator's. A new password ends every link, and so does disabling the account."""
    user = user or site_administrator()
    token = signing.dumps([user.pk, link_stamp(user)], salt=_SALT)
    return site_url() + reverse("sign-in-link", args=[token])


@require_http_methods(["GET", "HEAD", "POST"])
def sign_in(request: HttpRequest, token: str | None = None) -> HttpResponse:
    if token is not None:
        user = _linked_user(token)
        return (
            _enter(request, user, "")
            if user
            else _page(request, "That link has expired, or is not from this server.", 403)
        )
    if request.method != "POST":
        return _page(request)
    username, password = request.POST.get("username", ""), request.POST.get("password", "")
    # Every spelling of a name counts as that name.
    username = known.username if (known := user_named(username.strip())) else username
    if not throttle.may_try(request, username):
        return _page(request, throttle.REFUSAL, 429)
    found = auth.authenticate(request, username=username, password=password)
    if not isinstance(found, User):
        return _page(request, "That name and password do not match.", 403)
    throttle.forgive(request, username)
    return _enter(request, found, request.GET.get("next", ""))


@require_GET
def provider_start(request: HttpRequest) -> HttpResponse:
    if not settings.PROVIDER:
        raise Http404
    request.session[_NEXT] = request.GET.get("next", "")
    try:
        return provider.start(request, settings.PROVIDER)
    except provider.SignInError as error:
        return _page(request, str(error), 502)


@require_GET
def provider_return(request: HttpRequest) -> HttpResponse:
    if not settings.PROVIDER:
        raise Http404
    try:
        return _enter(request, provider.finish(request, settings.PROVIDER), request.session.pop(_NEXT, ""))
    except provider.SignInError as error:
        return _page(request, str(error), 403)


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("projects")


def stale_form(request: HttpRequest, reason: str = "") -> HttpResponse:
    """Django calls it for a form whose CSRF token does not fit, as after signing in or out in another tab."""
    if request.path == reverse("sign-in"):
        return _page(
            request, "That form was out of date, or your browser keeps no cookies. Sign in again.", 403
        )
    problem = "You have signed in or out since its page was opened, or it was sent from another site."
    context = {
        "heading": "That form is out of date",
        "problem": f"{problem} Go back, reload, and send it again.",
    }
    return render(request, "dashboard/problem.html", context, status=403)


def _linked_user(token: str) -> User | None:
    try:
        user_id, stamp = signing.loads(token, salt=_SALT, max_age=LINK_LIFETIME)
    except (signing.BadSignature, TypeError):
        return None
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if user and constant_time_compare(link_stamp(user), stamp) else None


def _enter(request: HttpRequest, user: User, destination: str) -> HttpResponse:
    auth.login(request, user)
    is_ours = destination.startswith("/") and url_has_allowed_host_and_scheme(destination, None)
    return redirect(destination if is_ours else reverse("projects"))


def _page(request: HttpRequest, error: str = "", status: int = 200) -> HttpResponse:
    context = {"error": error, "provider": settings.PROVIDER and settings.PROVIDER.name}
    return render(request, "dashboard/sign_in.html", context, status=status)
