"""Do one claimed job, from the source to the uploaded report."""

import contextlib
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from collectors.builds.chosen_toolkit import COULD_NOT_FETCH
from collectors.builds.log import BuildLog
from collectors.builds.setup import may_read_the_checkout
from collectors.checkouts.snapshot import check_out_snapshot
from collectors.config.model import Build
from collectors.config.parse import parse_config
from collectors.errors import BoundwatchError, ConfigError, GitError
from collectors.launches.simulation import MAX_RUNS_PER_DEVICE
from collectors.probe.session import GPU_LOST
from collectors.report import Report
from collectors.wording import printable
from workers.caches import cache_for, trim_caches
from workers.client import Client, JobLost, SiteUnavailable, WorkerRefused
from workers.environment import download_environment
from workers.faults import NodeFault, fault_behind, is_commits_fault, missed_gpu
from workers.heartbeat import heartbeat
from workers.node import Node
from workers.order import CONFIG, SOURCE, Work, WorkDone
from workers.protocol import Claim, Upload
from workers.runner import NoAnswer, OverLimit, Provisions, Runner
from workers.waiting import Stopped
from workers.workspace import workspace

logger = logging.getLogger(__name__)

_COLLECTING_SECONDS = 3600  # on top of the build's own timeout
_MANY_ARCHITECTURES = 16  # a build that lists no devices is simulated as each that it holds


def run_job_on(client: Client, claim: Claim, node: Node, should_stop: Callable[[], bool]) -> bool:
    """Whether it went without a fault of the node."""
    name = f"{claim.project} {claim.sha[:8]} ({claim.build})"
    fields = {"job": claim.job, "project": claim.project, "sha": claim.sha, "build": claim.build}
    log, fault = BuildLog(), None
    try:
        with heartbeat(client, claim, log) as lost:
            done = _work(client, claim, node, log, lambda: lost.is_set() or should_stop())
            report = _upload(client, claim, Upload(done.report, log.text(), done.result), should_stop)
        outcome = f"measured in {report.seconds:.1f} s" if claim.task == "measure" else f"{claim.task} done"
        logger.info("%s: %s", name, printable(report.error or outcome), extra=fields)
        return True
    except JobLost:
        logger.info("%s: no longer this worker's job", name, extra=fields)
        return True
    except WorkerRefused:
        raise
    except Stopped:
        logger.info("%s: stopped", name, extra=fields)
    except Exception as error:  # whatever else went wrong here, the commit is not to blame
        is_foreseen = isinstance(error, BoundwatchError | OSError)
        fault = f"{str(error).rstrip('.')}." if is_foreseen else f"the worker failed ({error!r})."
        logger.warning("%s: given back: %s", name, fault, extra=fields, exc_info=not is_foreseen)
        node.suspect()
    with contextlib.suppress(JobLost, SiteUnavailable, ConfigError):  # the lease then runs out
        client.release(claim, fault)
    return fault is None


def _upload(client: Client, claim: Claim, upload: Upload, should_stop: Callable[[], bool]) -> Report:
    try:
        client.upload(claim, upload, should_stop)
    except ConfigError as error:  # too large or unsound, as it would be again
        upload = Upload(Report(build=claim.build, error=str(error)), upload.log)
        client.upload(claim, upload, should_stop)
    return upload.report


def _work(
    client: Client, claim: Claim, node: Node, log: BuildLog, should_stop: Callable[[], bool]
) -> WorkDone:
    runner = node.runner
    if not runner.sandbox and not claim.is_trusted:
        raise NodeFault("this worker has no sandbox, and so runs no fork's code")
    if not runner.sandbox and not claim.allow_network:
        log.say("This worker has no sandbox, so it cannot keep the build off the network.")
    try:
        build = _build_of(claim)
        with workspace() as folder:
            _check_out(client, claim, folder, should_stop)
            seconds = runner.limits.seconds  # advice and tuning build many times, each within its timeout
            if claim.task == "measure":
                seconds = min(seconds, _allowed_seconds(build))
            work = Work(claim.task, claim.build, claim.kernel, wanted=claim.wanted)
            provisions = Provisions(cache_for(claim), build.image, {"BOUNDWATCH_NO_DOWNLOADS": "1"})
            try:
                done = _prepare(claim, build, runner, folder, log, should_stop, provisions) or runner.run(
                    work, WorkDone, folder, log, seconds, should_stop, claim.allow_network, provisions
                )
            finally:
                trim_caches(runner.limits.cache_bytes)
    except (GitError, ConfigError) as error:  # faults of the commit, which another try would not cure
        return WorkDone(Report(build=claim.build, error=str(error)))
    except NoAnswer as error:
        done = WorkDone(Report(build=claim.build, error=str(error)))
        fault = None if isinstance(error, OverLimit) else fault_behind(done.report, log.text())
    else:
        is_untraced = (
            claim.task == "measure"
            and not done.report.is_partial
            and missed_gpu(done.report, build, runner.slot)
        )
        fault = GPU_LOST if is_untraced else fault_behind(done.report, log.text())
    if fault:
        raise NodeFault(fault)
    if runner.slot.gpu:
        node.check_up(should_stop)  # what a failing GPU refused or slowed says nothing of the commit
    return done


def _prepare(
    claim: Claim,
    build: Build,
    runner: Runner,
    folder: Path,
    log: BuildLog,
    should_stop: Callable[[], bool],
    provisions: Provisions,
) -> WorkDone | None:
    """Fetch its toolkit and run its `setup`, with the network. Returns only a failure."""
    if not build.cuda and not build.setup:
        return None
    # A fork's `setup` is its base's, but a file that the step names is the fork's own.
    runs_forks_code = (
        not claim.is_trusted
        and build.setup
        and may_read_the_checkout(build.setup, folder / SOURCE, build.folder)
    )
    has_network = claim.allow_network or not runs_forks_code
    if not runs_forks_code:
        provisions = provisions._replace(env=download_environment())
    elif has_network:
        provisions = provisions._replace(env={})
    else:
        log.say('Its "setup" reads files of the fork, so it has no network: only a cached one can serve.')
    work, seconds = (
        Work(claim.task, claim.build, only_prepares=True),
        min(runner.limits.seconds, 4 * build.timeout_seconds),
    )
    done = runner.run(work, WorkDone, folder, log, seconds, should_stop, has_network, provisions)
    if (error := done.report.error) and error.startswith(COULD_NOT_FETCH):
        raise NodeFault(error)
    return done if error else None


def _build_of(claim: Claim) -> Build:
    config = parse_config(claim.config)
    if all(build.name != claim.build for build in config.builds):
        raise ConfigError(f'The config has no build named "{claim.build}".')
    return config.build(claim.build)


def _allowed_seconds(build: Build) -> int:
    commands = 1 + (max(build.timed_runs, 1) if build.run else 0)
    simulations = MAX_RUNS_PER_DEVICE * (len(build.devices) or _MANY_ARCHITECTURES) if build.simulate else 0
    return commands * build.timeout_seconds + simulations * build.simulation_seconds + _COLLECTING_SECONDS


def _check_out(client: Client, claim: Claim, folder: Path, should_stop: Callable[[], bool]) -> None:
    with tempfile.TemporaryFile(dir=folder) as snapshot:
        client.download_source(claim, snapshot, should_stop)
        snapshot.seek(0)
        try:
            check_out_snapshot(snapshot, folder / SOURCE)
        except GitError as error:
            if is_commits_fault(error):
                raise
            raise NodeFault(f"the source could not be checked out ({str(error).rstrip('.')})") from None
    (folder / CONFIG).write_text(claim.config, encoding="utf-8")
