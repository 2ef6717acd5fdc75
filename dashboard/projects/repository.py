"""Change where a project is fetched from, with which credentials, and which branches it follows."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from django.db import transaction
from django.utils import timezone

from collectors.errors import ConfigError
from dashboard.models.projects import Project
from dashboard.pipeline.branch_sync import fetch_branch, sync
from dashboard.projects.branches import check_exists, is_glob, patterns_in
from dashboard.projects.tracking import split_source

_FIELDS = ("url", "credentials", "branch", "other_branches")


def change_repository(
    project: Project,
    url: str | None = None,
    credentials: str | None = None,
    branch: str | None = None,
    other_branches: Sequence[str] | None = None,
) -> list[str]:
    """Return the fields that changed. What is None stays, and nothing is stored unless the fetch works."""
    project = Project.objects.get(pk=project.pk)
    before = {name: getattr(project, name) for name in _FIELDS}
    if url is not None:
        _move(project, url)
    if credentials is not None:
        project.credentials = _checked_credentials(project, credentials)
    if branch is not None:
        project.branch = _checked_main(branch) or project.origin.default_branch() or ""
    others = project.other_branches if other_branches is None else patterns_in(other_branches)
    project.other_branches = [pattern for pattern in others if pattern != project.branch]
    if not (changed := [name for name in _FIELDS if getattr(project, name) != before[name]]):
        return []
    existing = project.origin.branch_names()
    for pattern in filter(None, [project.branch, *project.other_branches]):
        if pattern == project.branch or pattern not in before["other_branches"]:
            check_exists(project, pattern, existing)
    # A first fetch can be long, so it is left to polling.
    line = fetch_branch(project) if project.is_following else None
    with transaction.atomic():
        project.lock()
        project.fetch_error, project.fetch_due_at = "", timezone.now()
        project.save(update_fields=[*changed, "fetch_error", "fetch_due_at"])
        if line:
            old_main = before["branch"] if "branch" in changed else None
            sync(project, line, starts_following=old_main is not None, old_main=old_main)
    return changed


def _move(project: Project, source: str) -> None:
    """Stored credentials go to no other host than the one that they were given for."""
    url, credentials = split_source(source)
    if credentials or _host(url) != _host(project.url):
        project.credentials = credentials
    project.url = url


def _host(url: str) -> tuple[str, str]:
    try:
        return urlsplit(url.lower())[:2]
    except ValueError:
        raise ConfigError("That URL has no valid host.") from None


def _checked_credentials(project: Project, credentials: str) -> str:
    if credentials and not project.url.lower().startswith(("http://", "https://")):
        raise ConfigError("A user and a token go only with an http or https URL.")
    if credentials and (":" not in credentials or not credentials.isprintable()):
        raise ConfigError("Give the credentials as user:token.")
    return credentials


def _checked_main(name: str) -> str:
    if is_glob(name):
        raise ConfigError("The main branch is one name. Put a glob among the other branches.")
    return patterns_in([name])[0] if name.strip() else ""
