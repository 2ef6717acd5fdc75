"""Run a build's `configure`, look at what it would compile, and try other options until that is GPU code."""

import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from collectors.builds.log import BuildLog
from collectors.builds.run import Shell
from collectors.config.model import Build
from collectors.detect.cmake_answers import UNDO_NATIVE, Answers, Options
from collectors.detect.files import folder_files
from collectors.errors import ConfigError

_MAX_ATTEMPTS = 8
_GENERATED = ("build.make", "flags.make", "build.ninja", "CMakeFiles/rules.ninja")
# An external project's commands cannot be seen before it is built, so its stamps count too.
_GPU_COMMAND = re.compile(rb"nvcc|hipcc|-x (?:cu|cuda|hip)\b|--offload-arch|_generated_\S+\.o\b|-stamp/")
_BUILD_FOLDER = re.compile(r"\s*cmake\s[^;&|\n]*?-B\s*([\w.][\w./-]*)(?!\S)")


class _Attempt(NamedTuple):
    options: Options
    status: int
    output: bytes


class Configurer:
    def __init__(self, build: Build, root: Path, log: BuildLog) -> None:
        self._command, self._folder, self._log = build.configure or "", root / build.folder, log
        self._architectures: Sequence[str] = build.architectures
        self.added: Options = {}

    @property
    def added_words(self) -> str:
        """Those that the config could hold."""
        return _words({name: value for name, value in self.added.items() if name != UNDO_NATIVE})

    def __call__(self, shell: Shell) -> int | None:
        self._log.phase = "Configuring"
        self._log.say(f"$ {self._command}")
        if not (binary := self._binary_folder()):
            return shell(self._command, self._log.write)
        waiting: list[Options] = [self.added]
        attempts: list[_Attempt] = []
        cache = binary / "CMakeCache.txt"
        users_own = cache.read_bytes() if cache.is_file() else None  # in a tree that is built in place
        while waiting and len(attempts) < _MAX_ATTEMPTS:
            options, output = waiting.pop(0), bytearray()
            if attempts:
                self._log.say(f"Configuring again, with {_words(options)}")
                shutil.rmtree(binary / "CMakeFiles", ignore_errors=True)
                cache.unlink(missing_ok=True)
                if users_own:
                    cache.write_bytes(users_own)
            status = shell(f"{self._command} {_words(options)}", output.extend)
            if status is None or (status == 0 and _holds_gpu_code(binary)):
                self._log.write(bytes(output))
                self.added = options
                return status
            attempts.append(_Attempt(options, status, bytes(output)))
            answers = Answers(folder_files(self._folder), self._folder, binary, self._command, options)
            moves = (
                answers.after_error(output.decode(errors="replace"), self._architectures)
                if status
                else answers.for_gpu()
            )
            known = [*(attempt.options for attempt in attempts), *waiting]
            waiting[:0] = [options | move for move in moves if options | move not in known]
        return self._give_up(attempts)

    def _binary_folder(self) -> Path | None:
        """Only a lone `cmake -B FOLDER` can be given more options."""
        match = _BUILD_FOLDER.match(self._command)
        is_lone = match and not re.search(r"[;&|\n#]", re.sub(r"\"[^\"]*\"|'[^']*'", "", self._command))
        return self._folder / match[1] if match and is_lone and ".." not in match[1] else None

    def _give_up(self, attempts: list[_Attempt]) -> int:
        """The error that was met last on the longest way is what is really missing."""
        failed = [attempt for attempt in attempts if attempt.status]
        best = max(failed or attempts, key=lambda attempt: len(attempt.options))
        self._log.write(best.output)
        if best.status:
            return best.status
        raise ConfigError(
            "CMake configures the project, but none of the commands that it would run compiles GPU code. "
            'Add the option that turns CUDA or HIP on to the build\'s "configure".'
        )


def _holds_gpu_code(binary: Path) -> bool:
    """By the targets that the last configure has left: an earlier one's may still lie beside them."""
    listing = binary / "CMakeFiles/TargetDirectories.txt"
    folders = [
        binary,
        *map(Path, listing.read_text(errors="replace").splitlines() if listing.exists() else []),
    ]
    files = (folder / name for folder in folders for name in _GENERATED)
    return any(path.is_file() and _GPU_COMMAND.search(path.read_bytes()) for path in files)


def _words(options: Options) -> str:
    return shlex.join(f"-D{name}={value}" for name, value in options.items())
