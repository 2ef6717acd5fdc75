"""Connect a project to its forge."""

import re
import secrets
from urllib.parse import urlsplit

from django.db import transaction

from collectors.errors import ConfigError, suggestion
from dashboard.forges.client import Connection, ForgeError
from dashboard.forges.kinds import KINDS
from dashboard.forges.models import Forge, ForgeWrite
from dashboard.outbox.sending import again
from dashboard.projects.models import Project


def connect(project: Project, kind: str, given: Connection) -> Forge:
    """Nothing is stored unless it works. Secrets that are left out stay, as long as the address does."""
    forge = Forge.objects.filter(project=project).first() or Forge(
        project=project, webhook_secret=secrets.token_hex(24), marker=secrets.token_hex(16)
    )
    place = (kind, given.url.strip().rstrip("/"), given.repository.strip().strip("/").removesuffix(".git"))
    is_same_host, has_moved = (
        place[:2] == (forge.kind, forge.url),
        place != (forge.kind, forge.url, forge.repository),
    )
    forge.kind, forge.url, forge.repository = place
    forge.token = given.token.strip() or (forge.token if is_same_host else "")
    forge.app_id = given.app_id.strip()
    forge.app_key = given.app_key.strip() or (forge.app_key if is_same_host and forge.app_id else "")
    forge.webhook_secret = forge.webhook_secret or secrets.token_hex(24)
    _validate(forge)
    check_connection(forge)
    with transaction.atomic():
        forge.error, forge.paused_until, forge.listed_at = "", None, None
        forge.save()
        if has_moved:
            forge.writes.exclude(target__startswith="#").delete()
            forge.writes.update(comment_id="")
        forge.writes.exclude(state=ForgeWrite.State.SENT).update(**again())
        if tip := project.branch_commits().first():
            project.commits.filter(pk=tip.pk).update(is_unsettled=True)
        project.ask_for_fetch()
    return forge


def check_connection(forge: Forge) -> None:
    try:
        forge.client().check_access()
    except ForgeError as error:
        raise ConfigError(str(error)) from None


def _validate(forge: Forge) -> None:
    if forge.kind not in KINDS:
        raise ConfigError(
            f'There is no kind of forge "{forge.kind}".{suggestion(forge.kind, KINDS, cutoff=0)}'
        )
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~-]*)?", forge.url, re.ASCII) or not _has_host(
        forge.url
    ):
        raise ConfigError("The forge's address must look like https://github.com.")
    if not re.fullmatch(r"[\w.+-]+(/[\w.+-]+)+", forge.repository, re.ASCII) or ".." in forge.repository:
        raise ConfigError("The repository's name must look like team/kernels.")
    if forge.app_id and (forge.kind != "github" or not forge.app_key):
        raise ConfigError("An App is GitHub's alone, and needs its private key.")
    if not forge.app_id and not re.fullmatch(r"[!-~]+", forge.token):
        raise ConfigError("Give a token. It has no spaces, and only ASCII characters.")


def _has_host(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
