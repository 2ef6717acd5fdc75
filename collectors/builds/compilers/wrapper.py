"""What runs in place of each compiler of a build: wrapper.py FOLDER KIND PROGRAM ARGV0 ARGUMENTS..."""

import contextlib
import json
import os
import re
import signal
import sys
from pathlib import Path
from typing import NamedTuple, NoReturn

from collectors.builds.cache import Cache
from collectors.builds.compilers import command
from collectors.builds.compilers.recording import Printed, Recording

SETTINGS, EVENTS, RECORDER = "settings.json", "events", "record.so"

# The variables that compilers read. The config's own count too, since a compiler may be a script.
_STEERING = re.compile(
    r"(?:NVCC|NVVM|CICC|CUDAFE|PTXAS|GCC|CCC|CLANG|HIP|ROCM|HCC|LC)_\w+|\w*INCLUDE_PATH|(?:SYSTEM_)?INCLUDES|LIBRARIES"
    r"|C?PATH|(?:LD_)?LIBRARY_PATH|LD_RUN_PATH|COMPILER_PATH|SOURCE_DATE_EPOCH|LANG|DEPENDENCIES_OUTPUT"
)


class Settings(NamedTuple):
    architectures: list[str]
    variables: list[str]  # those that the config sets
    toolchain: str  # changes with the compilers, and with how Boundwatch records them
    cache_folders: list[str]  # its own, and perhaps a shared one
    reads: bool
    writes: bool


class Compile:
    def __init__(self, folder: Path, kind: str, program: str, name: str) -> None:
        self._folder, self._kind, self._program, self._name = folder, kind, program, name
        self._settings = Settings(*json.loads((folder / SETTINGS).read_bytes()))
        own, *shared = map(Path, self._settings.cache_folders)
        self._cache = Cache(
            own, shared=next(iter(shared), None), reads=self._settings.reads, writes=self._settings.writes
        )
        self._env = {
            name: value for name, value in os.environ.items() if name != "BOUNDWATCH_COMPILER_WRAPPER"
        }

    def run(self, own: list[str]) -> NoReturn:
        arguments = self._as_configured(own)
        sources, is_probe = command.sources_of(arguments), command.is_probe(own, str(Path.cwd()))
        if not sources or "-" in arguments:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execve(self._program, [self._name, *arguments], self._env)
        if self._kind == "nvcc":
            self._tell("nvcc", os.path.realpath(self._program))
        status, printed, is_reused = self._compile(arguments)
        # A file may be written for the very architectures that the project gives it.
        if status > 0 and self._settings.architectures and command.names_architectures(self._kind, own):
            second = self._compile(own) if own != arguments and not is_probe else None
            if second and not second[0]:
                status, printed, is_reused = second
                self._tell("own", sources[0])
        if not status and not is_probe and not {"-E", "-M", "-MM"}.intersection(arguments):
            self._tell("reused" if is_reused else "compiled", sources[0])
        for stream, text in zip((sys.stdout, sys.stderr), printed, strict=True):
            with contextlib.suppress(OSError):
                stream.buffer.write(text)
                stream.flush()
        if status < 0:
            with contextlib.suppress(OSError):
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status)

    def _as_configured(self, own: list[str]) -> list[str]:
        if not (wanted := self._settings.architectures):
            return own
        if self._kind == "nvcc" and any(arch.startswith("sm_") for arch in wanted):
            for name in {"NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"}.intersection(self._env):
                self._env[name] = command.without_architectures(self._env[name])
            # A project that pins an old architecture often pins the g++ of its day.
            others, host = command.host_compiler(own)
            if host and host.startswith("/") and not Path(host).exists():
                self._tell("host", host)
                own = others
        return command.with_architectures(self._kind, own, wanted)

    def _compile(self, arguments: list[str]) -> tuple[int, Printed, bool]:
        output = next(iter(command.split_options(arguments, ("-o", "--output-file"))[1][-1:]), None)
        named = [
            str(Path(word).absolute()) for word in arguments if word != output and os.access(word, os.R_OK)
        ]
        recording = self._recording(arguments, output)
        if recording and (printed := recording.replay()):
            return 0, printed, True
        import subprocess

        env, log = self._env, self._folder / f"{os.getpid()}.log"
        if recording:
            log.write_bytes(b"")
            log.with_suffix(".started").write_bytes(b"")
            preload = f"{env.get('LD_PRELOAD', '')} {self._folder / RECORDER}"
            env = env | {"LD_PRELOAD": preload, "BOUNDWATCH_COMPILER_LOG": str(log)}
        result = subprocess.run(
            [self._name, *arguments], executable=self._program, env=env, capture_output=True, close_fds=False
        )
        printed = Printed(result.stdout, result.stderr)
        # Once the dumps have filled their folder, a compile leaves none.
        if recording and not result.returncode and not (self._folder / "full").exists():
            recording.store(log, named, output, printed)
        for path in (log, log.with_suffix(".started")):
            path.unlink(missing_ok=True)
        return result.returncode, printed, False

    def _recording(self, arguments: list[str], output: str | None) -> Recording | None:
        variables = sorted(it for it in self._env.items() if self._is_steering(it[0]))
        text = " ".join([*arguments, *(value for name, value in variables if name.endswith("FLAGS"))])
        asks_the_gpu = re.search(r"(?<!-m)(?:arch|architecture)[= ]native", text)
        has_random_paths = re.search(r"cmTC_|meson-private/tmp", text)
        if not self._cache.writes or asks_the_gpu or has_random_paths or (output or "").startswith("/dev/"):
            return None
        try:
            # With these in the key, each state of a source has room for several states of its headers.
            sources = [
                self._cache.digest_of(path) for path in command.sources_of(arguments) if Path(path).is_file()
            ]
            cpu = (
                re.findall(r"(?m)^(?:flags|Features).*", Path("/proc/cpuinfo").read_text())[:1]
                if "=native" in text
                else []
            )
        except OSError:
            return None
        description = (self._settings.toolchain, self._program, self._name, arguments, str(Path.cwd()))
        return Recording(self._cache, str(self._folder), [*description, variables, sources, cpu])

    def _is_steering(self, name: str) -> bool:
        is_for_the_gpu = name.endswith("VISIBLE_DEVICES")
        return (bool(_STEERING.fullmatch(name)) and not is_for_the_gpu) or name in self._settings.variables

    def _tell(self, kind: str, subject: str) -> None:
        with contextlib.suppress(OSError), (self._folder / EVENTS).open("ab", buffering=0) as file:
            file.write(os.fsencode(f"{kind} {subject}\0"))


if __name__ == "__main__":
    Compile(Path(sys.argv[1]), *sys.argv[2:5]).run(sys.argv[5:])
