"""One's own account and tokens, and for an administrator, everybody's."""

from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.contrib.auth import logout, update_session_auth_hash
from django.contrib.auth.models import User
from django.http import Http404, HttpResponse
from django.urls import reverse
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache

from collectors.errors import ConfigError
from dashboard.accounts import throttle
from dashboard.accounts.granting import grant, tokens_of
from dashboard.accounts.people import find_user, save_user
from dashboard.accounts.roles import Role
from dashboard.accounts.tokens import revoke, token_from
from dashboard.base.locks import exclusive
from dashboard.models.accounts import Token
from dashboard.pages.export import export, wants_export
from dashboard.pages.forms import EditForm, submit
from dashboard.pages.guards import ACT, FORM, Visit, site_page
from dashboard.pages.repeats import form_key
from dashboard.pages.rows import page_of
from dashboard.pages.sign_in import sign_in_link
from dashboard.pages.upload_command import upload_command
from dashboard.records.site import UserRecord, user_record
from workers.site_url import site_url

_SHOWN_AGAIN = timedelta(minutes=5)
_NEW_PASSWORD = forms.PasswordInput({"autocomplete": "new-password"})


class _Password(forms.Form):
    current = forms.CharField(
        label="Current password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )
    password = forms.CharField(
        label="New password", strip=False, widget=_NEW_PASSWORD, help_text="At least 10 characters."
    )


class _Person(EditForm):
    username = forms.CharField(label="Name", max_length=150)
    email = forms.EmailField(required=False, help_text="Mail about their own commits goes here.")
    password = forms.CharField(
        required=False, strip=False, widget=_NEW_PASSWORD, help_text="Empty leaves it as it is."
    )
    is_administrator = forms.BooleanField(label="Administrator", required=False)
    is_active = forms.BooleanField(label="May sign in", required=False, initial=True)


@site_page(Role.VIEWER, FORM)
def account(visit: Visit) -> HttpResponse:
    user, form = visit.user, _Password(visit.request.POST or None)
    if not user.has_usable_password():
        del form.fields["current"]

    def change(password: str, current: str | None = None) -> None:
        if current is not None:
            if not throttle.may_try(visit.request, user.username):
                raise ConfigError(throttle.REFUSAL)
            if not user.check_password(current):
                raise ConfigError("The current password is wrong.")
            throttle.forgive(visit.request, user.username)
        update_session_auth_hash(visit.request, save_user(user, password=password))

    if submit(form, change):
        return visit.done(
            "Your password is changed, and your other browsers are signed out.", reverse("account")
        )
    scopes = [it.value for it in Token.PERSONAL if it != Token.Scope.ADMIN or user.is_superuser]
    return visit.render(
        "account",
        400 if form.errors else 200,
        form=form,
        tokens=tokens_of(visit.visitor).filter(user=user),
        scopes=scopes,
        projects=visit.visitor.projects().order_by("slug"),
        provider=settings.PROVIDER and not user.identities.exists() and settings.PROVIDER.name,
    )


@never_cache
@site_page(Role.VIEWER, ACT)
def create_token(visit: Visit) -> HttpResponse:
    if (days := visit.posted("days")) and not (days.isdecimal() and len(days) < 9):
        raise ConfigError("Give the token's life as a whole number of days, or leave it empty.")
    slugs, queues = (visit.posted(name).replace(",", " ").split() for name in ("projects", "queues"))
    # The secret follows from the form, so a reload or a second click shows the same token.
    seed = form_key(visit.request)
    with exclusive(f"token-{visit.user.pk}", wait=True):
        earlier = token_from(seed)
        token, secret = earlier or grant(
            visit.visitor,
            *map(visit.posted, ("name", "scope", "project")),
            slugs=slugs,
            queues=queues,
            days=int(days) if days else None,
            seed=seed,
        )
    if token.revoked_at or timezone.now() - token.created_at > _SHOWN_AGAIN:
        return visit.unchanged(
            f"That form made the token “{token}” earlier. No other was made.", _back(visit)
        )
    return visit.render(
        "token",
        token=token,
        secret=secret,
        site=site_url(),
        back=_back(visit),
        is_repeat=bool(earlier),
        upload=token.scope == Token.Scope.UPLOAD and token.project and upload_command(token.project),
    )


@site_page(Role.VIEWER, ACT)
def revoke_token(visit: Visit, token_id: str) -> HttpResponse:
    if not (token := tokens_of(visit.visitor).filter(pk=token_id).first()):
        raise Http404
    revoke(token)
    return visit.done(f"The token “{token}” is revoked.", _back(visit))


@site_page(Role.ADMINISTRATOR, FORM)
def people(visit: Visit) -> HttpResponse:
    """With `?name=`, the form edits that person."""
    users = User.objects.prefetch_related("memberships__project").order_by("username")
    if wants_export(visit):
        return export(visit, "people", UserRecord, map(user_record, users))
    person = find_user(visit.get("name")) if visit.get("name") else None
    known = person or User()
    stored = {"username": known.username, "email": known.email}
    stored_flags = {"is_administrator": known.is_superuser, "is_active": known.is_active}
    form = _Person(visit, {**stored, **stored_flags}, disabled=["username"] if person else [])

    def save(username: str = "", **fields: Any) -> None:
        if (
            saved := save_user(person or User(username=username), **fields)
        ) == visit.user and saved.is_active:
            update_session_auth_hash(visit.request, saved)

    if form.save(save):
        return _saved(visit, form, person)
    others = tokens_of(visit.visitor).exclude(user=None)
    return visit.render(
        "people",
        form.status,
        form=form,
        person=person,
        page=page_of(visit, users),
        tokens=others.filter(user=person) if person else others,
    )


@never_cache
@site_page(Role.ADMINISTRATOR, ACT)
def make_link(visit: Visit) -> HttpResponse:
    person = find_user(visit.posted("username"))
    if not person.is_active:
        raise ConfigError(f"{person.username} is disabled, so no link would work.")
    return visit.render("sign_in_link", person=person, link=sign_in_link(person))


def _saved(visit: Visit, form: _Person, person: User | None) -> HttpResponse:
    """Somebody who gives up their own rights is led to a page that they may still see."""
    if not person:
        return visit.done(f"{form.cleaned_data['username']} is added.", reverse("people"))
    if person == visit.user and not person.is_active:
        logout(visit.request)
        return visit.done("Your account is disabled, and you are signed out.", reverse("projects"))
    if person == visit.user and not person.is_superuser:
        return form.outcome(visit, reverse("account"), "You are no longer an administrator.")
    return form.outcome(visit, reverse("people"))


def _back(visit: Visit) -> str:
    url = visit.posted("back")
    return url if url.startswith("/") and url_has_allowed_host_and_scheme(url, None) else reverse("account")
