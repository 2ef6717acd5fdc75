"""Stored figures, arranged as the tables show them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from django.core.paginator import Page, Paginator
from django.db.models import QuerySet

from collectors.grouping import group_by
from collectors.hardware.words import Words, words_for
from collectors.rules.figure_changes import FigureChange, figure_changes
from dashboard.history.changes import KernelChange
from dashboard.history.search import KernelRow
from dashboard.models.history import Change
from dashboard.pages.guards import Visit

PER_PAGE = 50


class DeviceChange(NamedTuple):
    devices: str
    differences: list[FigureChange]
    note: str = ""


class ChangeRow(NamedTuple):
    change: Change | KernelChange
    by_device: list[DeviceChange]
    direction: str = ""

    @property
    def key(self) -> str:
        return self.change.key or self.change.base_key


def page_of(visit: Visit, items: Sequence[Any] | QuerySet[Any]) -> "Page[Any]":
    return Paginator(items, PER_PAGE).get_page(visit.get("page"))


def uncounted_page_of(visit: Visit, items: QuerySet[Any]) -> "Page[Any]":
    """For a search that is slow to finish: it stops at the first item of the next page."""
    number = visit.get("page")
    pages = max(int(number), 1) if number.isdecimal() and len(number) < 10 else 1
    return page_of(visit, list(items[: pages * PER_PAGE + 1]))


def by_vendor(rows: Iterable[KernelRow]) -> list[tuple[Words, list[KernelRow]]]:
    """One table for each vendor, since their words differ."""
    return list(group_by(rows, lambda row: words_for(row.point.arch)).items())


def change_row(change: Change | KernelChange, direction: str = "") -> ChangeRow:
    """Devices on which the same happened share a line."""
    before, after = change.points_before, change.points_after
    lines: dict[tuple[tuple[FigureChange, ...], str], list[str]] = {}
    for device in dict.fromkeys([*after, *before]):
        if device in before and device in after:
            line = (tuple(figure_changes(before[device], after[device])), "")
        else:
            point = after.get(device) or before[device]
            figures = f"{point.registers} {words_for(point.arch).registers}"
            line = (
                (),
                f"{figures}{', refused' * point.is_refused}"
                if device in after
                else f"gone; it had {figures}",
            )
        if line != ((), ""):
            lines.setdefault(line, []).append(device)
    by_device = [DeviceChange(", ".join(it), list(found), note) for (found, note), it in lines.items()]
    return ChangeRow(change, by_device, direction)
