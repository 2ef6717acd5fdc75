from django.conf import settings
from django.db import models

from dashboard.outbox.models import Outgoing
from dashboard.projects.models import Project


class Mail(Outgoing):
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
