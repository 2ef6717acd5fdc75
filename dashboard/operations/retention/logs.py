"""An old run keeps its figures, and gets a sentence in place of its log."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q

from dashboard.models.alerts import Alert
from dashboard.models.history import Blob, Run
from dashboard.models.jobs import Job
from dashboard.models.projects import Project
from dashboard.models.pulls import Pull

REMOVED_LOG = b"This log was removed because of its age. Run the commit again for a new one.\n"

_RUNS_AT_A_TIME = 500


def remove_logs(project: Project, before: datetime) -> int:
    removed = 0
    while count := _remove_some(project, before):
        removed += count
    ended = Job.objects.filter(batch__project=project, state=Job.State.DONE, created_at__lt=before)
    return removed + ended.exclude(log_tail="").update(log_tail="")


@transaction.atomic
def _remove_some(project: Project, before: datetime) -> int:
    project.lock()
    old = Run.objects.filter(commit__project=project, created_at__lt=before)
    old = old.exclude(Q(commit__in=_commits_in_view(project)) & Q(is_current=True))
    if not old.exists():
        return 0
    notice = Blob.store(REMOVED_LOG)
    some = list(old.exclude(log=notice).values_list("pk", flat=True)[:_RUNS_AT_A_TIME])
    return Run.objects.filter(pk__in=some).update(log=notice)


def _commits_in_view(project: Project) -> set[int]:
    """Those that somebody may have to look into today, however old they are."""
    return {
        *(tip.pk for tip in project.tips()),
        *project.pulls.filter(state=Pull.State.OPEN).values_list("head", flat=True),
        *project.alerts.exclude(state=Alert.State.RESOLVED).values_list("first_commit", flat=True),
    }
