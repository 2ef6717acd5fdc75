"""Take one GPU for this worker alone, and show builds no other."""

import contextlib
import errno
import itertools
import logging
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from uuid import UUID

from collectors.errors import ConfigError
from collectors.launches.trace.gpu import ask_for_gpu
from collectors.report import Gpu
from workers.environment import GPU_VARIABLES

logger = logging.getLogger(__name__)

_NVIDIA_GPUS = Path("/proc/driver/nvidia/gpus")
_AMD_NODES = Path("/sys/class/kfd/kfd/topology/nodes")
_DEVICES = Path("/dev")
_WSL_AND_JETSON = ("dxg", "nvmap", "nvgpu", "nvhost-*")


class Slot(NamedTuple):
    """A worker's place on its node: one GPU, or none."""

    gpu: Gpu | None = None
    number: int = 0
    selector: str = "none"  # as the vendor's runtime and container tools name it
    devices: tuple[Path, ...] = ()

    @property
    def is_amd(self) -> bool:
        return bool(self.gpu and self.gpu.arch.startswith("gfx"))

    def environment(self, is_isolated: bool) -> dict[str, str]:
        """A sandbox holds only this GPU's device, which makes it the first."""
        if not self.gpu:
            return dict.fromkeys(GPU_VARIABLES, "-1")
        if self.is_amd:
            first = dict.fromkeys(GPU_VARIABLES, "0")
            return first if is_isolated else first | {"ROCR_VISIBLE_DEVICES": self.selector}
        return {"CUDA_VISIBLE_DEVICES": self.selector}


@contextlib.contextmanager
def hold_gpu(index: int | None) -> Iterator[Slot]:
    """That GPU, or with no index the first that is free, if any is."""
    is_any_taken = False
    for number in itertools.count() if index is None else [index]:
        if not (slot := _nvidia(number) or _amd(number)):
            break
        with socket.socket(socket.AF_UNIX) as lock:
            if _take(lock, slot):
                yield slot
                return
        is_any_taken = True
    if index is not None:
        cause = (
            "another worker holds it" if is_any_taken else "this node has no such GPU, or it does not answer"
        )
        raise ConfigError(f"Cannot use GPU {index}: {cause}.")
    if is_any_taken:
        logger.warning("Warning: other workers hold every GPU of this node, so this one launches nothing.")
    yield Slot()


def _take(lock: socket.socket, slot: Slot) -> bool:
    # Unlike a file, an abstract socket's name is the same for every user and private /tmp, and cannot go stale.
    try:
        lock.bind(f"\0boundwatch-gpu-{slot.selector}")
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True


def _entry(variable: str, index: int) -> str | None:
    """The operator may have narrowed this worker to some GPUs, and the index counts among those."""
    if variable not in os.environ:
        return str(index)
    return next(iter(os.environ[variable].replace(",", " ").split()[index:]), None)


def _nvidia(index: int) -> Slot | None:
    if not (entry := _entry("CUDA_VISIBLE_DEVICES", index)):
        return None
    env = {
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        **os.environ,
        "CUDA_VISIBLE_DEVICES": entry,
    }  # nvidia-smi's order
    if not (gpu := ask_for_gpu(False, env)):
        return None
    name = f"GPU-{UUID(gpu.uuid)}"
    return Slot(gpu, index, entry if entry.startswith("MIG-") else name, nvidia_devices(name))


def nvidia_devices(name: str, gpus: Path = _NVIDIA_GPUS, devices: Path = _DEVICES) -> tuple[Path, ...]:
    """Where the driver does not say which device is this GPU's, only CUDA_VISIBLE_DEVICES hides the others."""
    own = "nvidia[0-9]*"
    for path in gpus.glob("*/information"):
        with contextlib.suppress(OSError):
            text = path.read_text(errors="replace")
            if name in text and (minor := re.search(r"Device Minor:\s*(\d+)", text)):
                own = f"nvidia{minor[1]}"
    patterns = (own, "nvidiactl", "nvidia-uvm*", "nvidia-caps", *_WSL_AND_JETSON)
    return tuple(path for pattern in patterns for path in sorted(devices.glob(pattern)))


def _amd(index: int) -> Slot | None:
    entry = _entry("ROCR_VISIBLE_DEVICES", index) or ""
    for position, (name, device) in enumerate(amd_devices()):
        if entry in (str(position), name):
            slot = Slot(Gpu("", "gfx", 0, 0, ""), index, name or entry, (_DEVICES / "kfd", device))
            gpu = ask_for_gpu(True, {**os.environ, **slot.environment(is_isolated=False)})
            return slot._replace(gpu=gpu) if gpu else None
    return None


def amd_devices(nodes: Path = _AMD_NODES, devices: Path = _DEVICES) -> Iterator[tuple[str | None, Path]]:
    """Each usable GPU's unique name, if it has one, and its device, in ROCm's order."""
    for path in sorted(nodes.glob("[0-9]*/properties"), key=lambda it: int(it.parent.name)):
        with contextlib.suppress(OSError):
            node = {key: int(value) for key, value in re.findall(r"(\w+) (\d+)", path.read_text())}
            device = devices / f"dri/renderD{node.get('drm_render_minor')}"
            if node.get("simd_count") and os.access(device, os.R_OK | os.W_OK):
                yield f"GPU-{node['unique_id']:016x}" if node.get("unique_id") else None, device
