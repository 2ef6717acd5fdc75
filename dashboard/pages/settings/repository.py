from django import forms
from django.http import HttpResponse
from django.views.decorators.cache import never_cache

from collectors.errors import ConfigError
from dashboard.accounts.roles import Role
from dashboard.pages.forms import EditForm
from dashboard.pages.guards import FORM, ProjectVisit, project_page
from dashboard.projects.branches import unmatched
from dashboard.projects.repository import change_repository


class _Repository(EditForm):
    url = forms.CharField(
        label="Repository", max_length=2000, help_text="A git URL, or a path on the server."
    )
    branch = forms.CharField(
        label="Main branch", required=False, max_length=250, help_text="Empty takes the repository's own."
    )
    other_branches = forms.CharField(
        label="Other branches",
        required=False,
        help_text="Names or globs, separated by spaces, such as develop release/*.",
    )
    credentials = forms.CharField(
        required=False,
        max_length=4000,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="As user:token, for an http or https URL. Empty keeps any that are stored, unless the host changes.",
    )
    forgets_credentials = forms.BooleanField(label="Delete the stored credentials", required=False)

    def clean_other_branches(self) -> list[str]:
        return [
            pattern for word in self.cleaned_data["other_branches"].split() if (pattern := word.rstrip(","))
        ]


@never_cache
@project_page(Role.ADMINISTRATOR, FORM)
def repository(visit: ProjectVisit) -> HttpResponse:
    project = visit.project
    stored = {
        "url": project.shown_url,
        "branch": project.branch,
        "other_branches": " ".join(project.other_branches),
    }
    form = _Repository(visit, stored)
    if not project.credentials:
        form.fields["forgets_credentials"].widget = forms.HiddenInput()
    changed: list[str] = []

    def save(forgets_credentials: bool = False, **given: str) -> None:
        if forgets_credentials and given.setdefault("credentials", ""):
            raise ConfigError("Give new credentials, or delete the stored ones, but not both.")
        changed.extend(change_repository(project, **given))

    if form.save(save):
        return form.outcome(visit, visit.url("settings-repository"), "The repository answers.", changed)
    return visit.render(
        "settings/repository",
        form.status,
        tab="settings",
        form=form,
        branches=project.followed_branches() if project.is_following and project.last else [],
        unmatched=unmatched(project),
    )
