"""A kernel's known launches, as its page lists them."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple

from collectors.facts.launch import shape_text
from collectors.facts.launch_site import InputLimit, Place
from collectors.grouping import group_by
from collectors.rules.known_launches import KnownLaunch
from collectors.rules.slower import duration
from collectors.rules.standing import Standing


class LaunchRow(NamedTuple):
    known: KnownLaunch
    callers: list[Place]
    block: str
    grid: str
    extras: list[str]
    time: str


class LimitRow(NamedTuple):
    limit: InputLimit
    places: tuple[Place, ...]
    devices: str


def limit_rows(standings: Iterable[Standing]) -> list[LimitRow]:
    """The lowest first. Devices with the same limit share a row."""
    every = ((entry, standing.device.name) for standing in standings for entry in standing.input_limits)
    rows = [
        LimitRow(*entry, ", ".join(sorted(name for _, name in own)))
        for entry, own in group_by(every, lambda it: it[0]).items()
    ]
    return sorted(rows, key=lambda row: row.limit.largest)


def launch_rows(standings: Iterable[Standing]) -> list[LaunchRow]:
    """Refusals first. Callers that make the same launch at one site share a row."""
    standings = list(standings)
    every = ((known, standing.device.name) for standing in standings for known in standing.known)
    alike = group_by(every, lambda it: it[0]._replace(places=it[0].places[:1], limits=(), inputs=()))
    rows = [_row(known, own, len(standings)) for known, own in alike.items()]
    return sorted(rows, key=lambda row: not (row.known.observed and row.known.observed.error))


def _row(known: KnownLaunch, ways: list[tuple[KnownLaunch, str]], device_count: int) -> LaunchRow:
    devices = sorted({device for _, device in ways})
    launch, seen = known.launch, known.observed
    extras = (
        f"clusters of {shape_text(launch.cluster)}" if launch.cluster else "",
        "cooperative" if launch.cooperative else "",
        "opts in" if launch.opt_in else "",
        "the largest of many" if known.is_largest or (seen and seen.stands_for_more) else "",
        f"on {', '.join(devices)}" if known.source == "host code" and len(devices) < device_count else "",
    )
    block, grid = (shape_text(it) if it else "" for it in (launch.block, launch.grid))
    time = duration(statistics.median(seen.nanoseconds)) if seen and seen.nanoseconds else ""
    callers = sorted({place for it, _ in ways for place in it.places[1:2]})
    return LaunchRow(known, callers, block, grid, list(filter(None, extras)), time)
