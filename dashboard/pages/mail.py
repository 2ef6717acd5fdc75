from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from collectors.wording import plural
from dashboard.accounts.roles import Role
from dashboard.mail import readers, resending
from dashboard.models.mail import Mail
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import ACT, FORM, Visit, site_page
from dashboard.pages.rows import page_of
from dashboard.records.site import MailRecord, mail_record


@site_page(Role.ADMINISTRATOR)
def outbox(visit: Visit) -> HttpResponse:
    """It shows people's addresses, and the links that unsubscribe them."""
    mail = Mail.objects.defer("html").order_by("-pk")
    if wants_export(visit):
        return export(visit, "mail", MailRecord, map(mail_record, mail))
    return visit.render("mail", page=page_of(visit, mail), has_unsent=resending.unsent_mail().exists())


@site_page(Role.ADMINISTRATOR, ACT)
def resend(visit: Visit, mail_id: str) -> HttpResponse:
    resending.resend(get_object_or_404(Mail, pk=mail_id))
    return visit.done("It will be sent again.", reverse("outbox"))


@site_page(Role.ADMINISTRATOR, ACT)
def resend_all(visit: Visit) -> HttpResponse:
    queued, left = resending.resend_all()
    text = f"{plural(queued, 'mail')} will be sent again." if queued else "No mail will be sent again."
    if left:
        text += f" Left out, as outdated or no longer wanted: {left:,}."
    return (visit.done if queued else visit.unchanged)(text, reverse("outbox"))


@csrf_exempt
@require_http_methods(FORM)
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    """A mail program posts here. A GET only asks, since scanners open every link of a mail."""
    if not (found := readers.read_unsubscribe_token(token)):
        raise Http404
    if request.method == "POST":
        readers.unsubscribe(*found)
    return render(request, "dashboard/unsubscribe.html", {"slug": found[0].slug, "address": found[1]})
