from urllib.parse import urlencode

from django import forms
from django.http import HttpResponse
from django.urls import reverse

from collectors.errors import ConfigError
from collectors.wording import plural
from dashboard.accounts.granting import tokens_of
from dashboard.accounts.roles import Role
from dashboard.mail.readers import notify_warnings
from dashboard.models.accounts import Token
from dashboard.models.projects import Project
from dashboard.pages.forms import EditForm
from dashboard.pages.guards import ACT, FORM, ProjectVisit, project_page
from dashboard.pages.upload_command import upload_command
from dashboard.projects.settings import FOR_ADMINISTRATORS, MOST, change_settings, remove_project
from workers.site_url import site_url

_MAX_BADGES = 20


class _Number(forms.IntegerField):
    def __init__(self, most: int, label: str, help_text: str) -> None:
        errors = dict.fromkeys(("min_value", "max_value"), f"It is from 0 to {most:,}.")
        super().__init__(min_value=0, max_value=most, label=label, help_text=help_text, error_messages=errors)


class _Settings(EditForm):
    notify = forms.CharField(
        label="Mail failures to", required=False, help_text="Addresses, separated by commas."
    )
    forks = forms.ChoiceField(label="Pull requests from forks", choices=Project.Forks.choices)
    whole_push = _Number(
        MOST["whole_push"],
        label="Longest push to measure whole",
        help_text="Of a longer one the tip is measured, and a failure is bisected.",
    )
    rebuild_hours = _Number(
        MOST["rebuild_hours"],
        label="Hours between rebuilds of the tip",
        help_text="They catch a compiler upgrade that no commit brought. 0: never.",
    )
    poll_seconds = _Number(
        MOST["poll_seconds"], label="Seconds between polls", help_text="They cover missed webhooks. 0: never."
    )
    builder = forms.ChoiceField(label="Who builds", choices=Project.Builder.choices)
    is_public = forms.BooleanField(label="Anybody may read it", required=False)
    allow_network = forms.BooleanField(label="Its builds may use the network", required=False)
    config = forms.CharField(
        label="Config for commits that have none",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 8, "spellcheck": "false"}),
        help_text="As boundwatch.toml. Changing it measures those commits again.",
    )

    def clean_notify(self) -> list[str]:
        return list(self.cleaned_data["notify"].replace(",", " ").replace(";", " ").split())


@project_page(Role.MAINTAINER, FORM)
def general(visit: ProjectVisit) -> HttpResponse:
    project = visit.project
    initial = {name: getattr(project, name) for name in _Settings.base_fields} | {
        "notify": ", ".join(project.notify)
    }
    form = _Settings(visit, initial, disabled=FOR_ADMINISTRATORS if visit.role < Role.ADMINISTRATOR else ())
    changed: list[str] = []
    if form.save(lambda **given: changed.extend(change_settings(project, visit.role, given))):
        note = _use_of_config(project) if "config" in changed else ""
        return form.outcome(visit, visit.url("settings"), note, changed)
    branches = project.followed_branches()[:_MAX_BADGES]
    return visit.render(
        "settings/general",
        form.status,
        tab="settings",
        form=form,
        badges=[(branch, *_badge(visit, branch.key)) for branch in branches],
        notify_warnings=notify_warnings(project),
    )


@project_page(Role.MAINTAINER)
def uploads(visit: ProjectVisit) -> HttpResponse:
    tokens = tokens_of(visit.visitor).filter(project=visit.project, scope=Token.Scope.UPLOAD)
    return visit.render(
        "settings/uploads", tab="settings", tokens=tokens, command=upload_command(visit.project)
    )


@project_page(Role.ADMINISTRATOR, ACT)
def remove(visit: ProjectVisit) -> HttpResponse:
    if (slug := visit.posted("slug").strip()) != visit.project.slug:
        raise ConfigError(f"To remove it, type its name, {visit.project}.")
    remove_project(visit.project)
    return visit.done(f"{slug} is removed.", reverse("projects"))


def _badge(visit: ProjectVisit, branch: str) -> tuple[str, str]:
    """Return its path, and its Markdown."""
    query = f"?{urlencode({'branch': branch})}" if branch else ""
    path = visit.url("badge") + query
    return path, f"[![Boundwatch]({site_url()}{path})]({site_url()}{visit.url('project')}{query})"


def _use_of_config(project: Project) -> str:
    if project.builder == Project.Builder.CI:
        return "CI's uploads bring their own config, so nothing is measured again."
    if count := project.commits.filter(has_own_config=False, trusted_sha="").count():
        return f"It is for the {plural(count, 'commit')} with no boundwatch.toml."
    return "No commit uses it: where a commit has its own boundwatch.toml, only another commit can mend that."
