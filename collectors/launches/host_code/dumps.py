"""The folder of gcc's dumps. Each is read as soon as its compiler has ended, while the build goes on."""

import contextlib
import hashlib
import re
import shutil
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from collectors.builds.cache import Cache
from collectors.builds.host_dumps import DUMP_SUFFIX, FULL
from collectors.builds.memory import remembered
from collectors.launches.host_code.forking import in_parallel
from collectors.launches.host_code.gimple import GimpleUnit, Index, index_dump

_MAX_BYTES = 4 << 30
_POLL_SECONDS = 0.5
_BYTES_PER_PROCESS = 16 << 20


@contextlib.contextmanager
def temporary_dumps(cache: Cache | None = None) -> Iterator["Dumps"]:
    """The folder's name passes unquoted through nvcc's flags, and gcc before 11 splits it at a hyphen."""
    parent = None if re.fullmatch(r"[\w/.+]+", tempfile.gettempdir(), re.ASCII) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="boundwatch_", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Dumps(Path(folder).resolve(), cache)


class Dumps:
    def __init__(self, folder: Path, cache: Cache | None = None) -> None:
        self.folder, self.cache = folder, cache if cache and cache.writes else None
        self._digests: dict[tuple[Path, int], str] = {}
        self._read: dict[Path, tuple[int, GimpleUnit]] = {}  # with the size that it had

    @contextlib.contextmanager
    def being_written(self) -> Iterator[None]:
        has_ended = threading.Event()
        reader = threading.Thread(target=self._read_until, args=(has_ended,), name="host code", daemon=True)
        reader.start()
        try:
            yield
        finally:
            has_ended.set()
            reader.join()

    def units(self) -> list[GimpleUnit]:
        unread = sorted(self._unread(), key=lambda it: -it[1])
        is_large = sum(size for _, size in unread) > _BYTES_PER_PROCESS
        for (path, size), index in zip(
            unread, in_parallel(lambda it: self._index(it[0]), unread, is_large), strict=True
        ):
            self._keep(path, size, index or index_dump(path))
        # A build's order changes from run to run, and its report must not.
        return sorted((unit for _, unit in self._read.values()), key=lambda unit: sorted(unit.mentions))

    def by_path(self) -> dict[Path, GimpleUnit]:
        """Those that have been read."""
        return {path: unit for path, (_, unit) in self._read.items()}

    def digest_of(self, path: Path) -> str:
        if (state := (path, path.stat().st_size)) not in self._digests:
            with path.open("rb") as file:
                self._digests[state] = hashlib.file_digest(file, "sha256").hexdigest()
        return self._digests[state]

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{DUMP_SUFFIX}"))

    def _index(self, path: Path) -> Index:
        if not self.cache:
            return index_dump(path)
        return remembered(self.cache, ("index", self.digest_of(path)), Index, lambda: index_dump(path))

    def _read_until(self, has_ended: threading.Event) -> None:
        while not has_ended.wait(_POLL_SECONDS):
            unread = self._unread()
            total = sum(size for _, size in unread) + sum(size for size, _ in self._read.values())
            if total > min(_MAX_BYTES, shutil.disk_usage(self.folder).free):
                (self.folder / FULL).touch()
            for path, size in unread:
                if not has_ended.is_set() and not Path("/proc", path.name.partition(".")[0]).exists():
                    with contextlib.suppress(
                        OSError, ValueError, MemoryError
                    ):  # it is tried again at the end
                        self._keep(path, size, self._index(path))

    def _unread(self) -> list[tuple[Path, int]]:
        sizes = ((path, path.stat().st_size) for path in self.paths())
        return [(path, size) for path, size in sizes if size and self._read.get(path, (0,))[0] != size]

    def _keep(self, path: Path, size: int, index: Index) -> None:
        # A file that is not CUDA has its source's name after the two process ids.
        index.tag = index.tag or ".".join(path.stem.split(".")[2:]) or None
        self._read[path] = size, GimpleUnit(path, index)
