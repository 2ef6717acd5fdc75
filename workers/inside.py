"""What runs inside the sandbox: the order that the worker left in the current folder."""

import atexit
import contextlib
import fcntl
import os
import resource
import signal
import sys
import tempfile
from pathlib import Path

import msgspec

from collectors.processes import end_with_parent, exit_on_termination
from workers.order import ANSWER, CONFIG, ORDER, SOURCE, STARTED, Checkup, Order, Work

__all__ = ["CONFIG", "REPORT", "SOURCE", "main"]

REPORT = ANSWER


def main(build_name: str | None = None) -> None:
    """Given a build, it needs no order: it measures that, and leaves the bare report."""
    exit_on_termination()
    end_with_parent()
    if build_name is not None:
        from workers.tasks import do_work

        _answer(do_work(Work("measure", build_name)).report)
    else:
        _follow_order()


def _follow_order() -> None:
    _end_with_worker()
    order = msgspec.json.decode(Path(ORDER).read_bytes(), type=Order)
    os.environ.update(order.env)
    tempfile.tempdir = None
    _restrain(order)
    # Each is imported only when needed, as a checkup follows every job on a GPU.
    if isinstance(order.what, Checkup):
        from workers.checkup import check_up

        Path(STARTED).touch()
        _answer(check_up(order.what))
    else:
        from workers.tasks import do_work

        Path(STARTED).touch()
        _answer(do_work(order.what))


def _answer(answer: msgspec.Struct) -> None:
    # Renamed into place, since the build may have left a link there.
    with tempfile.NamedTemporaryFile(dir=".", delete=False) as draft:
        draft.write(msgspec.json.encode(answer))
    Path(draft.name).chmod(0o644)  # a container's user need not be the worker's
    Path(draft.name).replace(ANSWER)


def _restrain(order: Order) -> None:
    """Hard stops behind the worker's watch, for what grows faster than it looks."""
    limits = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_FSIZE: order.max_file_bytes,
        resource.RLIMIT_NPROC: order.max_processes,
    }
    for kind, limit in limits.items():
        if limit is not None:
            with contextlib.suppress(ValueError):  # the node's own limit is lower
                resource.setrlimit(kind, (limit, limit))
    with contextlib.suppress(OSError):  # short of memory, the kernel should kill the build and not the worker
        Path("/proc/self/oom_score_adj").write_text("1000")


def _end_with_worker() -> None:
    """A container outlives the command that started it, but a dead worker's lock on the folder does not."""
    folder = os.open(".", os.O_RDONLY)

    def is_abandoned() -> bool:
        try:
            fcntl.flock(folder, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:
            return False
        return True

    def look(*_: object) -> None:
        if is_abandoned():
            signal.setitimer(signal.ITIMER_REAL, 0)
            sys.exit(128 + signal.SIGHUP)

    # A timer and no thread, which would keep the binary readers from forking.
    if not is_abandoned():  # locks do not reach into a virtual machine
        signal.signal(signal.SIGALRM, look)
        signal.setitimer(signal.ITIMER_REAL, 1, 1)
        # Python drops its handlers as it exits, and the signal would then kill it.
        atexit.register(signal.signal, signal.SIGALRM, signal.SIG_IGN)


if __name__ == "__main__":
    main(*sys.argv[1:2])
