"""A form that is sent twice, by a double click or a reload, is acted on once."""

import hashlib
from collections.abc import Callable
from datetime import timedelta

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import redirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dashboard.base.locks import exclusive
from dashboard.models.accounts import Submission

# It marks a form of ours. Django masks the CSRF token anew for each page, which tells a repeat from a new form.
FIELD = "once"
_REMEMBERED = timedelta(days=1)


class Outcome(HttpResponseRedirect):
    """The answer to a form that was accepted."""

    def __init__(self, url: str, message: str) -> None:
        super().__init__(url)
        self.message = message


def once(request: HttpRequest, answer: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """A repeat waits for the first to end, and is told what that did. One that was refused is tried again."""
    if request.method != "POST" or not request.POST.get(FIELD) or not request.user.is_authenticated:
        return answer()
    digest = hashlib.sha256(form_key(request).encode()).hexdigest()
    with exclusive(f"form-{digest[:2]}", wait=True):
        if earlier := Submission.objects.filter(pk=digest).first():
            # The first message may be waiting too, if a second click kept its page from loading.
            unseen = [str(message) for message in messages.get_messages(request)]
            note = "" if earlier.message in unseen else "That form was sent before, and did this: "
            messages.info(request, note + earlier.message)
            return redirect(earlier.url)
        response = answer()
        if isinstance(response, Outcome):
            Submission.objects.filter(created_at__lt=timezone.now() - _REMEMBERED).delete()
            Submission.objects.create(digest=digest, message=response.message, url=response.url)
        return response


def form_key(request: HttpRequest) -> str:
    """Return a secret that is the same only when this browser sends the same form with the same values."""
    sent = request.session.session_key, request.get_full_path(), sorted(request.POST.lists())
    return salted_hmac("boundwatch.form", ascii(sent), settings.SECRET_KEY, algorithm="sha256").hexdigest()
