"""Make a job's report a run."""

import hashlib

import msgspec

from collectors.report import Report, Toolchain
from dashboard.history.bases import find_base
from dashboard.history.judging import judge_run, latest_run, rejudge_after
from dashboard.history.storage import load_config, store_report
from dashboard.history.times import pack_times
from dashboard.models.history import Blob, Run
from dashboard.models.jobs import Job


def record(job: Job, report: Report, log: str) -> Run:
    report.build = job.build
    run = Run(
        job=job,
        commit=job.commit,
        build=job.build,
        is_complete=report.is_complete,
        log_id=Blob.store(log.encode(errors="replace")),
        toolchain=str(report.toolchain),
        toolchain_digest=toolchain_digest(report.toolchain),
        gpu=report.gpu.name if report.gpu else "",
        seconds=report.seconds,
        missed_trace=not report.trace and bool(load_config(job.config_id).build(job.build).run),
        packed_times=pack_times(report),
    )
    run.names_id, run.figures_id = store_report(
        report, like=find_base(job.commit, job.build) or latest_run(run)
    )
    return _add(run, report)


def record_reuse(job: Job, original: Run) -> Run:
    """Its times are left out: nothing was timed at this commit."""
    shared = (
        "is_complete",
        "names_id",
        "figures_id",
        "log_id",
        "toolchain",
        "toolchain_digest",
        "gpu",
        "missed_trace",
    )
    run = Run(
        job=job, commit=job.commit, build=job.build, seconds=0, **{it: getattr(original, it) for it in shared}
    )
    run.reused_from_id = original.reused_from_id or original.pk
    job.state, job.worker_tools = Job.State.DONE, original.job.worker_tools
    job.save(update_fields=["state", "worker_tools"])
    return _add(run, None)


def toolchain_digest(toolchain: Toolchain) -> str:
    return hashlib.sha256(msgspec.json.encode(toolchain)).hexdigest()[:16]


def _add(run: Run, report: Report | None) -> Run:
    run.is_current = run.job.task != Job.Task.CONTROL
    if run.is_current:
        run.commit.runs.filter(build=run.build).update(is_current=False)
    run.save()
    judge_run(run, report)
    if run.is_current:
        rejudge_after(run.commit, run.build)
    return run
