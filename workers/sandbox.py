"""Run a build under bubblewrap: it can write only in its own folder, and sees only its own processes."""

import errno
import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from workers.caches import MOUNT_POINT, CacheAccess
from workers.environment import build_environment
from workers.mounts import mount_arguments
from workers.procfs import proc_arguments

# The same for every build, since compilers put hashes of the path into symbols.
WORKSPACE = Path("/tmp/boundwatch")

_GPU_DEVICES = ("nvidia*", "kfd", "dri")


def sandboxed(
    command: Sequence[str],
    workspace: Path,
    env: Mapping[str, str],
    *,
    allow_network: bool = True,
    devices: Iterable[Path] | None = None,
    secrets: Iterable[Path] = (),
    cache: CacheAccess | None = None,
) -> list[str]:
    """Unless `devices` names some, it has every GPU."""
    if devices is None:
        devices = sorted(it for name in _GPU_DEVICES for it in Path("/dev").glob(name))
    (scratch := workspace / "scratch").mkdir(exist_ok=True)
    return [
        *("bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
        *(_no_nested_namespaces(bwrap) if (bwrap := shutil.which("bwrap")) else ()),
        *(["--share-net"] if allow_network else []),
        *mount_arguments(env, scratch, secrets),
        *proc_arguments(),
        *("--dev", "/dev"),
        *(word for device in devices for word in ("--dev-bind-try", str(device), str(device))),
        *(
            ("--bind" if cache.is_writable else "--ro-bind", str(cache.folder), str(MOUNT_POINT))
            if cache
            else ()
        ),
        *("--bind", str(workspace), str(WORKSPACE), "--remount-ro", "/"),
        *("--chdir", str(WORKSPACE), "--", *command),
    ]


def why_no_sandbox() -> str | None:
    """None if builds can be isolated on this machine."""
    if not shutil.which("bwrap"):
        return "bubblewrap is not installed"
    env = build_environment(WORKSPACE)
    try:
        with tempfile.TemporaryDirectory() as workspace:
            command = sandboxed(
                [sys.executable, "-I", "-c", "pass"], Path(workspace), env, allow_network=False, devices=()
            )
            result = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
    except OSError:
        return None  # a full disk passes, and must not leave a worker without its sandbox
    if result.returncode and os.strerror(errno.ENOSPC) not in result.stderr:
        return f"bubblewrap does not work here ({result.stderr.strip().partition(chr(10))[0]})"
    return None


def sandbox_warning() -> str | None:
    if reason := why_no_sandbox():
        return f"{reason}, so builds can read and change all that this user can, BOUNDWATCH_HOME included."
    return None


@functools.cache
def _no_nested_namespaces(bwrap: str) -> tuple[str, ...]:
    """In one of its own, a build could mount memory that is not counted. It takes bubblewrap 0.8 to forbid."""
    options = ("--unshare-user", "--disable-userns")
    trial = subprocess.run(
        [bwrap, *options, "--ro-bind", "/", "/", "/bin/sh", "-c", ":"], capture_output=True
    )
    return () if trial.returncode else options
