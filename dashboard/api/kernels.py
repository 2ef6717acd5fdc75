from typing import Annotated

from django.http import HttpRequest
from ninja import Field, Query, Schema

from collectors.facts.launch import shape_text
from dashboard.accounts.roles import Role
from dashboard.api.core import Items, Paging, api, project_of
from dashboard.api.later import LaterOut, later_out
from dashboard.history.browsing import find_branch
from dashboard.history.compare import Choice, choose_runs, compare
from dashboard.history.one_kernel import one_kernel
from dashboard.history.search import KernelQuery, find_rows
from dashboard.history.tables import table_of
from dashboard.history.timeline import DEFAULT_REACH, MAX_SAMPLES_EACH_WAY, timeline
from dashboard.history.times import times_of
from dashboard.jobs import followups
from dashboard.records.kernels import (
    ChangeRecord,
    KernelRecord,
    SampleRecord,
    change_records,
    kernel_record,
    sample_records,
)
from dashboard.records.lookup import find_kernel, runs_at
from dashboard.records.occupancy import next_cliff


class Search(Schema):
    at: str = Field("", description="A commit. Default: the newest.")
    branch: str = Field("", description="Take the newest commit of this one. Default: the main branch.")
    build: str = ""
    q: str = Field("", description="Words of the name.")
    device: str = ""
    show: str = Field("", description="refused, near, spilling or unknown.")
    template: str = ""
    sort: str = Field("", description="name or a figure, with - before it for the largest first.")


class Sides(Schema):
    base: str = Field("", description="A commit, tag or branch. Default: the head's own base.")
    head: str = Field("", description="Default: the newest commit.")
    base_build: str = ""
    head_build: str = ""
    base_toolchain: str = Field("", description="A run's toolchain_id.")
    head_toolchain: str = ""


class LaunchOut(Schema):
    device: str
    known_from: str
    block: str | None
    grid: str | None
    dynamic_shared: int | None
    places: list[str]
    doubt: str | None


class CliffOut(Schema):
    device: str
    block: int
    now: float
    registers: int | None
    then: float


class TimeOut(Schema):
    sha: str
    gpu: str
    shape: str
    median_ns: int


class KernelOut(Schema):
    kernel: str
    symbol: str
    source: str | None
    line: int | None
    launches: list[LaunchOut]
    cliffs: list[CliffOut]
    history: list[SampleRecord]
    times: list[TimeOut]
    tuning: LaterOut


@api.get("/projects/{slug}/kernels", response=Items[KernelRecord])
def list_kernels(request: HttpRequest, slug: str, search: Query[Search], paging: Query[Paging]) -> object:
    """Each kernel on each device, the most urgent first."""
    run = runs_at(project_of(request, slug), search.at, search.build, search.branch)[0]
    return paging.of(
        find_rows(run, KernelQuery(**search.model_dump(exclude={"at", "build", "branch"}))), kernel_record
    )


@api.get("/projects/{slug}/kernels/{kernel_id}", response=KernelOut)
def get_kernel(
    request: HttpRequest,
    slug: str,
    kernel_id: str,
    at: str = "",
    build: str = "",
    commits: Annotated[int, Field(ge=1, le=MAX_SAMPLES_EACH_WAY)] = DEFAULT_REACH,
    branch: str = "",
) -> object:
    """Its launches, and its history, oldest first. The id of a name that it once had finds it too."""
    project = project_of(request, slug)
    run, key = find_kernel(project, kernel_id, at, build, branch)
    (copy, standings), samples = (
        one_kernel(run, key),
        timeline(run, key, table_of(run)[key], commits, find_branch(project, branch)),
    )
    shas = {it.run_id: it.commit.sha for it in samples}
    return {
        "kernel": key,
        "symbol": copy.symbol,
        "source": copy.source,
        "line": copy.line,
        "launches": [
            {
                "device": standing.device.name,
                "known_from": it.source,
                "block": it.launch.block and shape_text(it.launch.block),
                "grid": it.launch.grid and shape_text(it.launch.grid),
                "dynamic_shared": it.launch.dynamic_shared,
                "places": [str(place) for place in it.places],
                "doubt": it.doubt,
            }
            for standing in standings
            for it in standing.known
        ],
        "cliffs": [
            {"device": it.device.name, **next_cliff(it)._asdict()}
            for it in standings
            if not it.kernel.is_stub
        ],
        "history": sample_records(samples),
        "times": [
            {"sha": shas[run_id], "gpu": gpu, "shape": it.shape, "median_ns": it.median_ns}
            for run_id, gpu, it in times_of({it.run_id: it.key for it in samples})
        ],
        "tuning": later_out(followups.latest_tuning(run, key)),
    }


@api.post("/projects/{slug}/kernels/{kernel_id}/tuning", response=LaterOut)
def ask_for_tuning(request: HttpRequest, slug: str, kernel_id: str, at: str = "", build: str = "") -> object:
    """For maintainers."""
    return later_out(
        followups.ask_for_tuning(
            *find_kernel(project_of(request, slug, Role.MAINTAINER), kernel_id, at, build)
        )
    )


@api.get("/projects/{slug}/compare", response=Items[ChangeRecord])
def list_changes(request: HttpRequest, slug: str, sides: Query[Sides], paging: Query[Paging]) -> object:
    """Each figure that differs between two runs, worst first."""
    base, head = (
        Choice(sides.base, sides.base_build, sides.base_toolchain),
        Choice(sides.head, sides.head_build, sides.head_toolchain),
    )
    return paging.of(list(change_records(compare(*choose_runs(project_of(request, slug), base, head)))))
