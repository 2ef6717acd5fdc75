"""Links to a project's pages at its forge. They need no connection where the host is a well-known one."""

from dashboard.forges.client import Client, Connection
from dashboard.forges.kinds import KINDS, guess_forge
from dashboard.models.projects import Project


def commit_link(project: Project, sha: str) -> str:
    return client.link("commit", sha) if (client := _client(project)) else ""


def pull_link(project: Project, number: int) -> str:
    return client.link("pull", str(number)) if (client := _client(project)) else ""


def source_link(project: Project, sha: str, source: str | None, line: int | None) -> str:
    """Empty for a file outside the repository, such as a toolkit's header."""
    if (
        not source
        or source.startswith(("/", "<"))
        or ".." in source.split("/")
        or not (client := _client(project))
    ):
        return ""
    return client.link("file", sha, source) + (f"#L{line}" if line else "")


def _client(project: Project) -> Client | None:
    if forge := project.connected_forge:
        return forge.client()
    kind, url, repository = guess_forge(project.url)
    return KINDS[kind](Connection(url, repository)) if kind else None
