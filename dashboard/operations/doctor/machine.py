"""What this machine has: room, git, a sandbox, compilers and a GPU."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from collectors.checkouts.git import git_text
from collectors.errors import BoundwatchError, GitError
from collectors.launches.trace.gpu import ask_for_gpu
from dashboard.base.disk import LEAST_FREE_BYTES
from dashboard.operations.doctor.diagnosis import Diagnosis, Level
from workers.container import parse_container
from workers.limits import Limits, size_text
from workers.node import Node
from workers.procfs import proc_warning
from workers.runner import Runner
from workers.sandbox import why_no_sandbox
from workers.usage import disk_trouble

_COMFORTABLE_BYTES = 1 << 30
_GPU_DEVICES = {"NVIDIA": Path("/dev/nvidiactl"), "AMD": Path("/dev/kfd")}


@contextlib.contextmanager
def scratch_home() -> Iterator[None]:
    """What a trial build makes does not land in the real one."""
    with tempfile.TemporaryDirectory(prefix="boundwatch-doctor-") as folder:
        own, os.environ["BOUNDWATCH_HOME"] = os.environ.get("BOUNDWATCH_HOME", ""), folder
        try:
            yield
        finally:
            os.environ["BOUNDWATCH_HOME"] = own


def disk(home: Path, least_bytes: int = LEAST_FREE_BYTES) -> Iterator[Diagnosis]:
    nearest = next(it for it in (home, *home.parents) if os.path.exists(it))  # noqa: PTH110 - it never raises
    for folder, needed in {Path(tempfile.gettempdir()): LEAST_FREE_BYTES, nearest: least_bytes}.items():
        free_bytes = shutil.disk_usage(folder).free
        found = f"{folder} has {size_text(free_bytes)} free"
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            yield Diagnosis(
                "fail",
                "disk",
                f"{folder} is no folder that this user can write in",
                "Mend its rights, or BOUNDWATCH_HOME.",
            )
        elif trouble := disk_trouble(folder, needed):
            yield Diagnosis(
                "fail",
                "disk",
                f"{found}: {trouble}",
                f"Make room. No job starts with less than {size_text(needed)}.",
            )
        elif free_bytes < _COMFORTABLE_BYTES:
            yield Diagnosis("warn", "disk", found, "Make room soon.")
        else:
            yield Diagnosis("ok", "disk", found)


def git() -> Iterator[Diagnosis]:
    try:
        yield Diagnosis("ok", "git", git_text(Path("/"), "--version"))
    except GitError as error:
        yield Diagnosis("fail", "git", str(error), "Install git, and put it on PATH.")


def builds(is_needed: bool, must_isolate: bool, container: str | None) -> Iterator[Diagnosis]:
    """An empty job, run as a worker runs it. A site may leave all builds to other nodes, so there it only warns."""
    level: Level = "fail" if is_needed else "warn"
    unless = "" if is_needed else " A site with --no-worker needs none."
    with scratch_home():
        if reason := None if container else why_no_sandbox():
            remedy = f"Install bubblewrap and allow user namespaces, or set BOUNDWATCH_CONTAINER.{unless}"
            effect = "the worker takes no job" if must_isolate else "builds run with the worker's own rights"
            yield Diagnosis(level if must_isolate else "warn", "sandbox", f"{reason}, so {effect}", remedy)
        try:
            runner = Runner(
                Limits(),
                use_bubblewrap=not reason,
                container=parse_container(container, "") if container else None,
            )
            tools = Node("doctor", [], runner).check_up(lambda: False, with_tools=True).tools
        except BoundwatchError as error:
            yield Diagnosis(level, "sandbox", str(error), "Mend that: until then a worker here takes no job.")
            return
    if runner.sandbox == "bubblewrap" and (warning := proc_warning()):
        found, _, remedy = warning.partition(". ")
        yield Diagnosis("warn", "sandbox", f"An empty job runs, but {found}", f"{remedy}.")
    elif runner.sandbox:
        yield Diagnosis("ok", "sandbox", f"An empty job runs under {runner.sandbox}")
    found = ", ".join(f"{tool.name} {tool.version}" for tool in tools)
    if not {"nvcc", "hipcc"} & {tool.name for tool in tools}:
        remedy = f"Put one on PATH, or run `boundwatch toolkit`.{unless}"
        yield Diagnosis(level, "compilers", "A build finds neither nvcc nor hipcc", remedy)
    elif [tool.name for tool in tools] == ["nvcc"]:
        yield Diagnosis(
            "warn", "compilers", f"A build finds {found}, and no g++", "Install it, or set NVCC_CCBIN."
        )
    else:
        yield Diagnosis("ok", "compilers", f"A build finds {found}")


def gpu(is_needed: bool, choice: str) -> Iterator[Diagnosis]:
    """It does not take the GPU's lock, which a worker that starts meanwhile would then miss."""
    if choice == "none":
        yield Diagnosis("ok", "gpu", "None is used, as BOUNDWATCH_GPU says")
        return
    for vendor, device in _GPU_DEVICES.items():
        if found := ask_for_gpu(vendor == "AMD", os.environ, must_work=True):
            yield Diagnosis("ok", "gpu", f"{found.name} ({found.arch}) works, with {found.driver}")
            return
        if device.exists():
            remedy = f"Look at its driver and at this user's rights on {device}, or set BOUNDWATCH_GPU=none."
            yield Diagnosis("fail" if is_needed else "warn", "gpu", f"No {vendor} GPU answers", remedy)
            return
    if choice == "auto":
        yield Diagnosis(
            "warn",
            "gpu",
            "There is none, so launches here are only predicted",
            "To try them, run a worker on a node with one.",
        )
    else:
        yield Diagnosis("fail", "gpu", f"There is no GPU {choice}", "Mend BOUNDWATCH_GPU.")
