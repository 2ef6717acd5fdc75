from urllib.parse import urlsplit

from django.db import models

from dashboard.outbox.models import Outgoing
from dashboard.projects.models import Project
from dashboard.site.encryption import EncryptedField


class Hook(models.Model):
    class Format(models.TextChoices):
        JSON = "json", "Signed JSON"
        SLACK = "slack", "Slack"

    project = models.ForeignKey(Project, models.CASCADE, related_name="hooks")
    url = EncryptedField()  # Slack's is its own secret
    secret = EncryptedField()
    format = models.CharField(max_length=16, choices=Format, default=Format.JSON)

    def __str__(self) -> str:
        return urlsplit(self.url).netloc.rpartition("@")[2]


class Delivery(Outgoing):
    hook = models.ForeignKey(Hook, models.CASCADE, related_name="deliveries")
    event = models.CharField(max_length=32)
    event_id = models.CharField(max_length=36)  # the same on each try, so that a repeat can be recognised
    body = models.TextField()

    def __str__(self) -> str:
        return f"{self.event} to {self.hook}"
