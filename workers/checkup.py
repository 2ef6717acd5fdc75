"""Say what a build would find here. It runs inside the sandbox, so that it also shows that the sandbox works."""

import contextlib
import os
from pathlib import Path

from collectors.builds.toolchain import find_tool
from collectors.builds.toolkit import with_compilers
from collectors.launches.trace.gpu import ask_for_gpu
from workers.order import Checkup, CheckupDone, own_version

_TOOLS = ("nvcc", "hipcc", "g++")


def check_up(checkup: Checkup) -> CheckupDone:
    env = with_compilers(os.environ)
    return CheckupDone(
        version=own_version(),
        gpu=ask_for_gpu(checkup.vendor == "amd", env, must_work=True) if checkup.vendor else None,
        tools=[tool for name in _TOOLS if checkup.with_tools and (tool := find_tool(name, env))],
        network_namespace=network_namespace(),
        has_routes=bool(
            _routes("route")[1:] or [it for it in _routes("ipv6_route") if not it.endswith(" lo")]
        ),
    )


def network_namespace() -> int:
    try:
        return Path("/proc/self/ns/net").stat().st_ino
    except OSError:
        return 0


def _routes(table: str) -> list[str]:
    with contextlib.suppress(OSError):
        return Path("/proc/net", table).read_text().splitlines()
    return []
