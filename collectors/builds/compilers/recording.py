"""Keep what a compile wrote, and give it back while all that it read is unchanged.

The host code's dump is one of its outputs. ccache would drop that, and takes no command that also links.
"""

import contextlib
import json
import os
import re
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from collectors.builds.cache import Cache, key_of

_MAX_VARIANTS = 6  # of one command and source, for as many states of its headers
_ABSENT, _PRESENT = "-", "+"
_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_FRONT_END = re.compile(r"cc1|cc1plus|clang.*")
_FOLDER = "\0folder\0"  # stands for the folder of one build's dumps


class Printed(NamedTuple):
    stdout: bytes
    stderr: bytes


class _Variant(NamedTuple):
    inputs: dict[str, str]  # each path's digest, or only whether it exists
    outputs: list[tuple[str, str, int]]  # path, digest and mode
    printed: list[str]


class Recording:
    def __init__(self, cache: Cache, folder: str, description: Iterable[object]) -> None:
        """`description` is all that tells this command from another, apart from the files that it reads."""
        self._cache, self._folder = cache, folder
        self._key = key_of(repr(list(description)).replace(folder, _FOLDER))
        self._digests: dict[str, str] = {}

    def replay(self) -> Printed | None:
        for variant in self._variants():
            if all(self._holds(*pair) for pair in variant.inputs.items()) and self._restore(variant):
                texts = (text.replace(_FOLDER, self._folder) for text in variant.printed)
                return Printed(*map(os.fsencode, texts))
        return None

    def store(self, log: Path, named: Iterable[str], output: str | None, printed: Printed) -> None:
        """`named` are the files on the command line. `log` was made just before the compile began."""
        with contextlib.suppress(OSError):
            if variant := self._observed(log, named, output, printed):
                earlier = [it for it in self._variants() if it.inputs != variant.inputs]
                self._cache.put(self._key, json.dumps([variant, *earlier][:_MAX_VARIANTS]).encode())

    def _variants(self) -> list[_Variant]:
        return [_Variant(*fields) for fields in json.loads(self._cache.get(self._key) or "[]")]

    def _holds(self, path: str, state: str) -> bool:
        if state in (_ABSENT, _PRESENT):
            return os.access(path, os.F_OK) == (state == _PRESENT)
        try:
            return self._digest(path) == state
        except OSError:
            return False

    def _digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = self._cache.digest_of(path)
        return self._digests[path]

    def _restore(self, variant: _Variant) -> bool:
        """All of the outputs or none, so that no object is ever without its dump."""
        drafts: dict[Path, Path] = {}
        try:
            for name, digest, mode in variant.outputs:
                # A dump is read once the process whose id it starts with has ended.
                path = Path(name.replace(f"{_FOLDER}/", f"{self._folder}/{os.getpid()}.{self._key[:12]}-"))
                drafts[path] = draft = path.with_name(f".boundwatch-{os.getpid()}-{len(drafts)}")
                with draft.open("wb") as file:
                    if not self._cache.copy_out(digest, file):
                        return False
                draft.chmod(mode)
            for path, draft in drafts.items():
                draft.replace(path)
        except OSError:
            return False
        finally:
            for draft in drafts.values():
                with contextlib.suppress(OSError):
                    draft.unlink()
        return True

    def _observed(
        self, log: Path, named: Iterable[str], output: str | None, printed: Printed
    ) -> _Variant | None:
        started_ns = log.with_suffix(".started").stat().st_ctime_ns
        events: dict[str, str] = {}
        for record in os.fsdecode(log.read_bytes()).split("\0")[:-1]:
            if not record.startswith(_NOT_FILES, 1):
                events[record[1:]] = events.get(record[1:], "") + record[0]
        written = {os.path.realpath(path) for path, kinds in events.items() if "W" in kinds}
        # A static program, as a front end or a linker may be, leaves no record.
        if not any("X" in kinds and _FRONT_END.fullmatch(Path(path).name) for path, kinds in events.items()):
            return None
        if output and os.path.realpath(output) not in written:
            return None
        for path in named:
            events.setdefault(path, "R")
        if (inputs := self._inputs(events, written, started_ns)) is None:
            return None
        outputs = [self._keep(path) for path in sorted(written) if Path(path).is_file()]
        return _Variant(
            inputs, outputs, [os.fsdecode(text).replace(self._folder, _FOLDER) for text in printed]
        )

    def _inputs(self, events: Mapping[str, str], written: set[str], started_ns: int) -> dict[str, str] | None:
        """None if the compile updated a file, or one changed under it."""
        inputs, names = {}, {Path(path).name for path in written}
        for path, kinds in events.items():
            if path.startswith(self._folder) or "/tmpxft_" in path:
                continue
            if path.rpartition("/")[2] in names and os.path.realpath(path) in written:
                if "W" in kinds and "R" in kinds.partition("W")[0] and Path(path).is_file():
                    return None
            elif not kinds.strip("A"):
                inputs[path] = _ABSENT
            elif os.access(path, os.F_OK):  # if not, it was temporary
                status = Path(path).stat()
                is_read = stat.S_ISREG(status.st_mode) and bool(kinds.strip("AE"))
                inputs[path] = self._digest(path) if is_read else _PRESENT
                if is_read and Path(path).stat().st_ctime_ns > started_ns:
                    return None
        return inputs

    def _keep(self, path: str) -> tuple[str, str, int]:
        digest = key_of("output", self._cache.digest_of(path))
        with Path(path).open("rb") as file:
            self._cache.copy_in(digest, file)
            mode = stat.S_IMODE(os.fstat(file.fileno()).st_mode)
        if path.startswith(f"{self._folder}/"):  # a dump, whose name starts with two process ids
            path = f"{_FOLDER}/{Path(path).name.replace('.', '-', 1)}"
        return path, digest, mode
