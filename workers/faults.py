"""Tell a fault of the node, which another try may cure, from a fault of the commit."""

import re
import signal

from collectors.config.model import Build
from collectors.errors import BoundwatchError, GitError
from collectors.facts.observed import Trace
from collectors.probe.session import GPU_LOST
from collectors.report import Report
from workers.environment import GPU_VARIABLES
from workers.gpus import Slot

_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_FULL_DISK = re.compile(r"No space left on device|Disk quota exceeded")
_KILLED = re.compile(r"(?:was killed by signal (?:9|15)|with (?:exit )?status (?:137|143))\b")
# As gcc, nvcc, clang, ld, make and the shell say it.
_KILLED_COMPILER = re.compile(
    r"(?:Killed|Terminated) signal terminated program|died due to signal (?:9|15)\b"
    r"|unable to execute command: (?:Killed|Terminated)|terminated with signal (?:9|15)\b"
    r"|\] (?:Killed|Terminated|Error 137|Error 143)$|^Killed$",
    re.MULTILINE,
)
_UNFIT_TREE = re.compile(r"leaves the checkout|invalid path|File name too long")


class NodeFault(BoundwatchError):
    """The job goes back to the dashboard, which tries it again."""


def is_commits_fault(error: GitError) -> bool:
    """Of checking out a snapshot. The dashboard has read this commit, so little else can be wrong with it."""
    return bool(_UNFIT_TREE.search(str(error)))


def was_killed(status: int) -> bool:
    """A sandbox passes a signal on as a shell does."""
    return -status in _FROM_OUTSIDE or status - 128 in _FROM_OUTSIDE


def fault_behind(report: Report, log: str) -> str | None:
    """What the node did to make this report wrong, if anything."""
    trace = report.trace or Trace()
    flaws = [report.error, trace.failure, *trace.faults, *report.gaps, *report.problems]
    # Advice and tuning list no kernels, and may have dropped a candidate whose build failed.
    if (any(flaws) or not report.kernels) and _FULL_DISK.search(f"{flaws} {log}"):
        return "the disk filled up during the build"
    if _KILLED.search(f"{report.error} {trace.failure}") or (report.error and _KILLED_COMPILER.search(log)):
        return "the build was killed from outside, perhaps for lack of memory"
    if any(GPU_LOST in (outcome.error or "") for outcome in report.outcomes):
        return GPU_LOST
    return None


def missed_gpu(report: Report, build: Build, slot: Slot) -> bool:
    """Whether a program went untraced though this worker has a GPU for it, which was then away for a while."""
    vendors = {it.is_amd for it in report.kernels} or {it.is_amd for it in build.devices} or {slot.is_amd}
    hides_gpus = any(name in (*GPU_VARIABLES, "LD_LIBRARY_PATH") for name, _ in build.env)
    was_built = bool(report.kernels) or not (build.command or build.sources or build.cuda or build.setup)
    is_due = slot.gpu and build.run and was_built and slot.is_amd in vendors and not hides_gpus
    return bool(is_due) and report.trace is None
