"""Functions of the dashboard that Boundwatch itself no longer calls."""

import math
from collections.abc import Iterable, Iterator

from django.db.models import QuerySet
from django.http import Http404, HttpRequest

from collectors.hardware.words import Words
from collectors.rules.assess import Assessment
from collectors.rules.kernel_table import points_by_key
from collectors.rules.standing import Standing
from dashboard.connections.writes import deliver_to_forge, due_forges
from dashboard.history.changes import change_row, table_changes
from dashboard.history.search import KernelRow
from dashboard.hooks.sending import deliver_to_hook, due_hooks
from dashboard.mail.notice import message_id, one_line
from dashboard.models import Change, Project, Run
from dashboard.pages.rows import by_vendor

FIRST_TIP = "refs/boundwatch/first-tip"  # in a mirror; `Project.first_tip_sha` holds it now


def kernel_tables(standings: Iterable[Standing]) -> list[tuple[Words, list[KernelRow]]]:
    return by_vendor(KernelRow(it.kernel.key, it.device.name, it.on_device) for it in standings)


def find_run(request: HttpRequest, runs: QuerySet[Run]) -> Run:
    """The first of them, within the build that `?build=` names."""
    runs = runs.filter(is_current=True).select_related("job")
    build = request.GET.get("build", "")
    if run := (runs.filter(build=build) if build else runs).first():
        return run
    raise Http404


def changes_between(run: Run, base: Assessment, head: Assessment, pairs: dict[str, str]) -> Iterator[Change]:
    sides = ((it.report, points_by_key(it)) for it in (base, head))
    return (change_row(run, it) for it in table_changes(next(sides), next(sides), pairs))


def deliver_hooks() -> None:
    for hook_id in due_hooks():
        deliver_to_hook(hook_id, math.inf)


def deliver_writes() -> None:
    for forge_id in due_forges():
        deliver_to_forge(forge_id, math.inf)


def post(project: Project, subject: str, body: str) -> None:
    """Plain text, to the project's own list of addresses."""
    for recipient in project.notify or [""]:
        project.mail.create(
            recipient=recipient, subject=one_line(subject), body=body, message_id=message_id()
        )
