"""Runs at the start of each simulated Python process, under the project's own interpreter.

Triton checks a kernel's shared memory itself, and raises OutOfResources before the driver hears of the kernel.
This tells the device of each such error. It imports only Python's own library.
"""

from __future__ import annotations

import contextlib
import importlib.machinery
import importlib.util
import os
import sys
from types import FrameType, ModuleType
from typing import Any

_ERRORS = "triton.runtime.errors"
_FOLDER = os.environ.get("BOUNDWATCH_SIMULATION_PYTHON")


class _Finder:
    """Loads Triton's errors as Python would, and then watches one of them."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        spec: Any = importlib.machinery.PathFinder.find_spec(name, path) if name == _ERRORS else None
        if spec:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: _watch(module, load)
        return spec


def _watch(errors: ModuleType, load: Any) -> None:
    load(errors)
    create = errors.OutOfResources.__init__

    def create_and_report(error: Exception, *arguments: Any, **keywords: Any) -> None:
        create(error, *arguments, **keywords)
        with contextlib.suppress(AttributeError, KeyError, OSError):  # as when the error is only being copied
            _report(error, sys._getframe(1))

    errors.OutOfResources.__init__ = create_and_report


def _report(error: Exception, frame: FrameType) -> None:
    import socket
    import struct
    import traceback

    kernel, callers = frame.f_locals["self"], [it.f_code for it, _ in traceback.walk_stack(frame)]
    metadata, image = kernel.metadata, kernel.kernel
    # torch.compile falls back on other configurations, and then on PyTorch's own kernels.
    if any("_inductor" in it.co_filename for it in callers):
        return
    is_candidate = any(it.co_name == "_bench" for it in callers)
    text = f"{kernel.name} Triton says: {str(error).partition('. ')[0]}".encode()
    numbers = [metadata.num_warps * metadata.target.warp_size, metadata.shared, is_candidate, *[0] * 13]
    header = struct.pack("<24sq16qQQ", b"out_of_resources", os.getpid(), *numbers, len(text), len(image))
    with socket.socket(socket.AF_UNIX) as device:
        device.connect(os.environ["BOUNDWATCH_SIMULATION_SOCKET"])
        device.sendall(header + text + image)
        device.recv(8)


def _run_the_hidden_module() -> None:
    """The interpreter may have a sitecustomize of its own, later on its path."""
    spec = importlib.machinery.PathFinder.find_spec(__name__, [it for it in sys.path if it != _FOLDER])
    if spec and spec.loader:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if _FOLDER and __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder())
    _run_the_hidden_module()
