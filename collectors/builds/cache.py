"""What builds keep for later ones, within a size limit. An entry that is damaged or gone is made again.

Each compile imports this, so it leaves the slower imports to the functions that need them.
"""

import contextlib
import hashlib
import io
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import IO, NamedTuple

import zstandard

from collectors.errors import ConfigError

DEFAULT_LIMIT_BYTES = 20 << 30
ENTRIES, INSTALLED = "entries", "installed"

_UNITS = {"T": 1 << 40, "G": 1 << 30, "M": 1 << 20, "K": 1 << 10}
_RESERVE_BYTES = 2 << 30  # of the disk, which the build itself needs more
_LARGE_FILE_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 20


class Cache(NamedTuple):
    folder: Path
    limit_bytes: int = DEFAULT_LIMIT_BYTES
    shared: Path | None = None  # another cache, which is only read
    reads: bool = True
    writes: bool = True

    @property
    def folders(self) -> list[Path]:
        return [self.folder, *filter(None, [self.shared])]

    def make(self) -> None:
        """Some CI systems keep only what lies inside the checkout."""
        if not (ignore := self.folder / ".gitignore").exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            ignore.write_text(f"/.gitignore\n/{ENTRIES}/\n/{INSTALLED}/\n")

    def get(self, key: str) -> bytes | None:
        content = io.BytesIO()
        return content.getvalue() if self.copy_out(key, content) else None

    def put(self, key: str, content: bytes) -> None:
        self.copy_in(key, io.BytesIO(content))

    def copy_out(self, key: str, target: IO[bytes]) -> bool:
        """Whether the entry was there, and whole."""
        for folder in self.folders if self.reads else ():
            path = _place(folder, key)
            with contextlib.suppress(OSError, zstandard.ZstdError), path.open("rb") as file:
                target.seek(0)
                target.truncate()
                expected, digest = file.read(32), hashlib.sha256(key.encode())
                for chunk in zstandard.ZstdDecompressor().read_to_iter(file, write_size=_CHUNK_BYTES):
                    digest.update(chunk)
                    target.write(chunk)
                if digest.digest() == expected:
                    target.flush()
                    with contextlib.suppress(OSError):
                        os.utime(path)  # what was used last is deleted last
                    return True
        return False

    def copy_in(self, key: str, source: IO[bytes]) -> None:
        """A cache that is full or cannot be written only costs the next build time."""
        if not self.writes:
            return
        path = _place(self.folder, key)
        draft = path.with_name(f"{key}.{os.urandom(8).hex()}")
        try:
            self.make()
            path.parent.mkdir(parents=True, exist_ok=True)
            if shutil.disk_usage(path.parent).free < _RESERVE_BYTES:
                return
            digest, packer = hashlib.sha256(key.encode()), zstandard.ZstdCompressor(level=1).compressobj()
            with draft.open("wb") as file:
                file.seek(digest.digest_size)
                while chunk := source.read(_CHUNK_BYTES):
                    digest.update(chunk)
                    file.write(packer.compress(chunk))
                file.write(packer.flush())
                file.seek(0)
                file.write(digest.digest())
            draft.replace(path)
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()

    def digest_of(self, path: str | Path) -> str:
        """A compiler or a library is hashed once, and known by its inode and times from then on."""
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123, a Path costs more than a header's hash
            status = os.fstat(file.fileno())
            if status.st_size < _LARGE_FILE_BYTES:
                return hashlib.sha256(file.read()).hexdigest()
            if not status.st_mode & 0o111 and not str(path).endswith(".a") and ".so" not in str(path):
                return hashlib.file_digest(file, "sha256").hexdigest()
            key = key_of(path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            if known := self._replace(reads=True).get(key):
                return known.decode()
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.put(key, digest.encode())
        return digest


def open_cache(env: Mapping[str, str]) -> Cache:
    mode = env.get("BOUNDWATCH_CACHE_MODE") or "on"
    if mode not in ("on", "clean", "off"):
        raise ConfigError('BOUNDWATCH_CACHE_MODE must be "on", "clean" or "off".')
    try:
        limit = parse_size(env.get("BOUNDWATCH_CACHE_SIZE") or DEFAULT_LIMIT_BYTES)
    except ValueError as error:
        raise ConfigError(f"BOUNDWATCH_CACHE_SIZE: {error}.") from None
    usual = Path(
        env.get("XDG_CACHE_HOME") or Path(env.get("HOME") or Path.home(), ".cache"), "boundwatch/builds"
    )
    folder = Path(env.get("BOUNDWATCH_CACHE") or usual).expanduser().absolute()
    shared = env.get("BOUNDWATCH_SHARED_CACHE")
    return Cache(folder, limit, Path(shared).absolute() if shared else None, mode == "on", mode != "off")


def parse_size(value: object) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([KMGT]?)I?B?", str(value).upper(), re.ASCII)
    if not match or not 0 < (size := int(float(match[1]) * _UNITS.get(match[2], 1))) < 1 << 60:
        raise ValueError(f"{value!r} is no size, such as 512M or 64G")
    return size


def key_of(*parts: object) -> str:
    """The parts must have a `repr` that is the same in every process."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _place(folder: Path, key: str) -> Path:
    return folder / ENTRIES / key[:2] / key
