"""What one job may use of its node."""

import contextlib
import os
from pathlib import Path

import msgspec

from collectors.builds.cache import DEFAULT_LIMIT_BYTES

_CGROUP_MEMORY = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
UNITS = {"T": 1 << 40, "G": 1 << 30, "M": 1 << 20, "K": 1 << 10}


def _most_of_the_memory() -> int:
    sizes = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for path in _CGROUP_MEMORY:  # a container's own limit
        with contextlib.suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes) * 4 // 5


class Limits(msgspec.Struct, frozen=True):
    seconds: int = 24 * 3600
    memory_bytes: int = msgspec.field(default_factory=_most_of_the_memory)
    processes: int = 8192  # threads count too
    disk_bytes: int = 100 << 30
    log_bytes: int = 1 << 30
    free_bytes: int = 1 << 30  # with less on its disk, the node takes no job
    cache_bytes: int = DEFAULT_LIMIT_BYTES  # for all projects together


def size_text(size_bytes: int) -> str:
    for letter, unit in UNITS.items():
        if size_bytes >= unit:
            return f"{round(size_bytes / unit, 1):g} {letter}iB"
    return f"{size_bytes} B"
