from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from dashboard.pages.guards import ProjectVisit, project_page

_LOOKS = {
    "pass": ("passing", "#1a7f37"),
    "warn": ("warning", "#9a6700"),
    "fail": ("failing", "#cf222e"),
    "error": ("error", "#8250df"),
    "pending": ("pending", "#59636e"),
    None: ("unknown", "#59636e"),
}


@never_cache
@project_page()
def badge(visit: ProjectVisit) -> HttpResponse:
    """The state of the branch's tip."""
    tip = visit.project.branch_commits().first()
    label, colour = _LOOKS[tip.status if tip else None]
    return render(visit.request, "dashboard/badge.svg", {"label": label, "colour": colour}, "image/svg+xml")
