"""Have a build's compilers run through the wrapper, and learn what they did."""

import json
import os
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from collectors.builds import host_dumps
from collectors.builds.cache import Cache, key_of
from collectors.builds.compilers.wrapper import EVENTS, RECORDER, SETTINGS, Settings
from collectors.builds.memory import own_digest, remembered
from collectors.config.model import Build
from collectors.errors import ToolError
from collectors.processes import python_command

_NATIVE = Path(__file__).with_name("native")
_REDIRECTOR = "redirect.so"
_TOOLS = ("nvcc", "hipcc", "gcc", "g++", "as", "ld")


class Compilers:
    def __init__(self, folder: Path) -> None:
        """`folder` is that of the build's dumps."""
        self._folder = folder

    def intercepted(self, env: Mapping[str, str], build: Build, cache: Cache) -> dict[str, str]:
        if not cache.writes and not build.architectures:
            return dict(env)
        found = filter(None, (shutil.which(name, path=env.get("PATH")) for name in _TOOLS))
        # An upgrade keeps the cached objects, unless it changes how they are made or recorded.
        toolchain = key_of(
            own_digest(_NATIVE.parent),
            cache.digest_of(host_dumps.__file__),
            [(path, cache.digest_of(path)) for path in found],
            os.confstr("CS_GNU_LIBC_VERSION"),
        )
        for name in (_REDIRECTOR, RECORDER):
            (self._folder / name).write_bytes(_library(name, self._folder, env, cache, toolchain))
        folders = [str(folder) for folder in cache.folders]
        variables = sorted(dict(build.env))
        settings = Settings(
            list(build.architectures), variables, toolchain, folders, cache.reads, cache.writes
        )
        (self._folder / SETTINGS).write_text(json.dumps(settings))
        python, *arguments = python_command("collectors.builds.compilers.wrapper")
        wrapper = self._folder / "compile"
        wrapper.write_text(
            f'#!/bin/sh\nexec {shlex.join([python, "-S", *arguments, str(self._folder)])} "$@"\n'
        )
        wrapper.chmod(0o755)
        added = {
            "LD_PRELOAD": f"{env.get('LD_PRELOAD', '')} {self._folder / _REDIRECTOR}".strip(),
            "BOUNDWATCH_COMPILER_WRAPPER": str(wrapper),
            # A sanitized program that the build runs would refuse to start behind a preloaded library.
            "ASAN_OPTIONS": f"verify_asan_link_order=0:{env.get('ASAN_OPTIONS', '')}".rstrip(":"),
        }
        # Without a target, hipcc searches the machine for a GPU before clang ever starts.
        if amd := [arch for arch in build.architectures if arch.startswith("gfx")]:
            added["HCC_AMDGPU_TARGET"] = ",".join(amd)
        return {**env, **added}

    def told(self, kind: str) -> list[str]:
        """Files that were `compiled`, `reused` or left their `own` architectures; each `nvcc` or missing `host`."""
        try:
            events = os.fsdecode((self._folder / EVENTS).read_bytes()).split("\0")[:-1]
        except OSError:
            return []
        return [event.partition(" ")[2] for event in events if event.startswith(f"{kind} ")]


def _library(name: str, folder: Path, env: Mapping[str, str], cache: Cache, toolchain: str) -> bytes:
    """Built on the node, so that it suits its C library."""

    def build() -> bytes:
        if not (
            compiler := shutil.which("gcc", path=env.get("PATH")) or shutil.which("cc", path=env.get("PATH"))
        ):
            raise ToolError("there is no gcc")
        source = (_NATIVE / name).with_suffix(".c")
        command = [compiler, "-O1", "-w", "-shared", "-fPIC", str(source), "-o", str(folder / name), "-ldl"]
        result = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace")
        if result.returncode:
            raise ToolError(f"gcc could not build {source.name}: {' '.join(result.stderr.split())[:300]}")
        return (folder / name).read_bytes()

    return remembered(cache, (name, toolchain), bytes, build)
