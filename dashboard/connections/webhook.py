"""A forge's webhook. It is only a reason to look: what happened is then read from git and from the API.

So a delivery that is repeated, late or out of order can do no harm, and none waits for git or the forge.
"""

from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from dashboard.models.forges import Forge

_MAX_BODY_BYTES = 26 << 20  # GitHub sends up to 25 MB


@csrf_exempt
@require_POST
def webhook(request: HttpRequest, slug: str) -> HttpResponse:
    body = request.read(_MAX_BODY_BYTES + 1)
    if len(body) > _MAX_BODY_BYTES:
        return _answer(413, "The delivery is too large.")
    forge = Forge.objects.select_related("project").filter(project__slug=slug).first()
    # The same answer as for no project at all, so that it tells a stranger nothing.
    if not (
        forge
        and forge.webhook_secret
        and forge.client_class.is_authentic(request.headers, body, forge.webhook_secret)
    ):
        return _answer(403, "The signature is wrong.")
    Forge.objects.filter(pk=forge.pk).update(heard_at=timezone.now())
    if not forge.client_class.is_news(request.headers):
        return _answer(200, "Nothing to do.")
    forge.project.ask_for_fetch()
    return _answer(202, "Accepted.")


def _answer(status: int, text: str) -> HttpResponse:
    return HttpResponse(text, status=status, content_type="text/plain")
