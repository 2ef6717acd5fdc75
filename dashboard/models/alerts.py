from django.conf import settings
from django.db import models
from django.urls import reverse

from dashboard.models.projects import Commit, Project


class Alert(models.Model):
    class State(models.TextChoices):
        OPEN = "open"
        ACKNOWLEDGED = "acknowledged"
        RESOLVED = "resolved"

    class Ending(models.TextChoices):
        FIXED = "fixed"
        REMOVED = "removed"
        WAIVED = "waived"

    project = models.ForeignKey(Project, models.CASCADE, related_name="alerts")
    branch = models.TextField(blank=True, default="")  # see Branch.key
    build = models.CharField(max_length=64)  # its name at the newest commit that fails
    first_build = models.CharField(
        max_length=64, blank=True
    )  # its name at the first commit, if that is another
    rule = models.CharField(max_length=32)
    device = models.TextField(blank=True)
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    first_commit = models.ForeignKey(Commit, models.CASCADE, related_name="+")
    first_subject = models.TextField(blank=True)  # the kernel's key there; it may be renamed later
    last_commit = models.ForeignKey(Commit, models.CASCADE, related_name="+")  # the newest that fails
    last_good_commit = models.ForeignKey(Commit, models.SET_NULL, null=True, related_name="+")
    fix_commit = models.ForeignKey(Commit, models.SET_NULL, null=True, related_name="+")
    ending = models.CharField(
        max_length=8, choices=Ending, blank=True
    )  # empty unless the branch has ended it
    # Why it is removed or waived. For one that is not resolved and no longer fails, why no fix can be confirmed.
    ending_note = models.TextField(blank=True)
    # As of the newest commit that fails.
    subject = models.TextField(blank=True)
    kernel = models.TextField(blank=True)
    message = models.TextField()
    evidence = models.CharField(max_length=16)
    place = models.TextField(blank=True)
    is_announced = models.BooleanField(default=False)
    is_fix_announced = models.BooleanField(default=False)
    is_dismissed = models.BooleanField(default=False)  # a person resolved it, though it still fails
    cause = models.CharField(max_length=16, blank=True)  # see history/blame.py
    cause_note = models.TextField(blank=True)
    thread_id = models.TextField(blank=True)  # the Message-ID of the mail that told of it
    thread_subject = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["project", "state"])]

    def __str__(self) -> str:
        return f"{self.rule}: {self.title}"

    def get_absolute_url(self) -> str:
        return reverse("alert", args=[self.project.slug, self.pk])

    @property
    def branch_name(self) -> str:
        return self.branch or str(self.project.main_branch)

    @property
    def build_at_first(self) -> str:
        return self.first_build or self.build

    @property
    def unconfirmed(self) -> str:
        return "" if self.ending else self.ending_note

    @property
    def title(self) -> str:
        return " on ".join(filter(None, (self.subject, self.device))) or f"build {self.build}"


class AlertEvent(models.Model):
    """A change of an alert's state, with who made it and why."""

    class Kind(models.TextChoices):
        OPENED = "opened"
        ACKNOWLEDGED = "acknowledged"
        RESOLVED = "resolved"
        REOPENED = "reopened"

    alert = models.ForeignKey(Alert, models.CASCADE, related_name="events")
    kind = models.CharField(max_length=16, choices=Kind)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    actor = models.TextField(blank=True)  # the name, which outlives the account; empty for Boundwatch itself
    reason = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.kind
