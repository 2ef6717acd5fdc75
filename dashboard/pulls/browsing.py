from django.db.models import QuerySet

from collectors.errors import ConfigError
from dashboard.history.browsing import STATUSES, NotFound, by_author, changes_a_kernel
from dashboard.models.projects import Project
from dashboard.models.pulls import Pull


def find_pulls(
    project: Project, state: str = "", author: str = "", status: str = "", kernel: str = ""
) -> QuerySet[Pull]:
    """The last changed first."""
    if state not in ("", *Pull.State.values) or status not in ("", *STATUSES):
        raise ConfigError(
            f"A state is one of {', '.join(Pull.State.values)}, and a status one of {', '.join(STATUSES)}."
        )
    given = {"state": state, "status": status}
    pulls = project.pulls.filter(**{name: value for name, value in given.items() if value})
    if author:
        pulls = pulls.filter(
            by_author(project.pulls.all(), author, "author", "head__author", "head__author_email")
        )
    if kernel:
        pulls = pulls.filter(changes_a_kernel(project, kernel, "head"))
    return pulls.select_related("head", "base").defer("packed_result").order_by("-updated_at", "-pk")


def find_pull(project: Project, number: int, queued_sha: str = "") -> Pull:
    pulls = project.pulls.filter(number=number).select_related("head", "base")
    pulls = (
        pulls.exclude(queue_ref="").filter(head__sha=queued_sha) if queued_sha else pulls.filter(queue_ref="")
    )
    if pull := pulls.first():
        return pull
    raise NotFound(f"Boundwatch has not seen a pull request #{number}.")
