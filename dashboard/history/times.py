"""Kernel times. They differ in every run, so each run keeps its own, and no change row holds them."""

import statistics
from collections.abc import Iterable

import msgspec
import zstandard

from collectors.report import Report
from collectors.rules.slower import timings
from dashboard.models.history import Run, key_digest

_MAX_SHAPES_PER_KERNEL = 8


class Time(msgspec.Struct, array_like=True):
    """Stored as an array, so a new field goes last and has a default."""

    shape: str
    median_ns: int
    least_ns: int
    most_ns: int


def pack_times(report: Report) -> bytes:
    """Of each kernel, the shapes in which it spends the most time."""
    document = {
        key_digest(key): [
            Time(
                it.launch.brief,
                round(statistics.median(it.nanoseconds)),
                min(it.nanoseconds),
                max(it.nanoseconds),
            )
            for it in sorted(own, key=lambda it: -it.count * it.nanoseconds[0])[:_MAX_SHAPES_PER_KERNEL]
        ]
        for key, own in timings(report).items()
    }
    return zstandard.compress(msgspec.msgpack.encode(document)) if document else b""


def times_of(keys_by_run: dict[int, str]) -> Iterable[tuple[int, str, Time]]:
    """One kernel's times, each with its run and that run's GPU."""
    rows = Run.objects.filter(pk__in=keys_by_run).exclude(gpu="").values_list("pk", "gpu", "packed_times")
    for run_id, gpu, packed in rows.iterator():
        document = (
            msgspec.msgpack.decode(zstandard.decompress(packed), type=dict[str, msgspec.Raw])
            if packed
            else {}
        )
        if own := document.get(key_digest(keys_by_run[run_id])):
            yield from ((run_id, gpu, time) for time in msgspec.msgpack.decode(own, type=list[Time]))
