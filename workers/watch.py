"""Hold a running job to its limits.

Use is measured, since control groups need rights that a worker seldom has, and a limit on address space
would stop CUDA, which reserves far more than it touches.
"""

import time
from collections.abc import Callable
from pathlib import Path

from workers.limits import Limits, size_text
from workers.usage import disk_trouble, folder_bytes, held_bytes, process_tree, shared_memory_bytes

# A look that took long is repeated that much more seldom.
_REST_FACTOR = 40
_PROCESSES_SECONDS, _FOLDER_SECONDS = 0.2, 1


class Watch:
    def __init__(self, folder: Path, limits: Limits, output: Callable[[bytes], None]) -> None:
        self.excess: str | None = None  # what the job did, which is its commit's fault
        self.fault: str | None = None  # what befell the node
        self.root = 0  # the job's first process, once it has started
        self._folder, self._limits, self._output = folder, limits, output
        self._log_bytes = 0
        self._rests = {self._check_processes: _PROCESSES_SECONDS, self._check_folder: _FOLDER_SECONDS}
        self._due = {check: time.monotonic() + rest for check, rest in self._rests.items()}

    def follow(self, pid: int) -> None:
        self.root = pid

    def write(self, chunk: bytes) -> None:
        self._log_bytes += len(chunk)
        self._output(chunk)
        if self._log_bytes > self._limits.log_bytes:
            self.excess = f"printed more than {size_text(self._limits.log_bytes)}"

    def must_stop(self) -> bool:
        for check, due in self._due.items():
            if not self.excess and (started := time.monotonic()) >= due:
                self.excess = check()
                self._due[check] = started + max(
                    self._rests[check], (time.monotonic() - started) * _REST_FACTOR
                )
        # Well below what a job starts with, or one that began near the mark could write nothing.
        self.fault = self.fault or disk_trouble(self._folder, self._limits.free_bytes // 10)
        return bool(self.excess or self.fault)

    def look_last(self) -> None:
        """A short job can pass its limit on disk between two looks."""
        self.excess = self.excess or self._check_folder()

    def _check_processes(self) -> str | None:
        tree = process_tree(self.root)
        if sum(process.threads for process in tree) > self._limits.processes:
            return f"ran more than {self._limits.processes:,} processes and threads"
        room = self._limits.memory_bytes - shared_memory_bytes(tree)
        # Resident sizes are cheap to read, but count each shared page many times.
        if sum(process.resident_bytes for process in tree) > room and sum(map(held_bytes, tree)) > room:
            return f"used more than {size_text(self._limits.memory_bytes)} of memory"
        return None

    def _check_folder(self) -> str | None:
        if folder_bytes(self._folder) > self._limits.disk_bytes:
            return f"wrote more than {size_text(self._limits.disk_bytes)} to disk"
        return None
