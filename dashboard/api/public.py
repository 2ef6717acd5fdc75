"""The whole API. Each module adds its routes when it is imported."""

from dashboard.api import alerts, commits, connections, kernels, projects, pulls, site, uploads
from dashboard.api.core import api
from dashboard.api.projects import ProjectOut
from dashboard.api.released import (
    AlertOut,
    CommitDetailOut,
    CommitOut,
    FindingOut,
    PlaceOut,
    get_commit,
    list_alerts,
    list_commits,
    list_projects,
)

__all__ = ["alerts", "api", "commits", "connections", "kernels", "projects", "pulls", "site", "uploads"]
__all__ += ["AlertOut", "CommitDetailOut", "CommitOut", "FindingOut", "PlaceOut", "ProjectOut"]
__all__ += ["get_commit", "list_alerts", "list_commits", "list_projects"]
