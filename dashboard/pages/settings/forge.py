from django import forms
from django.http import HttpResponse
from django.views.decorators.cache import never_cache

from collectors.errors import ConfigError
from collectors.wording import plural
from dashboard.accounts.roles import Role
from dashboard.connections import connecting
from dashboard.connections.connecting import check_connection, connect
from dashboard.forges.client import Connection
from dashboard.forges.kinds import KINDS, guess_forge
from dashboard.models.forges import ForgeWrite
from dashboard.pages.forms import EditForm, submit
from dashboard.pages.guards import ACT, FORM, ProjectVisit, project_page


class _Connection(EditForm):
    kind = forms.ChoiceField(
        label="Forge", choices=[("", "Choose one"), *((name, kind.title) for name, kind in KINDS.items())]
    )
    url = forms.CharField(
        label="Address", max_length=500, help_text="Of its pages, such as https://github.com."
    )
    repository = forms.CharField(max_length=500, help_text="Such as team/kernels.")
    token = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "off"}),
        help_text="Empty keeps the one that is stored.",
    )
    app_id = forms.CharField(label="Or a GitHub App's ID", required=False, max_length=64)
    app_key = forms.CharField(
        label="The App's private key", required=False, widget=forms.Textarea({"rows": 3})
    )


@never_cache
@project_page(Role.ADMINISTRATOR, FORM)
def forge(visit: ProjectVisit) -> HttpResponse:
    project, forge = visit.project, visit.project.connected_forge
    known = (forge.kind, forge.url, forge.repository, forge.app_id) if forge else guess_forge(project.url)
    form = _Connection(visit, dict(zip(("kind", "url", "repository", "app_id"), (*known, ""), strict=False)))
    if submit(form, lambda kind, **given: connect(project, kind, Connection(**given))):
        return visit.done("The connection works, and is saved.", visit.url("settings-forge"))
    return visit.render(
        "settings/forge",
        form.status,
        tab="settings",
        form=form,
        forge=forge,
        kinds=[(kind.title, kind.token_needs) for kind in KINDS.values()],
        events=forge and forge.client_class.webhook_events,
        unsent=forge and forge.writes.exclude(state=ForgeWrite.State.SENT).order_by("-pk")[:20],
    )


@project_page(Role.ADMINISTRATOR, ACT)
def test(visit: ProjectVisit) -> HttpResponse:
    if not (forge := visit.project.connected_forge):
        raise ConfigError("No forge is connected.")
    check_connection(forge)
    return visit.done("The connection works.", visit.url("settings-forge"))


@project_page(Role.ADMINISTRATOR, ACT)
def renew_secret(visit: ProjectVisit) -> HttpResponse:
    if not (forge := visit.project.connected_forge):
        raise ConfigError("No forge is connected.")
    connecting.renew_webhook_secret(forge)
    return visit.done("The webhook has a new secret. Enter it at the forge.", visit.url("settings-forge"))


@project_page(Role.ADMINISTRATOR, ACT)
def disconnect(visit: ProjectVisit) -> HttpResponse:
    if not visit.project.connected_forge:
        return visit.unchanged("No forge was connected.", visit.url("settings-forge"))
    text = "The forge is disconnected, and its token deleted."
    if left := connecting.disconnect(visit.project):
        text += f" It could not be told of {plural(left, 'commit')}, whose status may stay pending."
    return visit.done(text, visit.url("settings-forge"))
