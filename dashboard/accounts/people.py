"""Accounts, and their roles in projects."""

from django.contrib.auth import password_validation
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError

from collectors.errors import ConfigError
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
    user.save()
    return user


def site_administrator() -> User:
    """The account of whoever runs the server. Nobody is promoted for being called "admin"."""
    administrators = User.objects.filter(is_superuser=True, is_active=True).order_by("pk")
    name, tried = "admin", 1
    while True:
        user, _ = User.objects.get_or_create(username=name, defaults={"is_superuser": True, "password": "!"})
        if found := administrators.filter(pk=user.pk).first() or administrators.first():
            return found
        tried += 1
        name = f"admin-{tried}"


def find_user(username: str) -> User:
    if "\0" not in username and (user := User.objects.filter(username=username).first()):
        return user
    raise ConfigError(f'There is no user "{username[:150]}".')


def set_role(project: Project, user: User, role: str | None) -> None:
    """None takes them off the project."""
    if not role:
        project.members.filter(user=user).delete()
    elif role in Member.Role.values:
        Member.objects.update_or_create(project=project, user=user, defaults={"role": role})
    else:
        raise ConfigError(f"A role is {' or '.join(Member.Role.values)}.")
