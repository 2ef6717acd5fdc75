from django import forms
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.cache import never_cache

from dashboard.accounts.roles import Role
from dashboard.hooks import sending
from dashboard.models.hooks import Delivery, Hook
from dashboard.pages.export import export, wants_export
from dashboard.pages.forms import submit
from dashboard.pages.guards import ACT, FORM, ProjectVisit, project_page
from dashboard.pages.rows import page_of
from dashboard.records.site import DeliveryRecord, delivery_record


class _NewHook(forms.Form):
    url = forms.CharField(label="URL", max_length=2000)
    format = forms.ChoiceField(choices=Hook.Format.choices)


@never_cache
@project_page(Role.MAINTAINER, FORM)
def hooks(visit: ProjectVisit) -> HttpResponse:
    project, form = visit.project, _NewHook(visit.request.POST or None)
    if submit(form, lambda **given: sending.add_hook(project, **given)):
        return visit.done("Added. A ping is on its way.", visit.url("settings-hooks"))
    log = Delivery.objects.filter(hook__project=project).select_related("hook").order_by("-pk")
    if wants_export(visit):
        return export(visit, f"{project}-deliveries", DeliveryRecord, map(delivery_record, log))
    return visit.render(
        "settings/hooks",
        400 if form.errors else 200,
        tab="settings",
        form=form,
        hooks=project.hooks.order_by("pk"),
        page=page_of(visit, log),
    )


@project_page(Role.MAINTAINER, ACT)
def remove(visit: ProjectVisit, hook_id: str) -> HttpResponse:
    get_object_or_404(visit.project.hooks, pk=hook_id).delete()
    return visit.done("The webhook is removed.", visit.url("settings-hooks"))


@project_page(Role.MAINTAINER, ACT)
def resend(visit: ProjectVisit, delivery_id: str) -> HttpResponse:
    sending.resend(get_object_or_404(Delivery, hook__project=visit.project, pk=delivery_id))
    return visit.done("It will be sent again.", visit.url("settings-hooks"))
