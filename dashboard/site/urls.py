from django.urls import include, path, re_path

from dashboard.api import health, public, worker
from dashboard.connections.webhook import webhook
from dashboard.pages import (
    account,
    alerts,
    badge,
    commit,
    compare,
    explanation,
    history,
    kernel,
    kernels,
    mail,
    patches,
    project,
    projects,
    pulls,
    sign_in,
    workers,
)
from dashboard.pages.settings import forge, general, hooks, people, repository

_SHA = r"(?P<sha>[0-9a-fA-F]{4,64})"


def _number(name: str) -> str:
    return rf"(?P<{name}>[0-9]{{1,18}})"


_PROJECT = [
    path("", project.project, name="project"),
    path("badge.svg", badge.badge, name="badge"),
    path("alerts/", alerts.alerts, name="alerts"),
    path("alerts/change/", alerts.act, name="change-alerts"),
    re_path(rf"^alerts/{_number('alert_id')}/$", alerts.alert, name="alert"),
    path("pulls/", pulls.pulls, name="pulls"),
    re_path(rf"^pulls/{_number('number')}/$", pulls.pull, name="pull"),
    re_path(rf"^pulls/{_number('number')}/queued/{_SHA}/$", pulls.pull, name="queued-pull"),
    re_path(rf"^pulls/{_number('number')}/approve/$", pulls.approve, name="approve"),
    path("history/", history.history, name="history"),
    path("history/backfill/", history.backfill, name="backfill"),
    path("history/measure/", history.measure, name="measure"),
    re_path(rf"^c/{_SHA}/$", commit.commit, name="commit"),
    re_path(rf"^c/{_SHA}/kernels/$", kernels.kernels, name="kernels"),
    re_path(rf"^c/{_SHA}/log/$", commit.log, name="log"),
    re_path(rf"^c/{_SHA}/rerun/$", commit.rerun, name="rerun"),
    re_path(rf"^c/{_SHA}/cancel/$", commit.cancel, name="cancel"),
    re_path(rf"^c/{_SHA}/advise/$", commit.advise, name="advise"),
    path("kernels/", kernels.kernels, name="latest-kernels"),
    path("k/<slug:digest>/", kernel.kernel, name="kernel"),
    path("k/<slug:digest>/tune/", kernel.tune, name="tune"),
    path("k/<slug:digest>/explain/", explanation.explain, name="explain"),
    re_path(rf"^lines/{_number('explanation_id')}/$", explanation.explanation, name="explanation"),
    re_path(rf"^patches/{_number('proof_id')}/{_number('position')}/$", patches.download, name="patch"),
    path("compare/", compare.comparison, name="compare"),
    path("subscription/", people.subscription, name="subscription"),
    path("settings/", general.general, name="settings"),
    path("settings/repository/", repository.repository, name="settings-repository"),
    path("settings/uploads/", general.uploads, name="settings-uploads"),
    path("settings/remove/", general.remove, name="remove-project"),
    path("settings/members/", people.members, name="settings-members"),
    path("settings/forge/", forge.forge, name="settings-forge"),
    path("settings/forge/test/", forge.test, name="test-forge"),
    path("settings/forge/secret/", forge.renew_secret, name="renew-forge-secret"),
    path("settings/forge/disconnect/", forge.disconnect, name="disconnect-forge"),
    path("settings/hooks/", hooks.hooks, name="settings-hooks"),
    re_path(rf"^settings/hooks/{_number('hook_id')}/remove/$", hooks.remove, name="remove-hook"),
    re_path(rf"^settings/deliveries/{_number('delivery_id')}/resend/$", hooks.resend, name="resend"),
]

_WORKER = [
    path("hello", worker.hello),
    path("claim", worker.claim),
    path("jobs/<int:job_id>/heartbeat", worker.heartbeat),
    path("jobs/<int:job_id>/release", worker.release),
    path("jobs/<int:job_id>/source", worker.source),
    path("jobs/<int:job_id>/report", worker.report),
]

urlpatterns = [
    path("", projects.projects, name="projects"),
    path("new/", projects.new_project, name="new-project"),
    path("p/<slug:slug>/", include(_PROJECT)),
    path("workers/", workers.workers, name="workers"),
    path("mail/", mail.outbox, name="outbox"),
    path("mail/resend/", mail.resend_all, name="resend-all-mail"),
    re_path(rf"^mail/{_number('mail_id')}/resend/$", mail.resend, name="resend-mail"),
    path("unsubscribe/<str:token>", mail.unsubscribe, name="unsubscribe"),
    path("people/", account.people, name="people"),
    path("people/link/", account.make_link, name="make-sign-in-link"),
    path("account/", account.account, name="account"),
    path("tokens/", account.create_token, name="create-token"),
    re_path(rf"^tokens/{_number('token_id')}/revoke/$", account.revoke_token, name="revoke-token"),
    path("sign-in/", sign_in.sign_in, name="sign-in"),
    path("sign-in/provider/", sign_in.provider_start, name="provider-start"),
    path("sign-in/provider/return/", sign_in.provider_return, name="provider-return"),
    path("sign-in/<str:token>", sign_in.sign_in, name="sign-in-link"),
    path("sign-out/", sign_in.sign_out, name="sign-out"),
    path("hooks/<slug:slug>/", webhook, name="forge-webhook"),
    path("healthz", health.healthz),
    path("readyz", health.readyz),
    path("metrics", health.metrics),
    path("api/v1/worker/", include(_WORKER)),
    path("api/v1/", public.api.urls),
]
