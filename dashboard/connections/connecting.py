"""Connect a project to its forge, and disconnect it."""

import re
import secrets
import time
from urllib.parse import urlsplit

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from collectors.errors import ConfigError, suggestion
from dashboard.connections.access import check_access
from dashboard.connections.statuses import ended
from dashboard.forges.client import Client, Connection, ForgeError, Shown, Status, signature
from dashboard.forges.kinds import KINDS
from dashboard.models.forges import Forge, ForgeWrite
from dashboard.models.projects import Project
from dashboard.models.pulls import Pull
from dashboard.outbox.sending import again

_FAREWELL_SECONDS = 30  # somebody is waiting for the answer


class BadField(ConfigError):
    """`field` is one of a Connection's, so that a command can say which option gives it."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def connect(project: Project, kind: str, given: Connection) -> Forge:
    """Nothing is stored unless it works. A token or an App that is left out stays, as long as the address does."""
    forge = Forge.objects.filter(project=project).first() or Forge(project=project, marker=_marker(project))
    place = (kind, given.url.strip().rstrip("/"), given.repository.strip().strip("/").removesuffix(".git"))
    has_moved = place != (forge.kind, forge.url, forge.repository)
    kept = forge.connection if place[:2] == (forge.kind, forge.url) else Connection("", "")
    forge.kind, forge.url, forge.repository = place
    forge.app_id = given.app_id.strip() or ("" if given.token.strip() else kept.app_id)
    forge.app_key = given.app_key.strip() or (kept.app_key if forge.app_id else "")
    forge.token = "" if forge.app_id else given.token.strip() or kept.token
    forge.webhook_secret = forge.webhook_secret or _new_secret()
    _validate(forge)
    check_access(forge)
    with transaction.atomic():
        project.lock()
        forge.error, forge.paused_until, forge.listed_at = "", None, None
        forge.save()
        if has_moved:
            _forget_what_it_shows(forge)
        forge.writes.exclude(state=ForgeWrite.State.SENT).update(**again())
        heads = project.pulls.filter(state=Pull.State.OPEN).values_list("head", flat=True)
        project.commits.filter(pk__in=[*heads, *(tip.pk for tip in project.tips())]).update(is_unsettled=True)
        project.ask_for_fetch()
    return forge


def disconnect(project: Project) -> int:
    """Returns how many statuses may be left pending. No outbox can wait for the forge, since its token goes."""
    with transaction.atomic():
        project.lock()
        if not (forge := Forge.objects.filter(project=project).first()):
            return 0
        unfinished = Q(state=ForgeWrite.State.QUEUED) | Q(content__state="pending")
        rows = forge.writes.filter(unfinished).exclude(target__startswith="#").order_by("-pk")
        statuses = [(ended(row.status, "Boundwatch was disconnected."), row.shown) for row in rows]
        forge.delete()
    return len(statuses) - _send_at_once(forge.client(), statuses)


def renew_webhook_secret(forge: Forge) -> None:
    forge.webhook_secret, forge.heard_at = _new_secret(), None
    forge.save(update_fields=["webhook_secret", "heard_at"])


def check_connection(forge: Forge) -> None:
    """A token that may write can still be refused one thing, such as a status on a protected branch."""
    check_access(forge)
    waiting = forge.writes.filter(state=ForgeWrite.State.QUEUED, note__contains=" answered 403")
    if refused := waiting.order_by("-pk").first():
        raise ConfigError(
            f"The token is accepted, but the last try to write {refused} was not. {refused.note} "
            "It is tried again within 5 minutes."
        )


def _new_secret() -> str:
    return secrets.token_hex(24)


def _marker(project: Project) -> str:
    """The same each time that it is connected, so that the comments from before are found again."""
    return signature(settings.ENCRYPTION_KEY, f"comments of {project.slug}".encode())[:32]


def _forget_what_it_shows(forge: Forge) -> None:
    """Each pull request may have a comment of ours, which its row makes the next result look for."""
    forge.writes.filter(state=ForgeWrite.State.SENT).delete()
    forge.writes.update(comment_id="", placement={})
    numbers = forge.project.pulls.filter(queue_ref="").values_list("number", flat=True)
    rows = [
        ForgeWrite(forge=forge, target=f"#{it}", content={}, state=ForgeWrite.State.SENT) for it in numbers
    ]
    ForgeWrite.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


def _send_at_once(client: Client, statuses: list[tuple[Status, Shown]]) -> int:
    sent, deadline = 0, time.monotonic() + _FAREWELL_SECONDS
    for status, shown in statuses:
        try:
            client.show_status(status, shown)
            sent += 1
        except ForgeError as error:
            if client.is_down(error):
                break
        if time.monotonic() > deadline:
            break
    return sent


def _validate(forge: Forge) -> None:
    if forge.kind not in KINDS:
        raise ConfigError(
            f'There is no kind of forge "{forge.kind}".{suggestion(forge.kind, KINDS, cutoff=0)}'
        )
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", forge.url, re.ASCII) or not _has_host(
        forge.url
    ):
        raise BadField("url", "The forge's address must look like https://github.com.")
    if not re.fullmatch(r"[\w.+-]+(/[\w.+-]+)+", forge.repository, re.ASCII) or ".." in forge.repository:
        raise BadField("repository", "The repository's name must look like team/kernels.")
    if forge.app_id and (forge.kind != "github" or not forge.app_key):
        raise BadField("app_key", "An App is GitHub's alone, and needs its private key.")
    if forge.app_key and not forge.app_id:
        raise BadField("app_id", "A private key needs its App's ID, and no token.")
    if not forge.app_id and not re.fullmatch(r"[!-~]+", forge.token):
        raise BadField("token", "Give a token. It has no spaces, and only ASCII characters.")


def _has_host(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
