"""The file: a tar, compressed with zstd, that is written and read from start to end.

boundwatch.json      the manifest
rows/TABLE/N         some rows, as MessagePack
mirrors/SLUG/head    a mirror's refs, as MessagePack
mirrors/SLUG/pack    its objects, as a git pack
sha256               of the name, size and content of every member before it
"""

import contextlib
import hashlib
import io
import os
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec
import zstandard

from collectors.errors import ConfigError
from dashboard.operations.backup.manifest import FORMAT, Manifest

MANIFEST = "boundwatch.json"

_DIGEST = "sha256"
_CHUNK_BYTES = 1 << 20
_MOST_MANIFEST_BYTES = 16 << 20
_DAMAGE = (tarfile.TarError, zstandard.ZstdError, msgspec.MsgspecError, EOFError, UnicodeDecodeError)


class _Format(msgspec.Struct):
    format: int


class Writer:
    def __init__(self, tar: tarfile.TarFile, is_private: bool) -> None:
        self.is_private = is_private  # some file systems ignore a file's mode
        self._tar, self._hash = tar, hashlib.sha256()

    def add(self, name: str, content: bytes | IO[bytes]) -> None:
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        member = tarfile.TarInfo(name)
        member.size, member.mode = file.seek(0, os.SEEK_END), 0o600
        file.seek(0)
        _hash_member(self._hash, member, file)
        file.seek(0)
        self._tar.addfile(member, file)

    def end(self) -> None:
        self.add(_DIGEST, self._hash.hexdigest().encode())


@contextlib.contextmanager
def writing(path: Path) -> Iterator[Writer]:
    """The file appears whole or not at all, so a failure never costs the backup that was there."""
    path = path.resolve()
    if path.exists() and not _may_replace(path):
        raise ConfigError(f"{path} exists, and is not a backup. Choose another name.")
    try:
        descriptor, draft = tempfile.mkstemp(prefix=f".{path.name[:100]}.", dir=path.parent)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            with (
                zstandard.ZstdCompressor(write_checksum=True).stream_writer(file, closefd=False) as packed,
                tarfile.open(fileobj=packed, mode="w|") as tar,
            ):
                writer = Writer(tar, is_private=not os.fstat(descriptor).st_mode & 0o077)
                yield writer
                writer.end()
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        Path(draft).unlink(missing_ok=True)


class Reader:
    """The file stays open, so that what is restored is what was checked, even if a new backup takes its name."""

    def __init__(self, path: Path, file: IO[bytes]) -> None:
        self.path, self._file = path, file
        self.manifest = self._read_manifest()

    def verify(self) -> None:
        digest, is_whole = hashlib.sha256(), False
        try:
            for member, content in self.members():
                if member.name == _DIGEST:
                    is_whole = content.read(100) == digest.hexdigest().encode()
                else:
                    _hash_member(digest, member, content)
                    is_whole = False
        except _DAMAGE:
            is_whole = False
        if not is_whole:
            raise self._damaged()

    def members(self) -> Iterator[tuple[tarfile.TarInfo, IO[bytes]]]:
        self._file.seek(0)
        with (
            zstandard.ZstdDecompressor().stream_reader(self._file, closefd=False) as plain,
            tarfile.open(fileobj=plain, mode="r|") as tar,
        ):
            for member in tar:
                if not member.isfile() or not (content := tar.extractfile(member)):
                    raise tarfile.ReadError(member.name)
                yield member, content

    def _read_manifest(self) -> Manifest:
        try:
            for member, content in self.members():
                if member.name != MANIFEST:
                    break
                text = content.read(_MOST_MANIFEST_BYTES)
                if (found := msgspec.json.decode(text, type=_Format).format) > FORMAT:
                    raise ConfigError(
                        f"{self.path} has format {found}, from a later release. Upgrade Boundwatch."
                    )
                return msgspec.json.decode(text, type=Manifest)
        except _DAMAGE:
            pass
        raise ConfigError(f"{self.path} is not a Boundwatch backup, or its start is damaged.")

    def _damaged(self) -> ConfigError:
        return ConfigError(f"{self.path} is damaged or cut short: its checksum does not match.")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[Reader]:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise ConfigError(f"{path} is not a plain file.")
        file = path.open("rb")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        yield Reader(path, file)


def _may_replace(path: Path) -> bool:
    try:
        with reading(path):
            return True
    except ConfigError:
        return path.is_file() and not path.stat().st_size  # as mktemp leaves it


def _hash_member(digest: "hashlib._Hash", member: tarfile.TarInfo, content: IO[bytes]) -> None:
    digest.update(f"{member.name}\0{member.size}\0".encode(errors="replace"))
    while chunk := content.read(_CHUNK_BYTES):
        digest.update(chunk)
