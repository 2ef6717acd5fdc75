"""Accounts, and their roles in projects."""

from django.contrib.auth import password_validation
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction

from collectors.errors import ConfigError
from dashboard.accounts.sessions import sign_out_everywhere
from dashboard.base.spelling import caseless
from dashboard.models.accounts import Member
from dashboard.models.projects import Project


def save_user(
    user: User,
    *,
    email: str | None = None,
    password: str | None = None,
    is_administrator: bool | None = None,
    is_active: bool | None = None,
) -> User:
    """What is None stays as it is. With no password, one signs in by a link or a provider."""
    was_administrator = bool(user.pk) and user.is_superuser and user.is_active
    was_active = user.is_active
    if not user.pk and (namesake := user_named(user.username)):
        raise ConfigError(f'There is an account "{namesake.username}" already.')
    user.email = user.email if email is None else email.strip()
    user.is_superuser = user.is_superuser if is_administrator is None else is_administrator
    user.is_active = user.is_active if is_active is None else is_active
    others = User.objects.filter(is_superuser=True, is_active=True).exclude(pk=user.pk)
    if was_administrator and not (user.is_superuser and user.is_active) and not others.exists():
        raise ConfigError(f"{user.username} is the only administrator.")
    if "\0" in user.username + user.email:
        raise ConfigError("A name or an address cannot hold a NUL.")
    try:
        if password:
            password_validation.validate_password(password, user)
            user.set_password(password)
        elif not user.pk:
            user.set_unusable_password()
        user.full_clean()
    except ValidationError as error:
        raise ConfigError(" ".join(error.messages)) from None
    is_switched = bool(user.pk) and user.is_active != was_active
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise ConfigError(f'There is an account "{user.username}" already.') from None
    # On enabling too, since an earlier release left a disabled account's sessions in place.
    if is_switched:
        sign_out_everywhere(user)
    return user


def site_administrator() -> User:
    """The account of whoever runs the server. Nobody is promoted for being called "admin"."""
    administrators = User.objects.filter(is_superuser=True, is_active=True).order_by("pk")
    name, tried = "admin", 1
    while True:
        defaults = {"is_superuser": True, "password": "!"}
        user = user_named(name) or User.objects.get_or_create(username=name, defaults=defaults)[0]
        if found := administrators.filter(pk=user.pk).first() or administrators.first():
            return found
        tried += 1
        name = f"admin-{tried}"


def user_named(username: str) -> User | None:
    """In any case. An earlier release allowed both "Vera" and "vera", so the exact spelling comes first."""
    if "\0" in username:
        return None
    if exact := User.objects.filter(username=username).first():
        return exact
    wanted, names = caseless(username), User.objects.order_by("pk").values_list("pk", "username")
    return next((User.objects.get(pk=pk) for pk, name in names if caseless(name) == wanted), None)


def find_user(username: str) -> User:
    if user := user_named(username):
        return user
    raise ConfigError(f'There is no user "{username[:150]}".')


def set_role(project: Project, user: User, role: str | None) -> bool:
    """Return whether it changed. None takes them off the project."""
    if not role:
        return bool(project.members.filter(user=user).delete()[0])
    if role not in Member.Role.values:
        raise ConfigError(f"A role is {' or '.join(Member.Role.values)}.")
    if project.members.filter(user=user, role=role).exists():
        return False
    Member.objects.update_or_create(project=project, user=user, defaults={"role": role})
    return True
