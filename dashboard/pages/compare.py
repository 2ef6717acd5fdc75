from collections import Counter

from django.http import HttpResponse

from collectors.errors import ConfigError
from collectors.wording import shorten
from dashboard.history.blame import differ, toolchain_change
from dashboard.history.browsing import NotFound, NotMeasured, commit_by_name, complete_runs
from dashboard.history.compare import DIRECTIONS, Choice, choose_runs, compare, unshared_devices
from dashboard.history.renames import earlier_name
from dashboard.models.history import Run
from dashboard.models.projects import Project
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
        sides = [
            (name, choice.ref, *_options(_runs_of(visit.project, choice.ref), choice))
            for name, choice in zip(("base", "head"), choices, strict=True)
        ]
        ref = error.ref if isinstance(error, NotMeasured) else ""
        status = 404 if any(map(any, choices)) else 200
        return visit.render("compare", status, tab="compare", sides=sides, problem=error, unmeasured=ref)
    every = compare(base, head)
    every = [it for it in every if word in it.key.lower() or word in it.base_key.lower()] if word else every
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
            (name, choice.ref or run.commit.sha[:12], *_options(complete_runs(run.commit), _choice_of(run)))
            for name, choice, run in zip(("base", "head"), choices, (base, head), strict=True)
        ],
        base=base,
        head=head,
        is_other_build=base.build != earlier_name(base.commit, head.commit, head.build),
        unshared_devices=sorted(unshared_devices(base, head)),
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
        visit.get(side) or (visit.get("branch") if side == "head" else ""),
        build or visit.get(f"{side}_build") or visit.get("build"),
        toolchain or visit.get(f"{side}_toolchain"),
    )


def _choice_of(run: Run) -> Choice:
    """A commit's current run is named by its build alone, so that the choice holds for another commit too."""
    return Choice(build=run.build, toolchain="" if run.is_current else run.toolchain_digest)


def _options(runs: list[Run], chosen: Choice) -> tuple[str, dict[str, str]]:
    """Return the value of a side's chosen run, and a label for each value. One that the commit lacks stays."""
    options = {
        _value(_choice_of(run)): f"{run.build}, {shorten(run.toolchain or 'unknown', 40)}"
        + ("" if run.is_current else f" ({run.created_at:%-d %b})")
        for run in runs
    }
    if chosen.build and _value(chosen) not in options:
        options[_value(chosen)] = f"{chosen.build[:64]} (not measured there)"
    return _value(chosen), options


def _value(choice: Choice) -> str:
    return f"{choice.build}@{choice.toolchain}".removesuffix("@")


def _runs_of(project: Project, ref: str) -> list[Run]:
    try:
        return complete_runs(commit_by_name(project, ref)) if ref else []
    except NotFound:
        return []
