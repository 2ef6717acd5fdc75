"""A kernel's source with its live registers by line, base beside head."""

from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from collectors.explain.causes import Cause
from collectors.explain.model import Line
from collectors.explain.rows import Row, Side
from collectors.hardware.words import words_for
from dashboard.accounts.roles import Role
from dashboard.jobs.explanations import ask_for_explanation
from dashboard.models.explanations import KernelExplanation, Listing
from dashboard.pages.commit import live_jobs
from dashboard.pages.export import export, wants_export
from dashboard.pages.guards import ACT, ProjectVisit, project_page
from dashboard.records.lookup import find_kernel

_MARKS = {
    "changed": ("~", "changed"),
    "added": ("+", "added"),
    "removed": ("−", "removed"),
    "entered": (">", "new to this kernel"),
    "left": ("<", "no longer part of this kernel"),
}


class LineRecord(TypedDict):
    source: str
    line: int
    change: str
    live_registers: int
    base_live_registers: int | None
    written_for_peak: int
    spill_bytes: int
    spills_in_loop: bool


class Bar(NamedTuple):
    registers: int
    percent: int  # of the higher peak


class ShownLine(NamedTuple):
    row: Row
    anchor: str
    base: Bar | None
    head: Bar | None
    mark: tuple[str, str] | None  # a sign, and what it means
    is_peak: bool
    is_cause: bool


@project_page()
def explanation(visit: ProjectVisit, explanation_id: str) -> HttpResponse:
    found = get_object_or_404(KernelExplanation, run__commit__project=visit.project, pk=explanation_id)
    listing = found.listing
    if wants_export(visit):
        return export(visit, f"{visit.project}-lines-{found.pk}", LineRecord, _records(listing))
    jobs = [job for job in (found.job, found.base_job) if job and found.is_pending]
    sections = list(_sections(listing)) if listing else []
    lines = [line for _, own in sections for line in own]
    return visit.render(
        "explanation",
        tab="kernels",
        explanation=found,
        commit=found.run.commit,
        base_commit=found.base_job.commit if found.base_job and listing and listing.base else None,
        listing=listing,
        words=words_for(found.arch),
        sections=sections,
        peak=next((line for line in lines if line.is_peak), None),
        causes=[
            line
            for cause in (listing.causes if listing else ())
            if (line := next((line for line in lines if _is_within(line.row, cause)), None))
        ],
        has_spills=any(line.row.head and _spills(line.row.head.figures) for line in lines),
        jobs=[live for job in jobs for live in live_jobs(job.commit) if live[0]["id"] == job.pk],
    )


@project_page(Role.MAINTAINER, ACT)
def explain(visit: ProjectVisit, digest: str) -> HttpResponse:
    run, key = find_kernel(visit.project, digest, visit.posted("at"), visit.posted("build"))
    earlier = set(run.explanations.values_list("pk", flat=True))
    found = ask_for_explanation(run, key, visit.posted("device"))
    if found.pk in earlier:
        return visit.unchanged("That was asked for already.", found.get_absolute_url())
    return visit.done("A worker will build it, and read its registers by line.", found.get_absolute_url())


def _sections(listing: Listing) -> Iterator[tuple[tuple[str, ...], list[ShownLine]]]:
    most = max(listing.head.peak_registers, listing.base.peak_registers if listing.base else 0, 1)

    def bar(side: Side | None) -> Bar | None:
        if not side or not side.figures:
            return None
        return Bar(side.figures.live_registers, min(max(100 * side.figures.live_registers // most, 0), 100))

    for number, section in enumerate(listing.sections, 1):
        lines = [
            ShownLine(
                row,
                f"line-{number}-{position}",
                bar(row.base),
                bar(row.head),
                _MARKS.get(row.change),
                is_peak=bool(row.head and row.head.place in listing.head.peak[:1]),
                is_cause=any(_is_within(row, cause) for cause in listing.causes),
            )
            for position, row in enumerate(section.rows, 1)
        ]
        if any(line.base or line.head or line.mark for line in lines):
            yield section.names, lines


def _is_within(row: Row, cause: Cause) -> bool:
    side = row.base if cause.kind == "removed" else row.head
    return bool(
        side and side.place.source == cause.source and cause.line <= side.place.line <= cause.last_line
    )


def _spills(line: Line | None) -> bool:
    return bool(line and (line.spill_bytes or line.called_spill_bytes))


def _records(listing: Listing | None) -> Iterator[LineRecord]:
    for row in (row for section in listing.sections for row in section.rows) if listing else ():
        if row.head and (line := row.head.figures):
            before = row.base.figures if row.base else None
            yield LineRecord(
                source=line.source,
                line=line.line,
                change=row.change,
                live_registers=line.live_registers,
                base_live_registers=before.live_registers if before else None,
                written_for_peak=line.written_for_peak,
                spill_bytes=line.spill_bytes,
                spills_in_loop=line.spills_in_loop,
            )
