"""Run other programs, and leave nothing of them behind."""

import contextlib
import os
import re
import selectors
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

# A process can leave its group, as daemons do, but it seldom clears its environment.
_MARKER = "BOUNDWATCH_TREE_"
_POLL_SECONDS = 0.2
_PR_SET_PDEATHSIG = 1


def import_paths() -> list[str]:
    return [str(Path(entry).absolute()) for entry in (str(Path(__file__).parents[1]), *sys.path) if entry]


def python_command(module: str) -> list[str]:
    """Run one of our modules with this process's import path, whatever the folder and environment."""
    code = (
        f"import runpy, sys; sys.path[:] = {import_paths()!r}; import collectors.garbage as garbage; "
        f"garbage.collect_seldom(); runpy.run_module({module!r}, run_name='__main__')"
    )
    return [sys.executable, "-I", "-c", code]


@contextlib.contextmanager
def plain_temporary_folder() -> Iterator[Path]:
    """For a name that passes unquoted through nvcc's flags or the loader's variables."""
    parent = None if re.fullmatch(r"[\w/.+-]+", tempfile.gettempdir(), re.ASCII) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="boundwatch-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def exit_on_termination() -> None:
    """Make SIGTERM and SIGHUP unwind the stack, so that `finally` blocks end children and delete folders."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda received, _: sys.exit(128 + received))


def end_with_parent() -> None:
    """Ask Linux for a SIGTERM when the process that started this one dies, however it dies."""
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))


def run_tree(
    command: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    timeout_seconds: float,
    output: Callable[[bytes], None],
    should_stop: Callable[[], bool] = lambda: False,
    on_start: Callable[[int], None] = lambda pid: None,
) -> int | None:
    """The exit status, or None if it was stopped. Either way, all that it started has ended."""
    marker = _MARKER + os.urandom(8).hex()
    deadline = time.monotonic() + timeout_seconds
    with subprocess.Popen(
        command,
        cwd=cwd,
        env={**env, marker: "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        assert process.stdout
        try:
            on_start(process.pid)
            status = _relay(process, process.stdout.fileno(), deadline, output, should_stop)
        finally:
            _kill_tree(process.pid, marker)
        os.set_blocking(process.stdout.fileno(), False)
        output(process.stdout.read(1 << 20) or b"")
    return status


def _relay(
    process: "subprocess.Popen[bytes]",
    pipe: int,
    deadline: float,
    output: Callable[[bytes], None],
    should_stop: Callable[[], bool],
) -> int | None:
    # The end of the output is no sign: a child in the background may hold the pipe open.
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while process.poll() is None:
            if time.monotonic() > deadline or should_stop():
                return None
            if not selector.get_map():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_POLL_SECONDS)
            elif selector.select(_POLL_SECONDS):
                if chunk := os.read(pipe, 65536):
                    output(chunk)
                else:
                    selector.unregister(pipe)
    return process.returncode


def _kill_tree(group: int, marker: str) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
    for _ in range(10):  # a survivor may fork while we look
        survivors = [pid for pid in _process_ids() if _has_marker(pid, marker)]
        if not survivors:
            return
        for pid in survivors:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.01)


def _process_ids() -> list[int]:
    return [int(entry.name) for entry in Path("/proc").glob("[0-9]*")]


def _has_marker(pid: int, marker: str) -> bool:
    try:
        return marker.encode() in Path(f"/proc/{pid}/environ").read_bytes()
    except OSError:
        return False
