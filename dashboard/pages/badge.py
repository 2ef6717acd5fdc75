from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache

from collectors.rules.tally import NO_VERDICT, has_no_verdict
from dashboard.pages.guards import ProjectVisit, project_page

_CHARACTER_PIXELS, _PADDING_PIXELS = 6, 14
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
    """The state of a branch's tip."""
    tip = visit.branch.tip()
    label, colour = _LOOKS[tip.status if tip else None]
    if tip and has_no_verdict(tip.status, tip.kernels_judged):
        label, colour = NO_VERDICT.lower(), _LOOKS[None][1]
    if visit.project.fetch_error and tip and tip.status in ("pass", "warn"):  # a newer commit may fail
        label, colour = "stale", _LOOKS[None][1]
    coverage = tip.coverage if tip and tip.status != "pending" else ""
    extra = len(coverage) * _CHARACTER_PIXELS + _PADDING_PIXELS if coverage else 0
    context = {"label": label, "colour": colour, "coverage": coverage, "extra": extra, "middle": extra // 2}
    return render(visit.request, "dashboard/badge.svg", context, "image/svg+xml")
