from django import forms
from django.http import HttpResponse

from dashboard.accounts.people import find_user, set_role
from dashboard.accounts.roles import Role
from dashboard.mail.readers import subscribe
from dashboard.models.accounts import Member
from dashboard.models.mail import Subscription
from dashboard.pages.forms import EditForm, submit
from dashboard.pages.guards import FORM, ProjectVisit, project_page


class _Membership(forms.Form):
    username = forms.CharField(label="Name", max_length=150)
    role = forms.ChoiceField(choices=Member.Role.choices, required=False)


class _Subscription(EditForm):
    level = forms.ChoiceField(label="Mail me", choices=Subscription.Level.choices, widget=forms.RadioSelect)


@project_page(Role.ADMINISTRATOR, FORM)
def members(visit: ProjectVisit) -> HttpResponse:
    project, form = visit.project, _Membership(visit.request.POST or None)
    if submit(form, lambda username, role: find_user(username)):
        user, role = find_user(form.cleaned_data["username"]), form.cleaned_data["role"]
        standing = f"a {role} of {project}" if role else f"no member of {project}"
        if not set_role(project, user, role):
            return visit.unchanged(f"{user} is {standing} already.", visit.url("settings-members"))
        rights = " As an administrator, they may do everything anyway." * user.is_superuser
        return visit.done(f"{user} is now {standing}.{rights}", visit.url("settings-members"))
    found = project.members.select_related("user").order_by("user__username")
    return visit.render(
        "settings/members", 400 if form.errors else 200, tab="settings", form=form, members=found
    )


@project_page(Role.PUBLIC, FORM)
def subscription(visit: ProjectVisit) -> HttpResponse:
    project, user = visit.project, visit.user
    level = project.subscriptions.filter(user=user).values_list("level", flat=True).first()
    form = _Subscription(visit, {"level": level})
    if form.save(lambda level=level: subscribe(project, user, level)):
        return form.outcome(visit, visit.url("subscription"))
    return visit.render("subscription", form.status, form=form, level=level)
