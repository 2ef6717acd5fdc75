from django.db import models
from django.utils import timezone

from dashboard.models.projects import Commit, Project


class Batch(models.Model):
    """Jobs that were planned together, and whose alerts go into one mail."""

    class Kind(models.TextChoices):
        PULL = "pull"
        PUSH = "push"
        REBUILD = "rebuild"
        COMMIT = "commit"
        BACKFILL = "backfill"

    project = models.ForeignKey(Project, models.CASCADE, related_name="batches")
    kind = models.CharField(max_length=16, choices=Kind)
    served_at = models.DateTimeField(null=True)  # when a worker last took one of its jobs
    has_news = models.BooleanField(default=False)  # its warnings have yet to be told

    class Meta:
        indexes = [
            models.Index(fields=["project", "served_at"]),
            models.Index(fields=["project"], condition=models.Q(has_news=True), name="batches_with_news"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.pk}"

    @property
    def priority(self) -> int:
        """Higher goes first: news before history."""
        return {"pull": 30, "push": 20, "commit": 10, "rebuild": 2, "backfill": 0}[self.kind]


class Jobs(models.QuerySet["Job"]):
    def unfinished(self) -> "Jobs":
        return self.filter(state__in=Job.UNFINISHED)

    def leased(self) -> "Jobs":
        """Those that a worker holds. A running job with no lease has its report stored, and is being judged."""
        return self.filter(state=Job.State.RUNNING, lease_until__isnull=False)

    def deciding(self) -> "Jobs":
        """Those that a status waits for."""
        return self.unfinished().filter(task=Job.Task.MEASURE)

    def in_line(self) -> "Jobs":
        """The unfinished ones: those that run, then the others in about the order of their turns."""
        jobs = self.unfinished().select_related("commit__project").defer("result", "log_tail")
        return jobs.order_by("-state", "-priority", "batch", "-commit__depth", "pk")

    def cancel(self) -> int:
        return self.unfinished().update(state=Job.State.CANCELLED, lease_until=None, log_tail="")


class Job(models.Model):
    """One build of one commit, to be measured."""

    class State(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        AWAITED = "awaited"  # the project's own CI will upload it
        DONE = "done"
        CANCELLED = "cancelled"

    class Task(models.TextChoices):
        MEASURE = "measure"  # the only one for which a commit is pending
        REBUILD = "rebuild"  # the tip again, in case the toolchain has changed
        CONTROL = "control"  # an older commit with a newer one's toolchain
        ADVISE = "advise"
        TUNE = "tune"
        EXPLAIN = "explain"

    UNFINISHED = (State.QUEUED, State.RUNNING, State.AWAITED)
    LATER_TASKS = (Task.ADVISE, Task.TUNE, Task.EXPLAIN)  # they give a result, and no run
    LATER_PRIORITY = 5

    commit = models.ForeignKey(Commit, models.CASCADE, related_name="jobs")
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="jobs")
    build = models.CharField(max_length=64)
    config = models.ForeignKey("dashboard.Blob", models.PROTECT, related_name="+")
    queue = models.CharField(max_length=64)
    priority = models.IntegerField()
    state = models.CharField(max_length=16, choices=State, default=State.QUEUED)
    faults = models.PositiveIntegerField(default=0)  # attempts that a node lost
    attempt = models.CharField(max_length=64, blank=True)  # the token of the one under way
    worker = models.TextField(blank=True)
    lease_until = models.DateTimeField(null=True)
    task = models.CharField(max_length=16, choices=Task, default=Task.MEASURE)
    is_trusted = models.BooleanField(default=True)  # not a fork's code
    protocol = models.PositiveIntegerField(default=1)  # the oldest that a worker may speak
    inputs = models.CharField(max_length=32, blank=True)  # a digest of its config and its `paths`
    may_reuse = models.BooleanField(default=False)
    toolchain = models.CharField(max_length=16, blank=True)  # of a control: the one that it is to match
    wants_tools = models.CharField(max_length=16, blank=True)  # see Worker.tools_digest
    worker_tools = models.CharField(max_length=16, blank=True)
    kernel = models.TextField(blank=True)  # the key of the one to tune
    log_tail = models.TextField(blank=True)
    result = models.JSONField(null=True)  # of a later task
    error = models.TextField(blank=True)  # of a later task; otherwise the last fault of a node
    created_at = models.DateTimeField(default=timezone.now)
    started_at = models.DateTimeField(null=True)

    objects = Jobs.as_manager()

    class Meta:
        indexes = [models.Index(fields=["state", "queue", "-priority"]), models.Index(fields=["task"])]

    def __str__(self) -> str:
        return f"{self.commit} ({self.build})"


class StoredReport(models.Model):
    """What a worker uploaded, until it is ingested."""

    job = models.OneToOneField(Job, models.CASCADE, related_name="stored_report")
    body = models.BinaryField()
    tries = models.PositiveIntegerField(default=0)
    due_at = models.DateTimeField(default=timezone.now)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return str(self.job)
