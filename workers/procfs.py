"""The /proc that a build sees. It never shows a process from outside the sandbox.

Linux lets an unprivileged user mount a /proc only if one is mounted already with nothing covered, and
NVIDIA's container runtime covers /proc/driver/nvidia. deploy/images/start-worker.sh mounts a spare one for that.
"""

import functools
import re
import shutil
import subprocess
from pathlib import Path

_OF_THE_MACHINE = (
    *("cpuinfo", "devices", "driver", "filesystems", "loadavg", "meminfo", "modules"),
    *("stat", "sys", "uptime", "version"),
)
_ALWAYS_EMPTY = Path("/proc/sys/fs/binfmt_misc")  # a mount here hides nothing


def proc_arguments() -> list[str]:
    """For bubblewrap."""
    if not proc_warning():
        # What the runtime hides from the worker, such as other GPUs, stays hidden from the build.
        return ["--proc", "/proc", *_bound(_covered())]
    files = [Path("/proc", name) for name in _OF_THE_MACHINE]
    return ["--tmpfs", "/proc", *_bound(files), "--remount-ro", "/proc"]


def proc_warning() -> str | None:
    """Return why builds have no /proc/self, if they have none. Compilers do without it, and CUDA's driver may not."""
    covered, bwrap = _covered(), shutil.which("bwrap")
    if covered and bwrap and _is_proc_refused(bwrap):
        return (
            f"a mount covers {covered[0]}, so builds get a /proc without /proc/self. "
            "In a container, start the worker through deploy/images/start-worker.sh"
        )
    return None


def _bound(paths: list[Path]) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", str(path), str(path))]


def _covered() -> list[Path]:
    """Return the outermost mounts inside /proc, other than those on a process's own folder."""
    try:
        mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    except OSError:
        return []
    points = (line.split(" ")[4] for line in mounts)
    inside = {Path(point) for point in points if re.match(r"/proc/\D", point)} - {_ALWAYS_EMPTY}
    return sorted(path for path in inside if inside.isdisjoint(path.parents))


@functools.cache
def _is_proc_refused(bwrap: str) -> bool:
    def works(*options: str) -> bool:
        command = [bwrap, "--unshare-all", "--ro-bind", "/", "/", *options, "/bin/sh", "-c", ":"]
        return not subprocess.run(command, capture_output=True).returncode

    return not works("--proc", "/proc") and works()
