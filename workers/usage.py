"""Measure what a job's processes and folder hold."""

import contextlib
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from workers.environment import SYSTEM_PATH

_PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")
_HELD = re.compile(r"^(?:Pss_Anon|Pss_Shmem|SwapPss): +(\d+) kB", re.MULTILINE)
_DU_SECONDS = 20


class Process(NamedTuple):
    pid: int
    threads: int
    resident_bytes: int


def process_tree(root: int) -> list[Process]:
    """Under bubblewrap an orphan stays in the tree, since the sandbox's first process adopts it."""
    children: dict[int, list[Process]] = defaultdict(list)
    tree: list[Process] = []
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208 - thousands, several times a second
        with contextlib.suppress(OSError, IndexError):
            fields = Path(f"/proc/{name}/stat").read_bytes().rpartition(b")")[2].split()
            process = Process(int(name), int(fields[17]), int(fields[21]) * _PAGE_BYTES)
            (tree if process.pid == root else children[int(fields[1])]).append(process)
    for process in tree:
        tree += children.pop(process.pid, [])
    return tree


def held_bytes(process: Process) -> int:
    """Its share of the memory that cannot be reclaimed. Mapped files and CUDA's reserved addresses are not."""
    try:
        sizes = _HELD.findall(Path(f"/proc/{process.pid}/smaps_rollup").read_text())
    except (FileNotFoundError, ProcessLookupError):
        return process.resident_bytes if Path(f"/proc/{process.pid}/task").exists() else 0
    except OSError:
        return process.resident_bytes
    return sum(map(int, sizes)) * 1024 if len(sizes) > 1 else process.resident_bytes


def shared_memory_bytes(tree: list[Process]) -> int:
    """Files in a sandbox's own /dev, which holds /dev/shm, take memory that belongs to no process."""
    with contextlib.suppress(OSError, IndexError):
        folder = Path(f"/proc/{tree[1].pid}/root/dev")
        if folder.stat().st_dev != Path("/dev").stat().st_dev:
            return shutil.disk_usage(folder).used
    return 0


def folder_bytes(folder: Path) -> int:
    try:
        command = ["du", "-skx", "--", str(folder)]
        result = subprocess.run(command, env={"PATH": SYSTEM_PATH}, capture_output=True, timeout=_DU_SECONDS)
        return int(result.stdout.split()[0]) * 1024
    except (subprocess.TimeoutExpired, IndexError, ValueError):
        return 0  # the guard on free space still holds


def disk_trouble(folder: Path, needed_bytes: int) -> str | None:
    disk = os.statvfs(folder)
    if disk.f_bavail * disk.f_frsize < needed_bytes:
        return "the disk is full"
    if disk.f_files and disk.f_favail < 100:
        return "the disk has no room for more files"
    return None
