from datetime import timedelta

import msgspec
from django.db import models
from django.utils import timezone

from workers.protocol import PRESENCE_SECONDS, ClaimRequest


class Workers(models.QuerySet["Worker"]):
    def present(self) -> "Workers":
        since = timezone.now() - timedelta(seconds=3 * PRESENCE_SECONDS)
        return self.filter(seen_at__gt=since, has_stopped=False)


class Worker(models.Model):
    name = models.CharField(max_length=200, unique=True)
    token = models.ForeignKey("dashboard.Token", models.SET_NULL, null=True, related_name="workers")
    description = models.JSONField()
    tools_digest = models.CharField(max_length=16, blank=True)  # the same for nodes with the same compilers
    refusal = models.TextField(blank=True)  # why the site does not accept it
    seen_at = models.DateTimeField()
    has_stopped = models.BooleanField(default=False)  # it said so as it shut down

    objects = Workers.as_manager()

    def __str__(self) -> str:
        return self.name

    @property
    def said(self) -> ClaimRequest:
        return msgspec.convert(self.description, ClaimRequest)

    @property
    def is_present(self) -> bool:
        silence = timezone.now() - self.seen_at
        return not self.has_stopped and silence < timedelta(seconds=3 * PRESENCE_SECONDS)
