"""A kernel's registers by source line at a commit, beside those at its base."""

import msgspec
import zstandard
from django.db import models
from django.urls import reverse

from collectors.explain.causes import Cause
from collectors.explain.model import Explanation
from collectors.explain.rows import Section
from dashboard.models.history import Run
from dashboard.models.jobs import Job


class Listing(msgspec.Struct):
    """All that the page shows. The lines and the source of both sides are in `sections` alone."""

    head: Explanation
    base: Explanation | None
    causes: list[Cause]
    sections: list[Section]
    notes: list[str]


class KernelExplanation(models.Model):
    """It has a sentence or an error once both of its jobs have ended."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="explanations")
    job = models.ForeignKey(Job, models.CASCADE, related_name="explanations")
    base_job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="base_explanations")
    key = models.TextField()
    base_key = models.TextField(blank=True)  # empty if there is no base, or it lacks the kernel
    arch = models.TextField()
    sentence = models.TextField(blank=True)
    error = models.TextField(blank=True)
    packed_listing = models.BinaryField(default=b"")

    def __str__(self) -> str:
        return self.key

    def get_absolute_url(self) -> str:
        return reverse("explanation", args=[self.run.commit.project.slug, self.pk])

    @property
    def is_pending(self) -> bool:
        return not (self.sentence or self.error) and any(
            job and job.state in Job.UNFINISHED for job in (self.job, self.base_job)
        )

    @property
    def listing(self) -> Listing | None:
        packed = bytes(self.packed_listing)
        return msgspec.msgpack.decode(zstandard.decompress(packed), type=Listing) if packed else None

    @listing.setter
    def listing(self, listing: Listing) -> None:
        self.packed_listing = zstandard.compress(msgspec.msgpack.encode(listing))
