"""Run `check` once, and give the time that it takes beyond its build, and its own peak memory.

python -m benchmarks.check_share DIR RESULT.json

It is for a build that is too long for `benchmarks.check_overhead`. The build's own time includes writing the dumps.
"""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

from workers.usage import Process, held_bytes, process_tree

_SAMPLE_SECONDS = 0.5


def _program_of(process: Process) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process.pid}/exe").readlink().name
    return ""


def main(folder: str, result: str) -> None:
    command = [
        sys.executable,
        str(Path(__file__).parents[1] / "manage.py"),
        "check",
        "--no-gpu",
        "--json",
        folder,
    ]
    python, peak, building = Path(sys.executable).resolve().name, 0, []
    started = time.monotonic()
    with Path(result).open("wb") as output, subprocess.Popen(command, stdout=output) as check:
        while check.poll() is None:
            programs = {process: _program_of(process) for process in process_tree(check.pid)}
            peak = max(peak, sum(held_bytes(process) for process, name in programs.items() if name == python))
            if {"cmake", "make", "ninja"} & set(programs.values()):
                building.append(time.monotonic())
            time.sleep(_SAMPLE_SECONDS)
    whole, build = time.monotonic() - started, building[-1] - building[0]
    print(
        f"On {len(os.sched_getaffinity(0))} cores, check took {whole:.0f} s, and its build {build:.0f} s of those."
    )
    print(f"That is {whole / build:.2f} times. Its own processes held {peak / 1e6:,.0f} MB at the peak.")


if __name__ == "__main__":
    main(*sys.argv[1:])
