"""Who gets a project's mail, and how each can stop it."""

from collections.abc import Iterable

from django.contrib.auth.models import User
from django.core import signing
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Lower
from django.urls import reverse

from dashboard.models.mail import Subscription
from dashboard.models.projects import Project
from workers.site_url import site_url

Level = Subscription.Level

_SIGNER_SALT = "boundwatch.unsubscribe"


def readers(project: Project, authors: Iterable[str] = ()) -> dict[str, str]:
    """Each address, with its level. A commit can name anybody as its author, so only members count."""
    members = User.objects.filter(Q(memberships__project=project) | Q(is_superuser=True), is_active=True)
    writers = members.annotate(address=Lower("email")).filter(
        address__in=[it.lower() for it in authors if it]
    )
    chosen = project.subscriptions.filter(user__is_active=True).exclude(user__email="")
    chosen = chosen if project.is_public else chosen.filter(user__in=members)
    levels = [
        (it, Level.FAILURES.value) for it in (*writers.values_list("email", flat=True), *project.notify)
    ]
    found = {
        address.lower(): (address, level)
        for address, level in (*levels, *chosen.values_list("user__email", "level"))
    }
    return {address: level for address, level in found.values() if level != Level.NOTHING}


def notify_warnings(project: Project) -> list[str]:
    """Return a sentence for each address in `notify` whose owner has asked for no mail."""
    reached = {address.lower() for address in readers(project)}
    left_at = dict(project.unsubscriptions.values_list("address", "created_at"))
    warnings = []
    for address in project.notify:
        if address.lower() not in reached:
            warnings.append(
                f'{address} has unsubscribed, and gets no mail until its owner chooses a level under "Email me".'
            )
        elif when := left_at.get(address.lower()):
            warnings.append(
                f"{address} unsubscribed on {when:%Y-%m-%d}. Since it is listed, it gets mail again."
            )
    return warnings


def subscribe(project: Project, user: User, level: str) -> None:
    Subscription.objects.update_or_create(project=project, user=user, defaults={"level": level})
    if level != Level.NOTHING:
        project.unsubscriptions.filter(address=user.email.lower()).delete()


def unsubscribe_url(project: Project, address: str) -> str:
    token = signing.Signer(salt=_SIGNER_SALT).sign_object([project.pk, address])
    return site_url() + reverse("unsubscribe", args=[token])


def read_unsubscribe_token(token: str) -> tuple[Project, str] | None:
    try:
        project_id, address = signing.Signer(salt=_SIGNER_SALT).unsign_object(token)
    except signing.BadSignature:
        return None
    project = Project.objects.filter(pk=project_id).first()
    return (project, address) if project else None


@transaction.atomic
def unsubscribe(project: Project, address: str) -> None:
    project.lock()
    project.refresh_from_db()
    project.notify = [it for it in project.notify if it.lower() != address.lower()]
    project.save(update_fields=["notify"])
    project.unsubscriptions.update_or_create(address=address.lower())
    for user in User.objects.filter(email__iexact=address):
        subscribe(project, user, Level.NOTHING)
    project.mail.filter(recipient__iexact=address, state="queued").update(
        state="kept", note="they unsubscribed"
    )
