"""The table of a run's kernels."""

from django.http import HttpResponse

from dashboard.history.browsing import latest_runs
from dashboard.history.kernel_renames import former_keys
from dashboard.history.search import SHOWN, KernelQuery, KernelRow, find_rows, folded
from dashboard.history.tables import ranked_rows
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import ProjectVisit, project_page
from dashboard.pages.rows import PER_PAGE, by_vendor, page_of
from dashboard.records.kernels import KernelRecord, kernel_record
from dashboard.records.lookup import runs_at


@project_page()
def kernels(visit: ProjectVisit, sha: str = "") -> HttpResponse:
    if not sha and not latest_runs(visit.project, visit.branch):
        return visit.render("kernels", tab="kernels")
    builds = runs_at(visit.project, sha, branch=visit.get("branch"))
    run = (
        runs_at(visit.project, builds[0].commit.sha, visit.get("build"))[0]
        if visit.get("build")
        else builds[0]
    )
    query = KernelQuery(*map(visit.get, KernelQuery._fields))
    rows = find_rows(run, query)
    if wants_export(visit):
        return export(visit, f"{visit.project}-{run.commit}-kernels", KernelRecord, map(kernel_record, rows))
    # What fits on one page needs no folding.
    may_fold = not query.template and len(rows) > PER_PAGE and visit.get("fold") != "no"
    shown = folded(rows) if may_fold else rows
    page = page_of(visit, shown)
    return visit.render(
        "kernels",
        tab="kernels",
        commit=run.commit,
        run=run,
        builds=[it.build for it in builds],
        devices=sorted({row[1] for row in ranked_rows(run)}),
        shown={name: label for name, (label, _) in SHOWN.items()},
        query=query,
        branches=[] if sha else [str(branch) for branch in visit.project.followed_branches()],
        former={key: old for old, key in former_keys(run).items()} if query.q else {},
        page=page,
        count=len(rows),
        is_folded=len(shown) < len(rows),
        sortable=True,
        tables=by_vendor(KernelRow(*row) for row in page),
    )
