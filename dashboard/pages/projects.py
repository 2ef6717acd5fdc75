"""The list of projects, and adding one."""

from typing import Any

from django import forms
from django.db.models import OuterRef, Subquery
from django.http import HttpResponse

from dashboard.accounts.roles import Role
from dashboard.alerts.groups import count_groups
from dashboard.models.projects import DEFAULT_LAST, Commit, Project
from dashboard.pages.export import export, wants_export
from dashboard.pages.forms import submit
from dashboard.pages.guards import FORM, Visit, site_page
from dashboard.projects.tracking import AlreadyAdded, Tracking, add_project
from dashboard.records.history import ProjectRecord


class _NewProject(forms.Form):
    source = forms.CharField(
        label="Repository",
        max_length=2000,
        help_text="A git URL, or a path on the server. For a private one: https://user:token@host/team/name.git",
    )
    name = forms.CharField(
        required=False, max_length=64, help_text="For its URLs. Default: the repository's."
    )
    branch = forms.CharField(
        label="Branches",
        required=False,
        max_length=2000,
        help_text="Names or globs, such as main release/*. The first name is the main one. Default: its HEAD.",
    )
    last = forms.IntegerField(label="Commits to go back", initial=DEFAULT_LAST, min_value=1, max_value=10_000)
    builder = forms.ChoiceField(label="Who builds", choices=Project.Builder.choices)
    is_public = forms.BooleanField(label="Anybody may read it", required=False)
    allow_network = forms.BooleanField(label="Its builds may use the network", required=False)


@site_page(Role.PUBLIC)
def projects(visit: Visit) -> HttpResponse:
    tip = Commit.objects.filter(project=OuterRef("pk"), on_branch=True).order_by("-depth")
    of_tip = {
        name: Subquery(tip.values(name)[:1])
        for name in ("status", "sha", "subject", "kernels_judged", "kernels_to_judge")
    }
    rows = visit.visitor.projects().annotate(**of_tip).order_by("slug")
    counts = count_groups(visit.visitor.projects())
    if wants_export(visit):
        records = (
            {name: getattr(it, name) for name in ("slug", "branch", "is_public", *of_tip)}
            | {"alerts": counts[it.pk], "is_stale": bool(it.fetch_error)}
            for it in rows
        )
        return export(visit, "projects", ProjectRecord, records)
    return visit.render("projects", projects=[(it, counts[it.pk]) for it in rows])


@site_page(Role.ADMINISTRATOR, FORM)
def new_project(visit: Visit) -> HttpResponse:
    form = _NewProject(visit.request.POST or None)
    answers: list[HttpResponse] = []

    def add(name: str, branch: str, **given: Any) -> None:
        branches = [pattern for word in branch.split() if (pattern := word.rstrip(","))]
        try:
            project = add_project(Tracking(name=name or None, branches=branches, **given))
        except AlreadyAdded as error:
            text = f"{error.project} tracks that repository already, and its settings stay as they were."
            answers.append(visit.unchanged(text, error.project.get_absolute_url()))
        else:
            answers.append(visit.done(f"{project} is added.", project.get_absolute_url()))

    if submit(form, add):
        return answers[0]
    return visit.render("new_project", 400 if form.errors else 200, form=form)
