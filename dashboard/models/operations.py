"""What the site's processes tell each other."""

from datetime import timedelta

from django.db import models
from django.utils import timezone


class Mark(models.Model):
    """When something last happened, such as a chore, or a web process's sign of life."""

    name = models.CharField(max_length=32, primary_key=True)
    at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name

    @classmethod
    def set(cls, name: str) -> None:
        mark = cls(name, timezone.now())
        Mark.objects.bulk_create([mark], update_conflicts=True, update_fields=["at"], unique_fields=["name"])

    @classmethod
    def is_within(cls, name: str, seconds: float) -> bool:
        return Mark.objects.filter(name=name, at__gt=timezone.now() - timedelta(seconds=seconds)).exists()


class MetricTotal(models.Model):
    """One sample of a histogram, summed over all processes."""

    sample = models.CharField(max_length=500, primary_key=True)  # its name and labels, as JSON
    value = models.FloatField()

    def __str__(self) -> str:
        return self.sample
