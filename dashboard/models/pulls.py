import msgspec
import zstandard
from django.db import models
from django.urls import reverse
from django.utils import timezone

from dashboard.models.projects import Commit, Project
from dashboard.models.pull_result import PullResult


class Pull(models.Model):
    """A pull request, a merge request, or an entry of a merge queue."""

    class State(models.TextChoices):
        OPEN = "open"
        CLOSED = "closed"
        MERGED = "merged"

    project = models.ForeignKey(Project, models.CASCADE, related_name="pulls")
    number = models.PositiveBigIntegerField()
    queue_ref = models.CharField(max_length=500, blank=True)  # the branch of an entry of a merge queue
    title = models.TextField()
    author = models.TextField(blank=True)
    branch = models.TextField(blank=True)
    target = models.TextField()  # the branch that it is to be merged into
    target_sha = models.CharField(max_length=64, blank=True)  # its tip when the merge base was worked out
    state = models.CharField(max_length=16, choices=State, default=State.OPEN)
    is_fork = models.BooleanField(default=False)
    head = models.ForeignKey(Commit, models.CASCADE, related_name="pulls")
    base = models.ForeignKey(Commit, models.SET_NULL, null=True, related_name="+")  # the merge base
    approved_sha = models.CharField(max_length=64, blank=True)
    approved_by = models.TextField(blank=True)
    status = models.CharField(max_length=8, default="pending")
    summary = models.TextField(blank=True)
    packed_result = models.BinaryField(default=b"")
    updated_at = models.DateTimeField(default=timezone.now)
    asked_at = models.DateTimeField(null=True)  # when the forge was last asked whether it still exists

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number", "queue_ref"], name="one_row_per_pull")
        ]
        indexes = [
            models.Index(fields=["project", "state"]),
            models.Index(fields=["project", "updated_at", "id"]),
        ]

    def __str__(self) -> str:
        return f"#{self.number}{' in the merge queue' if self.queue_ref else ''}"

    def get_absolute_url(self) -> str:
        if self.queue_ref:
            return reverse("queued-pull", args=[self.project.slug, self.number, self.head.sha])
        return reverse("pull", args=[self.project.slug, self.number])

    @property
    def kernels_judged(self) -> int | None:
        return self.head.kernels_judged

    @property
    def needs_approval(self) -> bool:
        project = self.project
        is_asked = project.forks == Project.Forks.APPROVE and project.builder == Project.Builder.WORKERS
        return (
            self.is_fork and is_asked and self.state == Pull.State.OPEN and self.approved_sha != self.head.sha
        )

    @property
    def result(self) -> PullResult:
        if not self.packed_result:
            return PullResult()
        return msgspec.json.decode(zstandard.decompress(self.packed_result), type=PullResult)

    @result.setter
    def result(self, result: PullResult) -> None:
        self.packed_result = zstandard.compress(msgspec.json.encode(result))
