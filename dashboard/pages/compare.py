from collections import Counter

from django.http import HttpResponse

from collectors.errors import ConfigError
from dashboard.history.blame import differ, toolchain_change
from dashboard.history.browsing import NotFound, NotMeasured, complete_runs
from dashboard.history.compare import DIRECTIONS, Choice, choose_runs, compare
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import ProjectVisit, project_page
from dashboard.pages.rows import change_row, page_of
from dashboard.records.kernels import ChangeRecord, change_records


@project_page()
def comparison(visit: ProjectVisit) -> HttpResponse:
    choices = [_choice(visit, side) for side in ("base", "head")]
    show, word = visit.get("show"), visit.get("q").lower()
    if show not in ("", *DIRECTIONS):
        raise ConfigError(f"Show one of {', '.join(DIRECTIONS)}.")
    try:
        base, head = choose_runs(visit.project, *choices)
    except NotFound as error:
        sides = [(name, choice.ref, None, ()) for name, choice in zip(("base", "head"), choices, strict=True)]
        ref = error.ref if isinstance(error, NotMeasured) else ""
        status = 404 if any(map(any, choices)) else 200
        return visit.render("compare", status, tab="compare", sides=sides, problem=error, unmeasured=ref)
    every = compare(base, head)
    every = [it for it in every if word in (it.key or it.base_key).lower()] if word else every
    found = [it for it in every if it.direction == show] if show else every
    if wants_export(visit):
        return export(
            visit, f"{visit.project}-{base.commit}-{head.commit}", ChangeRecord, change_records(found)
        )
    page, counts = page_of(visit, found), Counter(it.direction for it in every)
    return visit.render(
        "compare",
        tab="compare",
        sides=[
            (name, choice.ref or run.commit.sha[:12], run, complete_runs(run.commit))
            for name, choice, run in zip(("base", "head"), choices, (base, head), strict=True)
        ],
        base=base,
        head=head,
        toolchain_change=toolchain_change(base, head) if differ(base, head) else "",
        counts=[(it, counts[it]) for it in DIRECTIONS if counts[it]],
        show=show,
        page=page,
        changes=[change_row(it, it.direction) for it in page],
    )


def _choice(visit: ProjectVisit, side: str) -> Choice:
    """The form gives a build and its toolchain in one field."""
    build, _, toolchain = visit.get(f"{side}_run").partition("@")
    return Choice(
        visit.get(side),
        build or visit.get(f"{side}_build") or visit.get("build"),
        toolchain or visit.get(f"{side}_toolchain"),
    )
