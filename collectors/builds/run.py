"""Run a build's command."""

import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from collectors.builds.compilers.interception import Compilers
from collectors.builds.failure import why_it_failed
from collectors.builds.host_dumps import REFUSAL, with_host_dumps
from collectors.builds.log import BuildLog
from collectors.builds.sources import sources_command
from collectors.builds.toolkit import nvcc_folder
from collectors.config.model import Build
from collectors.errors import ConfigError
from collectors.processes import run_tree
from collectors.report import Tool

# Runs a command, and gives its output to the second argument. None: the build's time is up.
Shell = Callable[[str, Callable[[bytes], None]], int | None]

_FIRST_NVCC_WITH_SPILL_MARKS = (12, 6)


def run_build(
    build: Build,
    root: Path,
    env: Mapping[str, str],
    nvcc: Tool | None,
    log: BuildLog,
    dumps: Path,
    configure: Callable[[Shell], int | None] | None = None,
) -> str | None:
    """Why it failed, or None. The host compiler's dumps go into `dumps`. `configure` runs that step."""
    if not build.command and not build.sources:
        return None
    folder = root / build.folder
    if not folder.is_dir():
        return f'"folder": there is no folder {build.folder}.'

    def attempt(with_lines: bool, with_dumps: bool) -> int | None:
        environment = _instrumented(with_host_dumps(env, dumps) if with_dumps else env, nvcc, with_lines)
        deadline = time.monotonic() + build.timeout_seconds

        def shell(command: str, output: Callable[[bytes], None]) -> int | None:
            return run_tree(
                ["/bin/sh", "-c", command], folder, environment, deadline - time.monotonic(), output
            )

        if configure and (status := configure(shell)) != 0:
            return status
        log.phase = "Compiling"
        if build.command:
            log.say(f"$ {build.command}")
        status = shell(build.command or sources_command(build, folder), log.write)
        log.end_line()
        return status

    with_lines = with_dumps = True
    try:
        while status := attempt(with_lines, with_dumps):
            if with_lines and any("Conflicting options --device-debug" in line for line in log.notable_lines):
                log.say("Building again without -lineinfo, which this build's -G and -Werror refuse.")
                with_lines = False
            elif with_dumps and any(map(REFUSAL.search, log.notable_lines)):
                log.say(
                    "Building again without the flags that show us the host code, which this build refuses."
                )
                with_dumps = False
            else:
                break
            log.notable_lines.clear()
    except ConfigError as error:
        return str(error)
    if status is None:
        return (
            f'The build was ended after {build.timeout_seconds:,} s. Raise its "timeout" if it needs longer.'
        )
    if status:
        return why_it_failed(status, log, nvcc, build, _other_nvcc(Compilers(dumps), env))
    return None


def _other_nvcc(compilers: Compilers, env: Mapping[str, str]) -> Path | None:
    """One that the build has run, and that is not the one on PATH."""
    used = [Path(path) for path in reversed(compilers.told("nvcc"))]
    usual = nvcc_folder(env) if used else None
    return next((path for path in used if path.parent != usual), None)


def _instrumented(env: Mapping[str, str], nvcc: Tool | None, with_lines: bool) -> dict[str, str]:
    """Ask the compilers for each kernel's file and line, which changes none of its figures."""
    added = {"NVCC_APPEND_FLAGS": ["-lineinfo"] if with_lines else [], "HIPCC_COMPILE_FLAGS_APPEND": []}
    if with_lines and env.get("HIP_PLATFORM") != "nvidia":
        added["HIPCC_COMPILE_FLAGS_APPEND"].append("-gline-tables-only")
    if nvcc and tuple(map(int, re.findall(r"\d+", nvcc.version)[:2])) < _FIRST_NVCC_WITH_SPILL_MARKS:
        added["NVCC_APPEND_FLAGS"].append("-Xptxas=-v")
    return {**env, **{name: " ".join([env.get(name, ""), *flags]).strip() for name, flags in added.items()}}
