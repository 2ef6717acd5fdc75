"""Send mail again that was refused, or that had no server to go to."""

from django.conf import settings
from django.db.models import QuerySet

from collectors.errors import ConfigError
from dashboard.mail.readers import readers
from dashboard.models.mail import Mail
from dashboard.outbox.sending import sooner


def unsent_mail() -> QuerySet[Mail]:
    """Return the mail for which `can_be_resent` holds."""
    return Mail.objects.exclude(state=Mail.State.SENT).exclude(recipient="").exclude(note="")


def resend(mail: Mail) -> None:
    """Unsent mail that tells the earlier part of its story goes first."""
    _need_server()
    if reason := _why_not(mail):
        raise ConfigError(reason)
    story = [mail]
    for earlier in (mail.to_same_receiver() & unsent_mail()).filter(pk__lt=mail.pk).order_by("-pk"):
        if any(later.follows(earlier) for later in story) and not _why_not(earlier):
            story.append(earlier)
    _queue(story)


def resend_all() -> tuple[int, int]:
    """Return how many will be sent again, and how many are left because they are outdated or unwanted."""
    _need_server()
    unsent = list(unsent_mail().defer("body", "html").select_related("project"))
    wanted = [mail for mail in unsent if not _why_not(mail)]
    _queue(wanted)
    return len(wanted), len(unsent) - len(wanted)


def _need_server() -> None:
    if not settings.SMTP:
        raise ConfigError("There is no mail server. Set BOUNDWATCH_EMAIL_URL, and start the site again.")


def _why_not(mail: Mail) -> str:
    if not mail.can_be_resent:
        return "Only mail that has a recipient, and did not reach them, can be sent again."
    if mail.recipient.lower() not in map(str.lower, readers(mail.project, [mail.recipient])):
        return f"{mail.recipient} no longer gets the mail of {mail.project}."
    sent_since = mail.to_same_receiver().filter(state=Mail.State.SENT, pk__gt=mail.pk)
    later = [it for it in sent_since if it.follows(mail)]
    if later and set(mail.topics) <= {topic for it in later for topic in it.topics}:
        return f"{mail.recipient} has had later news of its alerts, which it would contradict."
    return ""


def _queue(mails: list[Mail]) -> None:
    """Oldest first, so that the sender never finds a later one without it."""
    for mail in sorted(mails, key=lambda it: it.pk):
        unsent_mail().filter(pk=mail.pk).update(**sooner())
