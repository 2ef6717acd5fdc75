from typing import Self

from django.conf import settings
from django.db import models

from dashboard.models.projects import Project
from dashboard.outbox.models import Message


class Mail(Message):
    """One message to one person."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="mail")
    recipient = models.TextField(blank=True)
    subject = models.TextField()
    body = models.TextField()
    html = models.TextField(blank=True)
    message_id = models.TextField()  # the same on each try, so that a repeat can be recognised
    references = models.TextField(blank=True)  # the Message-IDs that it answers
    held_notice = models.JSONField(null=True)  # while it waits for advice: what it is written from

    def __str__(self) -> str:
        return self.subject

    def to_same_receiver(self) -> "models.QuerySet[Self]":
        return (
            type(self)
            .objects.filter(project=self.project_id, recipient__iexact=self.recipient)
            .defer("body", "html")
        )

    def follows(self, earlier: Self) -> bool:
        # What an earlier release queued has no topics.
        return super().follows(earlier) or earlier.message_id in self.references.split()

    @property
    def can_be_resent(self) -> bool:
        """Whether it has a reader, and something has kept it from them."""
        return bool(self.recipient and self.note and self.state != self.State.SENT)


class Unsubscription(models.Model):
    """An address whose owner followed the link in a mail. It needs no account."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="unsubscriptions")
    address = models.TextField()  # in lower case
    created_at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "address"], name="one_unsubscription")]

    def __str__(self) -> str:
        return self.address


class Subscription(models.Model):
    """A person's choice, which outranks being a commit's author."""

    class Level(models.TextChoices):
        NOTHING = "nothing", "Nothing"
        FAILURES = "failures", "Failures, and their fixes"
        WARNINGS = "warnings", "Warnings too"
        EVERYTHING = "everything", "Warnings, near-limit among them"

    project = models.ForeignKey(Project, models.CASCADE, related_name="subscriptions")
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="subscriptions")
    level = models.CharField(max_length=16, choices=Level)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_subscription")]

    def __str__(self) -> str:
        return f"{self.user}: {self.level}"
