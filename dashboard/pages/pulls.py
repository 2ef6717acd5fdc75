from django.http import HttpResponse

from dashboard.accounts.roles import Role
from dashboard.connections.links import commit_link, pull_link
from dashboard.connections.statuses import status_warning
from dashboard.history.browsing import STATUSES
from dashboard.history.compare import compare
from dashboard.history.unjudged import unjudged_in
from dashboard.models.history import Run
from dashboard.models.pull_result import BuildResult
from dashboard.models.pulls import Pull
from dashboard.pages.cards import MAX_CARDS, cards_of
from dashboard.pages.commit import live_jobs
from dashboard.pages.export import export, export_findings, wants_export
from dashboard.pages.guards import ACT, ProjectVisit, project_page
from dashboard.pages.rows import change_row, page_of, uncounted_page_of
from dashboard.pipeline import pull_lifecycle
from dashboard.pulls.browsing import find_pull, find_pulls
from dashboard.records.history import PullRecord, pull_record

_MAX_CHANGES = 25


@project_page()
def pulls(visit: ProjectVisit) -> HttpResponse:
    query = {name: visit.get(name) for name in ("state", "author", "status", "kernel")}
    found = find_pulls(visit.project, **query)
    if wants_export(visit):
        return export(visit, f"{visit.project}-pulls", PullRecord, map(pull_record, found))
    filters = {
        "query": query,
        "is_filtered": any(query.values()),
        "statuses": STATUSES,
        "states": Pull.State.values,
    }
    page = (uncounted_page_of if query["kernel"] else page_of)(visit, found)
    is_uncounted = bool(query["kernel"]) and page.has_next()
    return visit.render("pulls", 200, tab="pulls", page=page, is_uncounted=is_uncounted, **filters)


@project_page()
def pull(visit: ProjectVisit, number: str, sha: str = "") -> HttpResponse:
    pull = find_pull(visit.project, int(number), sha)
    result = pull.result
    runs = Run.objects.select_related("job", "commit__project").in_bulk(
        [pk for it in result.builds for pk in (it.run_id, it.base_run_id) if pk]
    )
    if wants_export(visit):
        sides = [(runs.get(build.base_run_id), runs.get(build.run_id)) for build in result.builds]
        changes = [(run.build, compare(base, run)) for base, run in sides if base and run and run.is_complete]
        return export_findings(visit, f"{visit.project}-pull-{number}", result.counted, changes)
    return visit.render(
        "pull",
        tab="pulls",
        pull=pull,
        commit=pull.head,
        result=result,
        forge_link=pull_link(visit.project, pull.number),
        commit_link=commit_link(visit.project, pull.head.sha),
        status_warning=status_warning(pull),
        jobs=live_jobs(pull.head, pull.base),
        config_cards=cards_of(result.config_findings),
        builds=[
            _build(it, runs[it.run_id], runs.get(it.base_run_id)) for it in result.builds if it.run_id in runs
        ],
    )


@project_page(Role.MAINTAINER, ACT)
def approve(visit: ProjectVisit, number: str) -> HttpResponse:
    pull = find_pull(visit.project, int(number))
    if not pull_lifecycle.approve(pull, visit.posted("sha"), visit.user.username):
        return visit.unchanged(f"{pull.head} was not waiting for approval.", pull.get_absolute_url())
    return visit.done(f"{pull.head} is approved.", pull.get_absolute_url())


def _build(result: BuildResult, run: Run, base: Run | None) -> dict[str, object]:
    cards = cards_of(result.counted, run, result.shifts)
    changes = compare(base, run) if base and run.is_complete else []
    return {
        "run": run,
        "base": base,
        "result": result,
        "cards": cards[:MAX_CARDS],
        "more_cards": len(cards[MAX_CARDS:]),
        "excused": cards_of([it for it in result.verdict.findings if it.inherited or it.waived])[:MAX_CARDS],
        "changes": [change_row(it, it.direction) for it in changes[:_MAX_CHANGES]],
        "change_count": len(changes),
        "unjudged": unjudged_in(run),
    }
