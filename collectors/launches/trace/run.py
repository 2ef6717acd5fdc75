"""Run a build's `run` command under the tracer: once, or several times to learn the noise of its timing."""

import struct
from collections.abc import Mapping
from pathlib import Path

from collectors.builds.log import BuildLog
from collectors.config.model import Build
from collectors.errors import ToolError
from collectors.facts.observed import Trace
from collectors.launches.trace.attribution import attribute
from collectors.launches.trace.gpu import ask_for_gpu
from collectors.launches.trace.library import tracing_environment
from collectors.launches.trace.table import Row, read_table
from collectors.processes import plain_temporary_folder, run_tree
from collectors.report import Gpu, Report


def trace(root: Path, top: Path, report: Report, build: Build, env: Mapping[str, str], log: BuildLog) -> None:
    """Fill in the report's trace, if this node has a GPU for it."""
    vendors = {it.is_amd for it in report.kernels} or {it.is_amd for it in build.devices} or {False, True}
    report.gpu = report.gpu or next(filter(None, (ask_for_gpu(it, env) for it in sorted(vendors))), None)
    if not report.gpu or not build.run:
        return
    with plain_temporary_folder() as folder:
        try:
            env = tracing_environment(folder, env, report.gpu.arch.startswith("gfx"))
        except ToolError as error:
            report.trace = Trace(faults=[str(error)])
            return
        trace_with(root, top, report, report.gpu, build, env, log)


def trace_with(
    root: Path, top: Path, report: Report, gpu: Gpu, build: Build, env: Mapping[str, str], log: BuildLog
) -> None:
    """`env` already puts the tracer into the program."""
    report.trace = Trace()
    with plain_temporary_folder() as folder:
        is_timed = build.timed_runs > 0 and not gpu.arch.startswith("gfx")
        runs: list[list[Row]] = []
        while len(runs) < (build.timed_runs if is_timed else 1) and not report.trace.failure:
            (records := folder / str(len(runs))).mkdir()
            variables = {"BOUNDWATCH_TRACE_FOLDER": str(records)} | (
                {"BOUNDWATCH_TRACE_TIMES": "1"} if is_timed else {}
            )
            report.trace.failure = _run(build, root, {**env, **variables}, log)
            runs.append(read_records(records, report.trace.faults))
        attribute(report, gpu, runs, sorted(folder.glob("*/*.image")), root, top)


def _run(build: Build, root: Path, env: Mapping[str, str], log: BuildLog) -> str | None:
    """How it ended, if not well."""
    log.say(f"$ {build.run}")
    status = run_tree(["/bin/sh", "-c", build.run or ""], root, env, build.timeout_seconds, log.write)
    log.end_line()
    return ending_of(status, build.timeout_seconds)


def ending_of(status: int | None, seconds: int) -> str | None:
    """How a program ended, if not well."""
    if status is None:
        return f"was ended after {seconds:,} s"
    return (
        None
        if not status
        else f"was killed by signal {-status}"
        if status < 0
        else f"exited with status {status}"
    )


def read_records(records: Path, into: list[str]) -> list[Row]:
    """The rows of every process. What kept a launch from being recorded is added to `into`."""
    rows, dropped = [], 0
    faults = [
        it.read_bytes()[:300].decode(errors="replace") for it in records.glob("*.fault") if it.is_file()
    ]
    for path in sorted(records.glob("*.table")):
        try:
            own, lost = read_table(path)
        except (OSError, ValueError, OverflowError, struct.error):
            faults.append("The record of one process was damaged.")
        else:
            rows += own
            dropped += lost
    if dropped:
        faults.append("It made more distinct launches than are kept, so some that succeeded are left out.")
    into[:] = dict.fromkeys(into + faults)
    return rows
