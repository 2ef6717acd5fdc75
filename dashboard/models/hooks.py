from typing import Self

import httpx
from django.db import models

from dashboard.base.encryption import EncryptedField
from dashboard.models.projects import Project
from dashboard.outbox.models import Message

_SHOWN = 4


class Hook(models.Model):
    class Format(models.TextChoices):
        JSON = "json", "Signed JSON"
        SLACK = "slack", "Slack"

    project = models.ForeignKey(Project, models.CASCADE, related_name="hooks")
    url = EncryptedField()  # Slack's is its own secret
    secret = EncryptedField()
    format = models.CharField(max_length=16, choices=Format, default=Format.JSON)

    def __str__(self) -> str:
        return httpx.URL(self.url).netloc.decode()

    @property
    def label(self) -> str:
        """Tell it from others of its host. The path may be its secret, so only the end of that is shown."""
        path = httpx.URL(self.url).raw_path.decode().partition("?")[0].rstrip("/")
        return f"#{self.pk} {self}{path if len(path) <= _SHOWN + 1 else '/…' + path[-_SHOWN:]}"


class Delivery(Message):
    hook = models.ForeignKey(Hook, models.CASCADE, related_name="deliveries")
    event = models.CharField(max_length=32)
    event_id = models.CharField(max_length=36)  # the same on each try, so that a repeat can be recognised
    body = models.TextField()

    def __str__(self) -> str:
        return f"{self.event} to #{self.hook_id} {self.hook}"

    def to_same_receiver(self) -> "models.QuerySet[Self]":
        return type(self).objects.filter(hook=self.hook_id).defer("body")
