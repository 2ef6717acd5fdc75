from typing import Self

from django.db import models
from django.utils import timezone


class Outgoing(models.Model):
    """Something to send. See sending.py."""

    class State(models.TextChoices):
        QUEUED = "queued"
        SENT = "sent"
        KEPT = "kept"  # there was nowhere to send it
        FAILED = "failed"

    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    tries = models.PositiveIntegerField(default=0)
    version = models.PositiveIntegerField(default=0)  # rises when what is to be sent changes
    due_at = models.DateTimeField(default=timezone.now)
    note = models.TextField(blank=True)  # why it was kept, or what went wrong
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True
        indexes = [models.Index(fields=["state", "due_at"])]

    def waits_for(self) -> "Outgoing | None":
        """Return an unsent row that must arrive before this one."""
        return None


class Message(Outgoing):
    """Those that share a topic reach each receiver in the order in which they were written."""

    topics = models.JSONField(default=list)  # the alerts and pull requests that it is about

    class Meta(Outgoing.Meta):
        abstract = True

    def to_same_receiver(self) -> "models.QuerySet[Self]":
        """Return the receiver's messages, without their texts."""
        raise NotImplementedError

    def follows(self, earlier: Self) -> bool:
        return not set(self.topics).isdisjoint(earlier.topics)

    def waits_for(self) -> Outgoing | None:
        unsent = self.to_same_receiver().filter(state=self.State.QUEUED, pk__lt=self.pk)
        return next(filter(self.follows, unsent.order_by("-pk")), None)
