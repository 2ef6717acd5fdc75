"""A new forge is one file, and a line here."""

import re

from dashboard.forges.client import Client
from dashboard.forges.gitea import Gitea
from dashboard.forges.github import GitHub
from dashboard.forges.gitlab import GitLab

KINDS: dict[str, type[Client]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}

_HOSTS = {"github.com": "github", "gitlab.com": "gitlab", "codeberg.org": "gitea", "gitea.com": "gitea"}


def guess_forge(git_url: str) -> tuple[str, str, str]:
    """The kind, if its host tells, the forge's address and the repository's name. All empty for a local path."""
    if match := re.fullmatch(r"(?:[\w.-]+@)?([\w.-]+):(?!//)/?(.+)", git_url):
        host, origin, path = match[1], f"https://{match[1]}", match[2]
    elif match := re.fullmatch(r"(https?|ssh|git)://(?:[^/@]*@)?([\w.:-]+)/(.+)", git_url):
        host, path = match[2].partition(":")[0].lower(), match[3]
        origin = f"{match[1]}://{match[2]}" if match[1].startswith("http") else f"https://{host}"
    else:
        return "", "", ""
    return _HOSTS.get(host, ""), origin, path.strip("/").removesuffix(".git")
