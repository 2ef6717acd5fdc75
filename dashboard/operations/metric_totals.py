"""Each process adds its own timings to totals in the database, so that any web process can answer for all."""

import json
import threading
from collections.abc import Iterator
from typing import Any

from django.db import connection, transaction
from prometheus_client.core import Metric

from dashboard.base.timings import HISTOGRAMS
from dashboard.models.operations import MetricTotal

_ADD = (
    "INSERT INTO dashboard_metrictotal (sample, value) VALUES (%s, %s) "
    "ON CONFLICT (sample) DO UPDATE SET value = dashboard_metrictotal.value + excluded.value"
)

_lock = threading.Lock()
_added: dict[str, float] = {}


def add_own_timings() -> None:
    with _lock:
        own = {
            json.dumps([sample.name, sample.labels], sort_keys=True): sample.value
            for histogram in HISTOGRAMS
            for family in histogram.collect()
            for sample in family.samples
            if not sample.name.endswith("_created")
        }
        # In one order, so that two processes cannot wait for each other.
        if news := sorted(
            (key, value - _added.get(key, 0)) for key, value in own.items() if value != _added.get(key)
        ):
            with transaction.atomic(), connection.cursor() as cursor:
                cursor.executemany(_ADD, news)
            _added.update(own)


def total_timings() -> Iterator[Metric]:
    samples: list[tuple[Any, ...]] = [
        (*json.loads(key), value) for key, value in MetricTotal.objects.values_list("sample", "value")
    ]
    samples.sort(key=lambda sample: _place(*sample[:2]))
    for family in (family for histogram in HISTOGRAMS for family in histogram.describe()):
        for name, labels, value in samples:
            if name.rpartition("_")[0] == family.name:
                family.add_sample(name, labels, value)
        yield family


def _place(name: str, labels: dict[str, str]) -> tuple[object, ...]:
    """Prometheus wants each series together, and its buckets in order."""
    return sorted(pair for pair in labels.items() if pair[0] != "le"), name, float(labels.get("le", 0))
