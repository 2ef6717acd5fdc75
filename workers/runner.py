"""Carry out one order in a job's folder: isolated as this node can, and within its limits."""

import contextlib
import os
import stat
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from collectors.builds.log import BuildLog
from collectors.errors import BoundwatchError, ConfigError
from collectors.processes import python_command, run_tree
from workers.caches import MOUNT_POINT, CacheAccess
from workers.container import Container, engine_environment
from workers.environment import build_environment, portable_environment
from workers.faults import NodeFault, was_killed
from workers.gpus import Slot
from workers.limits import Limits
from workers.order import ANSWER, ORDER, STARTED, Checkup, Order, Work
from workers.protocol import MAX_REPORT_BYTES
from workers.sandbox import WORKSPACE, sandboxed
from workers.waiting import Stopped
from workers.watch import Watch

_Answer = TypeVar("_Answer")
_INSIDE = "workers.inside"
_STOP_SECONDS = 30


class NoAnswer(BoundwatchError):
    """What ran in the sandbox left no answer."""


class OverLimit(NoAnswer):
    """The worker itself ended it."""


class _Invocation(NamedTuple):
    command: list[str]
    env: dict[str, str]
    inner_env: dict[str, str]
    stop_command: list[str] = []


class Provisions(NamedTuple):
    """What one job gets beyond its folder."""

    cache: CacheAccess | None = None
    image: str | None = None
    env: Mapping[str, str] = {}


class Runner(msgspec.Struct, frozen=True):
    limits: Limits = msgspec.field(default_factory=Limits)
    slot: Slot = Slot()
    use_bubblewrap: bool = True
    container: Container | None = None  # it takes bubblewrap's place
    secrets: tuple[Path, ...] = ()  # files to keep out of sight, wherever they lie

    @property
    def sandbox(self) -> str:
        """Empty if nothing isolates the builds."""
        return self.container.name if self.container else "bubblewrap" if self.use_bubblewrap else ""

    def run(
        self,
        what: Work | Checkup,
        kind: type[_Answer],
        folder: Path,
        log: BuildLog,
        seconds: int,
        should_stop: Callable[[], bool],
        allow_network: bool = False,
        provisions: Provisions | None = None,
    ) -> _Answer:
        invocation = self._invocation(folder, allow_network, provisions or Provisions())
        for name in (ORDER, STARTED, ANSWER):  # of the step before
            (folder / name).unlink(missing_ok=True)
        # Twice the limits, so that the watch usually comes first and can say what happened. Outside a user
        # namespace of its own, a limit on processes would count all of this user's.
        processes = 2 * self.limits.processes if self.sandbox == "bubblewrap" else None
        order = Order(what, invocation.inner_env, 2 * self.limits.disk_bytes, processes)
        (folder / ORDER).write_bytes(msgspec.json.encode(order))
        watch, status = Watch(folder, self.limits, log.write), None
        try:
            status = run_tree(
                invocation.command,
                folder,
                invocation.env,
                seconds,
                watch.write,
                lambda: should_stop() or watch.must_stop(),
                watch.follow,
            )
        except OSError as error:
            if watch.root:
                raise
            raise NodeFault(
                f"the sandbox did not start ({invocation.command[0]}: {error.strerror})"
            ) from None
        finally:
            if status != 0 and invocation.stop_command:
                _stop_container(invocation)
        if status != 0 and should_stop():
            raise Stopped
        watch.look_last()
        if watch.excess:
            raise OverLimit(f"The build was ended: it {watch.excess}, which is this worker's limit.")
        if watch.fault:
            raise NodeFault(watch.fault)
        if status == 0:
            return _read_answer(folder / ANSWER, kind)
        if not os.path.lexists(folder / STARTED):
            cause = log.tail(2000).strip().rpartition("\n")[2][:300] or f"status {status}"
            raise NodeFault(f"the sandbox did not start ({cause})")
        if status is None:
            raise OverLimit(
                f"The build was ended after {seconds:,} s, which is all that this worker gives it."
            )
        if was_killed(status):
            raise NodeFault("the build was killed from outside, perhaps for lack of memory")
        raise NoAnswer(f"The collectors stopped with status {status}. The log may say why.")

    def _invocation(self, folder: Path, allow_network: bool, provisions: Provisions) -> _Invocation:
        cache, image, given = provisions
        added = {**given, **self.slot.environment(is_isolated=bool(self.sandbox))}
        if cache:
            is_mounted = self.container.mounts_cache if self.container else self.use_bubblewrap
            seen_at = MOUNT_POINT if is_mounted else None if self.container else cache.folder
            added |= cache.environment(
                seen_at, WORKSPACE if self.sandbox else folder, self.limits.cache_bytes
            )
        if image and not self.container:
            raise ConfigError(f'The build asks for the image "{image}", and this worker runs no container.')
        if self.container:
            mode = "rw" if cache and cache.is_writable else "ro"
            run, stop = self.container.commands(
                {
                    "workspace": folder,
                    "network": "bridge" if allow_network else "none",
                    "name": f"boundwatch-{os.urandom(6).hex()}",
                    "cache": f"{cache.folder if cache else folder / 'home'}:{MOUNT_POINT}:{mode}",
                    "image": self.container.image(image),
                    "user": f"{os.getuid()}:{os.getgid()}",
                    "gpu": self.slot.devices[-1] if self.slot.is_amd else self.slot.selector,
                    "memory": self.limits.memory_bytes,
                    "processes": self.limits.processes,
                }
            )
            command = [*run, "env", "-C", str(WORKSPACE), "python3", "-I", "-m", _INSIDE]
            return _Invocation(command, engine_environment(), portable_environment(WORKSPACE) | added, stop)
        if not self.use_bubblewrap:
            return _Invocation(python_command(_INSIDE), build_environment(folder) | added, {})
        env = build_environment(WORKSPACE) | added
        command = sandboxed(
            python_command(_INSIDE),
            folder,
            env,
            allow_network=allow_network,
            devices=self.slot.devices,
            secrets=self.secrets,
            cache=cache,
        )
        return _Invocation(command, env, {})


def _stop_container(invocation: _Invocation) -> None:
    # If this fails, the container still ends when the job's folder is unlocked.
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(
            invocation.stop_command, env=invocation.env, capture_output=True, timeout=_STOP_SECONDS
        )


def _read_answer(path: Path, kind: type[_Answer]) -> _Answer:
    # The build could have left a pipe here, or a link to a file that only the worker can see.
    with (
        contextlib.suppress(OSError, msgspec.MsgspecError, UnicodeDecodeError, RecursionError),
        os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file,
    ):
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_REPORT_BYTES:
            return msgspec.json.decode(file.read(status.st_size), type=kind)
    raise NoAnswer("The build interfered with its report.")
