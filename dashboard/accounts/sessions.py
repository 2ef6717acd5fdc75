"""End all that keeps a person signed in."""

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session

from dashboard.models.operations import Mark


def sign_out_everywhere(user: User) -> None:
    """End their sessions, and the links that would start one."""
    sessions = Session.objects.iterator()
    own = [session.pk for session in sessions if session.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=own).delete()
    Mark.set(_mark(user))


def link_stamp(user: User) -> str:
    """Return what a sign-in link must carry. A new password changes it, and so does `sign_out_everywhere`."""
    ended = Mark.objects.filter(name=_mark(user)).first()
    return user.get_session_auth_hash()[:16] + (f"{ended.at.timestamp():f}" if ended else "")


def _mark(user: User) -> str:
    return f"signed-out-{user.pk}"
