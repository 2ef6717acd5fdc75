from datetime import timedelta

import msgspec
from django.db import models
from django.utils import timezone

from workers.protocol import PRESENCE_SECONDS, ClaimRequest


class Workers(models.QuerySet["Worker"]):
    def present(self) -> "Workers":
        return self.filter(seen_at__gt=timezone.now() - timedelta(seconds=3 * PRESENCE_SECONDS))


class Worker(models.Model):
    name = models.CharField(max_length=200, unique=True)
    token = models.ForeignKey("dashboard.Token", models.SET_NULL, null=True, related_name="workers")
    description = models.JSONField()
    tools_digest = models.CharField(max_length=16, blank=True)  # the same for nodes with the same compilers
    refusal = models.TextField(blank=True)  # why the site does not accept it
    seen_at = models.DateTimeField()

    objects = Workers.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def said(self) -> ClaimRequest:
        return msgspec.convert(self.description, ClaimRequest)

    @property
    def is_present(self) -> bool:
        return timezone.now() - self.seen_at < timedelta(seconds=3 * PRESENCE_SECONDS)
