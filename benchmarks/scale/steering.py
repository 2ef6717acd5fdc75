"""What a benchmark has the site's process do between the requests that it times."""

import sys
from collections.abc import Callable

from django.db import transaction

from dashboard.accounts.tokens import create_token
from dashboard.history.recent import Recent
from dashboard.mail.outbox import deliver_due
from dashboard.models.accounts import Token
from dashboard.models.projects import Project
from dashboard.models.pulls import Pull
from dashboard.pipeline.polling import poll_project
from dashboard.pipeline.pull_lifecycle import close, move_to
from dashboard.pipeline.settle import settle
from dashboard.projects.tracking import Tracking, track


def poll(slug: str, source: str) -> None:
    """As after a webhook. Any open pull request has been merged."""
    if not (project := Project.objects.filter(slug=slug).first()):
        track(Tracking(source=source, name=slug, is_public=True, notify=["team@example.invalid"]))
        return
    poll_project(project)
    with transaction.atomic():
        for pull in project.pulls.filter(state=Pull.State.OPEN):
            close(pull, Pull.State.MERGED)
        settle(project)
    deliver_due()


def open_pull(slug: str, number: str, head: str, base: str) -> None:
    project = Project.objects.get(slug=slug)
    project.origin.fetch()
    with transaction.atomic():
        move_to(Pull(project=project, number=int(number), title="Tune kernels", target="main"), head, base)
        settle(project)


def upload_token(slug: str) -> str:
    return create_token("CI", Token.Scope.UPLOAD, project=Project.objects.get(slug=slug))[1]


def forget() -> None:
    """Empty every cache of stored data. Those with no limit hold constants, such as the catalogue of devices."""
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith(("dashboard.", "collectors.")) else ():
            if isinstance(value, Recent) or (
                hasattr(type(value), "cache_clear") and value.cache_parameters()["maxsize"]
            ):
                value.cache_clear()


ACTIONS: dict[str, Callable[..., str | None]] = {
    it.__name__: it for it in (poll, open_pull, upload_token, forget)
}
