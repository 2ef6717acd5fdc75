"""Test a connection: the token may write, and the repository is the one that the project fetches."""

from dataclasses import replace
from urllib.parse import urlsplit

from collectors.checkouts.git import git_text
from collectors.errors import ConfigError
from dashboard.forges.client import ForgeError
from dashboard.forges.kinds import guess_forge
from dashboard.models.forges import Forge
from dashboard.models.projects import Project


def check_access(forge: Forge) -> None:
    client, project = forge.client(), forge.project
    try:
        client.check_access()
        if name := _other_name(forge):
            raise ConfigError(
                f"{project} is fetched from {name}, and {forge.repository} is another repository."
            )
        if (root := _root_commit(project)) and not client.has_commit(root):
            raise ConfigError(
                f"{forge.repository} is not the repository of {project}: it lacks the first commit, {root[:7]}."
            )
    except ForgeError as error:
        raise ConfigError(str(error)) from None


def _other_name(forge: Forge) -> str:
    """Return the name in the project's URL, if that is another repository at this forge, such as a fork's parent."""
    _, origin, name = guess_forge(forge.project.url)
    address = urlsplit(forge.url)
    name = f"/{name}".removeprefix(address.path).strip("/")  # the forge may be served under a path
    if (
        origin.lower() != f"{address.scheme}://{address.netloc}".lower()
        or name.lower() == forge.repository.lower()
    ):
        return ""
    try:
        named = forge.client_class(replace(forge.connection, repository=name)).repository_id()
    except ForgeError as error:
        if error.is_outage:
            raise
        return "" if 300 <= error.status < 400 else name  # one that was renamed redirects
    return "" if named == forge.client().repository_id() else name


def _root_commit(project: Project) -> str | None:
    """Unlike the tip, it outlasts a force push, and a local copy has pushed it."""
    tip = project.branch_commits().first()
    if not tip or not project.resolve(tip.sha):
        return None
    return git_text(project.mirror.folder, "rev-list", "--first-parent", "--max-parents=0", tip.sha)
