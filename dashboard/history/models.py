import hashlib

import msgspec
import zstandard
from django.db import models

from collectors.rules.judge import Verdict
from dashboard.history.delta import apply_difference, difference
from dashboard.history.points import Point
from dashboard.projects.models import Commit

_LEAST_BYTES_FOR_A_DIFFERENCE = 16_384


class Blob(models.Model):
    """Compressed content, stored once however many runs share it."""

    digest = models.CharField(max_length=64, primary_key=True)
    data = models.BinaryField()
    # `data` is then only the difference from this one, which is itself always whole.
    whole = models.ForeignKey("self", models.PROTECT, null=True, related_name="+", db_index=False)

    def __str__(self) -> str:
        return self.digest[:12]

    @classmethod
    def store(cls, content: bytes, like: str | None = None) -> str:
        """`like` is a blob from which it may differ little."""
        digest = hashlib.sha256(content).hexdigest()
        if not cls.objects.filter(pk=digest).exists():
            blob = cls._difference(digest, content, like) or Blob(digest, zstandard.compress(content, 7))
            Blob.objects.bulk_create([blob], ignore_conflicts=True)
        return digest

    @classmethod
    def load(cls, digest: str) -> bytes:
        blob = cls.objects.select_related("whole").get(pk=digest)
        if blob.whole:
            return apply_difference(zstandard.decompress(blob.whole.data), bytes(blob.data))
        return zstandard.decompress(blob.data)

    @classmethod
    def _difference(cls, digest: str, content: bytes, like: str | None) -> "Blob | None":
        if not like or len(content) < _LEAST_BYTES_FOR_A_DIFFERENCE:
            return None
        other = cls.objects.select_related("whole").get(pk=like)
        whole = other.whole or other
        data = difference(zstandard.decompress(whole.data), content)
        # Differences grow with each commit, so in time a new start is cheaper.
        return Blob(digest, data, whole.pk) if len(data) < len(whole.data) / 5 else None


class Run(models.Model):
    """A job's report, which never changes, and our judgement of it, which follows its base."""

    job = models.OneToOneField("dashboard.Job", models.CASCADE, related_name="run")
    commit = models.ForeignKey(Commit, models.CASCADE, related_name="runs")
    build = models.CharField(max_length=64)
    is_current = models.BooleanField(default=True)  # until the commit is measured again
    is_complete = models.BooleanField()  # see Report.is_complete
    names = models.ForeignKey(Blob, models.PROTECT, related_name="+", db_index=False)
    figures = models.ForeignKey(Blob, models.PROTECT, related_name="+", db_index=False)
    log = models.ForeignKey(Blob, models.PROTECT, related_name="+", db_index=False)
    toolchain = models.TextField()
    toolchain_digest = models.CharField(max_length=16, blank=True)  # covers the executables' hashes
    reused_from = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+", db_index=False)
    table = models.ForeignKey(
        Blob, models.PROTECT, null=True, related_name="+", db_index=False
    )  # see tables.py
    counts = models.JSONField(default=dict)  # see tables.py
    gpu = models.TextField(blank=True)
    seconds = models.FloatField()
    missed_trace = models.BooleanField(default=False)  # its build has a `run`, and its node had no GPU
    packed_times = models.BinaryField(default=b"")  # see times.py
    created_at = models.DateTimeField(auto_now_add=True)

    base = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    status = models.CharField(max_length=8)
    packed_verdict = models.BinaryField(default=b"")
    failures = models.JSONField(default=list)  # see alerts/episodes.py
    summary = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.commit} ({self.build})"

    @property
    def verdict(self) -> Verdict:
        return msgspec.json.decode(zstandard.decompress(self.packed_verdict), type=Verdict)

    @verdict.setter
    def verdict(self, verdict: Verdict) -> None:
        self.packed_verdict = zstandard.compress(msgspec.json.encode(verdict))


class Change(models.Model):
    """A kernel that differs between a run and its base. One that does not has no row."""

    class Kind(models.TextChoices):
        CHANGED = "changed"
        RENAMED = "renamed"
        ADDED = "added"
        REMOVED = "removed"
        OUTCOME = "outcome"  # only whether a GPU was there to launch it

    run = models.ForeignKey(Run, models.CASCADE, related_name="changes")
    kind = models.CharField(max_length=16, choices=Kind)
    key = models.TextField(blank=True)
    base_key = models.TextField(blank=True)
    # Keys can be thousands of characters, which no index takes.
    digest = models.CharField(max_length=16, blank=True)
    base_digest = models.CharField(max_length=16, blank=True)
    before = models.JSONField()  # a Point for each device
    after = models.JSONField()
    weight = models.IntegerField()  # higher is worse

    class Meta:
        indexes = [models.Index(fields=["digest"]), models.Index(fields=["base_digest"])]

    def __str__(self) -> str:
        return f"{self.kind} {self.key or self.base_key}"

    @property
    def points_before(self) -> dict[str, Point]:
        return msgspec.convert(self.before, dict[str, Point])

    @property
    def points_after(self) -> dict[str, Point]:
        return msgspec.convert(self.after, dict[str, Point])


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]
