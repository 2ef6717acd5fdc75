"""Put mail in the outbox, and send what is due."""

import math

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.core.mail.backends.smtp import EmailBackend

from dashboard.mail.readers import unsubscribe_url
from dashboard.mail.refusals import explain, is_permanent
from dashboard.models.mail import Mail
from dashboard.outbox.sending import TIMEOUT_SECONDS, DeliveryError, Kept, send_due


def deliver_due(seconds: float = math.inf) -> None:
    send_due(Mail.objects.all(), _deliver, seconds)


def _deliver(mail: Mail) -> None:
    if not (server := settings.SMTP):
        raise Kept("BOUNDWATCH_EMAIL_URL is not set")
    if not mail.recipient:
        raise Kept("the project has nobody to notify")
    headers = {
        "Message-ID": mail.message_id,
        "Auto-Submitted": "auto-generated",
        "List-Unsubscribe": f"<{unsubscribe_url(mail.project, mail.recipient)}>",
        "List-Unsubscribe-Post": "List-Unsubscribe=One-Click",
    }
    if mail.references:
        headers |= {"In-Reply-To": mail.references.split()[0], "References": mail.references}
    connection = EmailBackend(**server._asdict(), timeout=TIMEOUT_SECONDS)
    message = EmailMultiAlternatives(
        mail.subject, mail.body, to=[mail.recipient], headers=headers, connection=connection
    )
    if mail.html:
        message.attach_alternative(mail.html, "text/html")
    try:
        message.send()
    except (OSError, ValueError) as error:
        raise DeliveryError(f"{server.host} {explain(error)}", is_permanent=is_permanent(error)) from None
