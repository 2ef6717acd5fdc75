"""The whole API. Each module adds its routes when it is imported."""

from dashboard.api import alerts, commits, connections, kernels, projects, pulls, site, uploads
from dashboard.api.core import api

__all__ = ["alerts", "api", "commits", "connections", "kernels", "projects", "pulls", "site", "uploads"]
