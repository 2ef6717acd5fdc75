"""Slow down the guessing of passwords."""

from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone

from dashboard.models.accounts import SignInAttempt

WINDOW = timedelta(minutes=15)
REFUSAL = f"Too many attempts. Try again in {WINDOW.seconds // 60} minutes."

# The first limit is low, and cannot lock a person out from elsewhere.
_MOST_FOR_BOTH, _MOST_FOR_AN_ADDRESS, _MOST_FOR_A_NAME = 5, 30, 50


def may_try(request: HttpRequest, username: str) -> bool:
    """It counts before the password is checked, so that many guesses at once count too."""
    SignInAttempt.objects.filter(created_at__lt=timezone.now() - WINDOW).delete()
    name, address = username[:150].lower(), client_address(request)
    attempt = SignInAttempt.objects.create(username=name, address=address)
    by_name, by_address = (
        SignInAttempt.objects.filter(username=name),
        SignInAttempt.objects.filter(address=address),
    )
    counts = (
        (by_name & by_address, _MOST_FOR_BOTH),
        (by_address, _MOST_FOR_AN_ADDRESS),
        (by_name, _MOST_FOR_A_NAME),
    )
    if any(rows.count() > most for rows, most in counts):
        attempt.delete()
        return False
    return True


def forgive(request: HttpRequest, username: str) -> None:
    SignInAttempt.objects.filter(username=username[:150].lower(), address=client_address(request)).delete()


def client_address(request: HttpRequest) -> str:
    """Only what our own proxies added to X-Forwarded-For can be believed."""
    forwarded = [it.strip() for it in request.headers.get("X-Forwarded-For", "").split(",") if it.strip()]
    chain = [*forwarded, str(request.META.get("REMOTE_ADDR", ""))]
    return chain[-min(settings.PROXIES + 1, len(chain))][:64]
