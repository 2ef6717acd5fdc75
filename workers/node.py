"""A worker's knowledge of itself: what it has, and whether it is fit for a job."""

import shutil
import time
from collections.abc import Callable, Sequence

from collectors.builds.log import BuildLog
from collectors.config.older import CONFIG_FORMAT
from collectors.probe.session import GPU_LOST
from collectors.report import Tool
from workers.caches import trim_caches
from workers.checkup import network_namespace
from workers.faults import NodeFault
from workers.limits import size_text
from workers.order import Checkup, CheckupDone, own_version
from workers.procfs import proc_warning
from workers.protocol import PROTOCOL, ClaimRequest
from workers.runner import NoAnswer, Provisions, Runner
from workers.usage import disk_trouble
from workers.workspace import remove_abandoned, work_folder, workspace

_REFRESH_SECONDS = 300
_CHECKUP_SECONDS = 600  # a container's image may have to be pulled


class Node:
    def __init__(self, name: str, queues: Sequence[str], runner: Runner) -> None:
        self.runner = runner
        self.trouble = ""
        self._name, self._queues = name, list(queues)
        self._tools: list[Tool] = []
        self._next_checkup = 0.0

    def describe(self) -> ClaimRequest:
        return ClaimRequest(
            worker=self._name,
            queues=self._queues,
            protocol=PROTOCOL,
            version=own_version(),
            sandbox=self.runner.sandbox,
            gpus=[self.runner.slot.gpu] if self.runner.slot.gpu else [],
            tools=self._tools,
            trouble=self.trouble,
            can_explain=True,
            config_format=CONFIG_FORMAT,
            images=[name for name, _ in self.runner.container.images] if self.runner.container else [],
        )

    def examine(self, should_stop: Callable[[], bool]) -> None:
        """Bring `trouble` up to date. The disk is looked at each time, and the rest when it is due."""
        try:
            self._check_disk()
            if not shutil.which("git"):
                raise NodeFault("git is not installed")
            if self.trouble or time.monotonic() >= self._next_checkup:
                self._tools = self.check_up(should_stop, with_tools=True).tools
                for image in self.describe().images[1:]:
                    self.check_up(should_stop, image=image)
                self._next_checkup = time.monotonic() + _REFRESH_SECONDS
            self.trouble = ""
        except NodeFault as fault:
            self.trouble = str(fault)
        except OSError as error:
            self.trouble = f"the work folder cannot be used ({error.strerror})"

    def suspect(self) -> None:
        """Take no further job before a checkup."""
        self._next_checkup = 0

    def check_up(
        self, should_stop: Callable[[], bool], with_tools: bool = False, image: str | None = None
    ) -> CheckupDone:
        """Raises NodeFault unless the sandbox starts, isolates, and shows a GPU that works."""
        slot = self.runner.slot
        checkup = Checkup(("amd" if slot.is_amd else "nvidia") if slot.gpu else None, with_tools)
        with workspace() as folder:
            try:
                found = self.runner.run(
                    checkup,
                    CheckupDone,
                    folder,
                    BuildLog(),
                    _CHECKUP_SECONDS,
                    should_stop,
                    provisions=Provisions(image=image),
                )
            except NoAnswer as error:
                raise NodeFault(f"not even an empty job runs ({str(error).rstrip('.')})") from None
        if slot.gpu and not found.gpu:
            cause = proc_warning() if self.runner.sandbox == "bubblewrap" else None
            raise NodeFault(f"the GPU does not answer in the sandbox: {cause}" if cause else GPU_LOST)
        if self.runner.container and found.version != own_version():
            raise NodeFault(f"the container has Boundwatch {found.version}, and the worker {own_version()}")
        if self.runner.container and (found.has_routes or found.network_namespace == network_namespace()):
            raise NodeFault('the container has a network even when {network} is "none"')
        return found

    def _check_disk(self) -> None:
        needed = self.runner.limits.free_bytes
        if disk_trouble(work_folder(), needed):
            remove_abandoned()
        if disk_trouble(work_folder(), needed):
            trim_caches(0)
        if trouble := disk_trouble(work_folder(), needed):
            raise NodeFault(f"{trouble} (a job needs {size_text(needed)} free)")
