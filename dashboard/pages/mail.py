from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_http_methods

from dashboard.accounts.roles import Role
from dashboard.mail import readers
from dashboard.mail.models import Mail
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import FORM, Visit, site_page
from dashboard.pages.rows import page_of
from dashboard.records.site import MailRecord, mail_record


@site_page(Role.ADMINISTRATOR)
def outbox(visit: Visit) -> HttpResponse:
    """It shows people's addresses, and the links that unsubscribe them."""
    mail = Mail.objects.defer("html").order_by("-pk")
    if wants_export(visit):
        return export(visit, "mail", MailRecord, map(mail_record, mail))
    return visit.render("mail", page=page_of(visit, mail))


@csrf_exempt
@require_http_methods(FORM)
def unsubscribe(request: HttpRequest, token: str) -> HttpResponse:
    """A mail program posts here. A GET only asks, since scanners open every link of a mail."""
    if not (found := readers.read_unsubscribe_token(token)):
        raise Http404
    if request.method == "POST":
        readers.unsubscribe(*found)
    return render(request, "dashboard/unsubscribe.html", {"slug": found[0].slug, "address": found[1]})
