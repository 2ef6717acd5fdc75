import hashlib
from collections.abc import Iterable
from typing import Any, cast

import msgspec
import zstandard
from django.db import models
from django.db.models import F, OuterRef, Q, Subquery, Value
from django.db.models.functions import Coalesce

from collectors.rules.judge import Verdict
from collectors.rules.kernel_on_device import KernelOnDevice
from dashboard.models.delta import apply_difference, difference
from dashboard.models.fields import PackedField
from dashboard.models.projects import Commit, Project

# Only these changes are in the index of old keys. Any other is found by its new key, which is the same.
LOSES_ITS_KEY = ~Q(base_digest=F("digest"))

_LEAST_BYTES_FOR_A_DIFFERENCE = 16_384
_LARGEST_SHARES = (
    1 / 2,
    1 / 16,
)  # of a blob that stands alone, for a difference from it and for one from that


class Blob(models.Model):
    """Compressed content, stored once however many runs share it."""

    digest = models.CharField(max_length=64, primary_key=True)
    data = models.BinaryField()
    # `data` is then only the difference from this one, which may be such a difference too, and no deeper.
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
        return cls._line(digest)[-1][1]

    @classmethod
    def _line(cls, digest: str, most: int = 3) -> list[tuple["Blob", bytes]]:
        """The blobs that lead to this one, each with its content, from the one that stands alone."""
        blobs = [Blob.objects.select_related("whole__whole").get(pk=digest)]
        while blobs[0].whole:
            blobs.insert(0, blobs[0].whole)
        line = [(blobs[0], zstandard.decompress(blobs[0].data))]
        for blob in blobs[1:most]:
            line.append((blob, apply_difference(line[-1][1], bytes(blob.data))))
        return line

    @classmethod
    def _difference(cls, digest: str, content: bytes, like: str | None) -> "Blob | None":
        if not like or len(content) < _LEAST_BYTES_FOR_A_DIFFERENCE:
            return None
        line = cls._line(like, most=2)
        alone_bytes = len(line[0][0].data)
        # Differences grow with each commit, so in time a new start is cheaper: a near one first, then a far one.
        for (start, other), share in reversed(list(zip(line, _LARGEST_SHARES, strict=False))):
            if len(data := difference(other, content)) < alone_bytes * share:
                return Blob(digest, data, start.pk)
        return None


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
    def kernels_judged(self) -> int | None:
        """None if a release that did not count has judged it."""
        return cast(int | None, self.counts.get("judged"))

    @property
    def kernels_to_judge(self) -> int | None:
        return cast(int | None, self.counts.get("to_judge"))

    @property
    def verdict(self) -> Verdict:
        return msgspec.json.decode(zstandard.decompress(self.packed_verdict), type=Verdict)

    @verdict.setter
    def verdict(self, verdict: Verdict) -> None:
        self.packed_verdict = zstandard.compress(msgspec.json.encode(verdict))


class ChangedKey(models.Model):
    """A key can be thousands of characters, so it is kept once, and change rows hold its digest."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="changed_keys")
    digest = models.CharField(max_length=16)
    key = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["digest", "project"], name="one_row_per_key")]

    def __str__(self) -> str:
        return self.key


class _WithKeys(models.Manager["Change"]):
    def bulk_create(self, objs: Iterable["Change"], *args: Any, **options: Any) -> list["Change"]:
        _keep_keys(changes := list(objs))
        return super().bulk_create(changes, *args, **options)

    def get_queryset(self) -> models.QuerySet["Change"]:
        def key(digest: str) -> Coalesce:
            found = ChangedKey.objects.filter(digest=OuterRef(digest)).values("key")[:1]
            return Coalesce(Subquery(found), Value(""), output_field=models.TextField())

        keys = {"key": key("digest"), "base_key": key("base_digest")}
        return super().get_queryset().annotate(**keys)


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
    digest = models.CharField(max_length=16, blank=True)  # of a ChangedKey; empty if it was removed
    base_digest = models.CharField(max_length=16, blank=True)
    before = PackedField()  # a KernelOnDevice for each device
    after = PackedField()
    weight = models.IntegerField()  # higher is worse

    objects = _WithKeys()
    _key = _base_key = ""  # each query fills these in

    class Meta:
        indexes = [
            models.Index(fields=["digest"]),
            models.Index(fields=["base_digest"], condition=LOSES_ITS_KEY, name="change_by_lost_key"),
        ]

    def __str__(self) -> str:
        return f"{self.kind} {self.key or self.base_key}"

    def save(self, *args: Any, **options: Any) -> None:
        _keep_keys([self])
        super().save(*args, **options)

    # Properties, since a model's constructor takes only those and fields.
    @property
    def key(self) -> str:
        return self._key

    @key.setter
    def key(self, key: str) -> None:
        self._key = key

    @property
    def base_key(self) -> str:
        return self._base_key

    @base_key.setter
    def base_key(self, key: str) -> None:
        self._base_key = key

    @property
    def points_before(self) -> dict[str, KernelOnDevice]:
        return msgspec.convert(self.before, dict[str, KernelOnDevice])

    @property
    def points_after(self) -> dict[str, KernelOnDevice]:
        return msgspec.convert(self.after, dict[str, KernelOnDevice])


def _keep_keys(changes: list[Change]) -> None:
    """A row finds its keys by their digests, so those follow the keys."""
    kept: set[tuple[int, str, str]] = set()
    for change in changes:
        for field, key in (("digest", change.key), ("base_digest", change.base_key)):
            if key:
                setattr(change, field, digest := key_digest(key))
                kept.add((change.run.commit.project_id, digest, key))
    rows = (ChangedKey(project_id=project, digest=digest, key=key) for project, digest, key in sorted(kept))
    ChangedKey.objects.bulk_create(rows, batch_size=500, ignore_conflicts=True)


def key_digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:16]
