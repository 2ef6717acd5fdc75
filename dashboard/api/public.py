"""The whole API. Each module adds its routes when it is imported."""

from dashboard.api import alerts, commits, connections, kernels, projects, pulls, site, uploads
from dashboard.api.alerts import list_alerts
from dashboard.api.commits import CommitDetail as CommitDetailOut
from dashboard.api.commits import get_commit, list_commits
from dashboard.api.core import api
from dashboard.api.projects import ProjectOut, list_projects
from dashboard.records.history import AlertRecord as AlertOut
from dashboard.records.history import CommitRecord as CommitOut
from dashboard.records.history import FindingRecord as FindingOut
from dashboard.records.history import PlaceRecord as PlaceOut

__all__ = ["alerts", "api", "commits", "connections", "kernels", "projects", "pulls", "site", "uploads"]
# Released from this module.
__all__ += ["AlertOut", "CommitDetailOut", "CommitOut", "FindingOut", "PlaceOut", "ProjectOut"]
__all__ += ["get_commit", "list_alerts", "list_commits", "list_projects"]
