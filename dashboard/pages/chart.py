"""The data of a kernel's charts. The scripts in static/dashboard/ draw them with Plotly."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path

from django.contrib.staticfiles import finders

from collectors.grouping import group_by
from collectors.hardware.words import Words
from collectors.rules.kernel_on_device import KernelOnDevice
from collectors.wording import shorten
from dashboard.history.tags import tags_along
from dashboard.history.timeline import Sample
from dashboard.history.times import times_of
from dashboard.models.projects import Commit

_MAX_TIME_SERIES = 8


@cache
def plotly_style_ids() -> list[str]:
    """Plotly writes a style element for each of these unless it finds one, and our policy forbids that."""
    path = finders.find("plotly/plotly.min.js")
    found = re.findall(rb'getElementById\("([0-9a-f]{32,64})"\)', Path(path).read_bytes()) if path else []
    return ["plotly.js-style-global", *(it.decode() for it in found)]


def register_chart(samples: list[Sample], current: Commit, words: Words) -> dict[str, object]:
    url = current.get_absolute_url()
    devices = dict.fromkeys(device for sample in reversed(samples) for device in sample.points)
    # Devices with the same history would hide each other, so they share a line.
    series = group_by(devices, lambda it: tuple(sample.points.get(it) for sample in samples))
    built = [it for it in samples if not it.is_gap]
    upgrades = {after.commit.pk for before, after in pairwise(built) if _is_new_toolchain(before, after)}
    return {
        "registers": words.registers,
        "threads": words.threads,
        "current": next(n for n, sample in enumerate(samples) if sample.commit.pk == current.pk),
        "commits": [
            {
                "sha": str(sample.commit),
                "subject": shorten(sample.commit.subject, 70),
                "url": url.replace(current.sha, sample.commit.sha),
                "toolchain": sample.toolchain,
                "isNewToolchain": sample.commit.pk in upgrades,
                "isGap": sample.is_gap,
            }
            for sample in samples
        ],
        "devices": [
            {"name": ", ".join(names), "points": [_point(sample.points.get(names[0])) for sample in samples]}
            for names in series.values()
        ],
        "times": _times(samples),
        "tags": [
            {"at": position, "name": ", ".join(name for _, name in own)}
            for position, own in group_by(
                tags_along([sample.commit for sample in samples]), lambda tag: tag[0]
            ).items()
        ],
    }


def _is_new_toolchain(before: Sample, after: Sample) -> bool:
    if before.toolchain_digest and after.toolchain_digest:
        return before.toolchain_digest != after.toolchain_digest
    return before.toolchain != after.toolchain


def _times(samples: list[Sample]) -> Sequence[object]:
    """The newest shapes first."""
    positions = {sample.run_id: position for position, sample in enumerate(samples)}
    found = sorted(times_of({it.run_id: it.key for it in samples}), key=lambda it: -positions[it[0]])
    return [
        {
            "name": name,
            "points": [
                {"at": positions[run_id], "median": it.median_ns, "least": it.least_ns, "most": it.most_ns}
                for run_id, _, it in reversed(own)
            ],
        }
        for name, own in group_by(found, lambda it: f"{it[1]} {it[2].shape}").items()
    ][:_MAX_TIME_SERIES]


def _point(point: KernelOnDevice | None) -> dict[str, object] | None:
    if point is None:
        return None
    result = "launched at its largest block" if point.probed_block else point.result
    return {
        "registers": point.registers,
        "limit": point.register_limit,
        "limitBlock": point.limit_block,
        "spills": point.spill_bytes,
        "shared": point.shared_bytes,
        "stack": point.stack_bytes,
        "occupancy": point.occupancy_percent,
        "largestInput": point.largest_input,
        "result": result,
        "detail": point.driver_error or ("estimated from PTX" if point.is_estimate else ""),
    }
