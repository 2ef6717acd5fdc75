"""Statuses and comments: say what each should be, and bring the forge in step."""

from datetime import timedelta
from functools import partial

import msgspec
from django.db.models import Q, QuerySet
from django.utils import timezone

from dashboard.forges.client import Client, ForgeError, Status, signature
from dashboard.models.forges import Forge, ForgeWrite
from dashboard.outbox.sending import TURN_SECONDS, Kept, again, due_among, pause_seconds, send_due


def want_status(forge: Forge, status: Status) -> None:
    _want(forge, f"{status.sha} {status.context}", msgspec.to_builtins(status))


def wanted_status(forge: Forge, sha: str, context: str) -> Status | None:
    return row.status if (row := status_row(forge, sha, context)) else None


def status_row(forge: Forge, sha: str, context: str) -> ForgeWrite | None:
    return forge.writes.filter(target=f"{sha} {context}").first()


def want_comment(forge: Forge, number: int, body: str, is_worth_a_new_one: bool) -> None:
    """If it is not worth one, it only replaces what an earlier comment said."""
    if is_worth_a_new_one or forge.writes.filter(target=f"#{number}").exists():
        _want(forge, f"#{number}", {"body": body, "is_worth_a_new_one": is_worth_a_new_one})


def due_forges() -> list[int]:
    due = due_among(ForgeWrite.objects.all())
    return list(awake().filter(pk__in=due.values("forge")).values_list("pk", flat=True))


def deliver_to_forge(forge_id: int, seconds: float = TURN_SECONDS) -> None:
    own = awake().filter(pk=forge_id)
    if forge := own.first():
        # A pause that one write brings about holds back the next.
        send_due(ForgeWrite.objects.filter(forge__in=own), partial(_write, forge), seconds)


def awake() -> QuerySet[Forge]:
    return Forge.objects.filter(Q(paused_until=None) | Q(paused_until__lte=timezone.now()))


def note_trouble(forge: Forge, error: ForgeError, failures: int) -> None:
    """Show the error, and pause all calls if it is the whole forge's."""
    fields: dict[str, object] = {"error": str(error)}
    if forge.client().is_down(error):
        pause = timedelta(seconds=max(error.wait_seconds, pause_seconds(failures)))
        fields["paused_until"] = timezone.now() + pause
    Forge.objects.filter(pk=forge.pk).update(**fields)


def _want(forge: Forge, target: str, content: dict[str, object]) -> None:
    row, _ = forge.writes.get_or_create(target=target, defaults={"content": content})
    if row.content != content:
        forge.writes.filter(pk=row.pk).update(content=content, **again())


def _write(forge: Forge, row: ForgeWrite) -> None:
    client, is_comment = forge.client(), row.target.startswith("#")
    try:
        if is_comment:
            _write_comment(client, row, _marker(forge, row.target))
        else:
            shown = client.show_status(row.status, row.shown)
            ForgeWrite.objects.filter(pk=row.pk).update(placement=msgspec.to_builtins(shown))
    except ForgeError as error:
        if is_comment and error.status in (404, 410, 500) and _is_deleted(client, int(row.target[1:])):
            forge.project.pulls.filter(number=row.target[1:]).update(asked_at=None)
            forge.project.ask_for_fetch()
            raise Kept("the pull request was deleted") from None
        note_trouble(forge, error, row.tries)
        raise


def _is_deleted(client: Client, number: int) -> bool:
    try:
        return client.pull(number) is None
    except ForgeError:
        return False


def _marker(forge: Forge, target: str) -> str:
    """Another for each pull request, so that nobody can plant it before our comment is there."""
    return f"<!-- boundwatch {signature(forge.marker, target.encode())[:24]} -->"


def _write_comment(client: Client, row: ForgeWrite, marker: str) -> None:
    number, body = int(row.target[1:]), f"{marker}\n{row.content['body']}"
    if row.comment_id:
        try:
            return client.edit_comment(number, row.comment_id, body)
        except ForgeError as error:
            if error.status != 404:  # somebody deleted it
                raise
    # An earlier try may have made it, and lost the answer.
    found = next((it.id for it in client.comments(number) if (it.body or "").startswith(marker)), None)
    if found:
        client.edit_comment(number, str(found), body)
    elif row.content["is_worth_a_new_one"]:
        found = client.create_comment(number, body)
    ForgeWrite.objects.filter(pk=row.pk).update(comment_id=found or "")
    return None
