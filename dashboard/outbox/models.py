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
