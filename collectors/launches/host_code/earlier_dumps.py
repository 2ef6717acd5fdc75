"""Keep gcc's dumps in a tree that is built in place, for the files that its next build does not compile again.

A dump is used again only while a binary that it went into is unchanged, byte for byte.
"""

import hashlib
import shutil
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec
import zstandard

from collectors.binaries.scan import display_name
from collectors.builds.host_dumps import DUMP_SUFFIX, ORIGINAL_SUFFIX
from collectors.launches.host_code.dumps import Dumps

FOLDER = ".boundwatch-cache"
_INDEX = "dumps-1.json"


class _Entry(msgspec.Struct):
    name: str  # the dump's digest, and what its own name says of its source
    binaries: list[str]  # their digests
    needs_all: bool = False  # stripped binaries do not say which of them it went into


class EarlierDumps:
    def __init__(self, root: Path, paths: Iterable[Path], changed: Iterable[Path]) -> None:
        """`paths` are the tree's binaries after this build, which made those in `changed`."""
        self._folder = root / FOLDER
        self._digest = cache(lambda name: _digest_of(root / self._paths[name]))
        self._paths = {display_name(path): path for path in paths}
        self._changed = self._paths.keys() & map(display_name, changed)
        self._restored: dict[str, _Entry] = {}

    def restore(self, dumps: Dumps) -> None:
        """One that is damaged is left out, and its file is then reported as not read."""
        present = set(map(self._digest, self._paths.keys() - self._changed))
        fresh = {_name_of(path) for path in dumps.folder.glob(f"*{DUMP_SUFFIX}")}
        for entry in self._entries():
            is_valid = (all if entry.needs_all else any)(it in present for it in entry.binaries)
            # A file that is compiled again to the same bytes has left a new dump.
            if is_valid and entry.name not in fresh and self._unpack(entry.name, dumps.folder):
                self._restored[entry.name] = entry

    def store(self, dumps: Dumps) -> None:
        """Call it once the dumps have been matched to their binaries."""
        self._folder.mkdir(exist_ok=True)
        (self._folder / ".gitignore").write_text("*\n")
        units = dumps.by_path()
        held = {name for unit in units.values() for name in unit.artifacts}
        stripped = self._changed - held
        entries = []
        for path, unit in units.items():
            name = _name_of(path)
            if unit.artifacts:
                entries.append(_Entry(name, sorted(map(self._digest, unit.artifacts))))
            elif name in self._restored:
                entries.append(self._restored[name])
            elif stripped:
                entries.append(_Entry(name, sorted(map(self._digest, stripped)), needs_all=True))
            else:
                continue
            if name not in self._restored:
                self._pack(path, name)
        (self._folder / _INDEX).write_bytes(msgspec.json.encode(entries))
        kept = {entry.name for entry in entries}
        for path in self._folder.glob("*.zst"):
            if Path(path.stem).stem not in kept:
                path.unlink()

    def _entries(self) -> list[_Entry]:
        try:
            entries = msgspec.json.decode((self._folder / _INDEX).read_bytes(), type=list[_Entry])
        except (OSError, msgspec.MsgspecError, UnicodeDecodeError):
            return []
        return [it for it in entries if "/" not in it.name and "\0" not in it.name]

    def _pack(self, dump: Path, name: str) -> None:
        for path in filter(Path.exists, (dump, dump.with_suffix(ORIGINAL_SUFFIX))):
            with path.open("rb") as plain, (self._folder / f"{name}{path.suffix}.zst").open("wb") as packed:
                zstandard.ZstdCompressor(level=1).copy_stream(plain, packed)

    def _unpack(self, name: str, folder: Path) -> bool:
        dump = folder / f"{name}{DUMP_SUFFIX}"
        try:
            for path in (dump, dump.with_suffix(ORIGINAL_SUFFIX)):
                if (packed := self._folder / f"{path.name}.zst").exists():
                    with zstandard.open(packed) as source, path.open("wb") as plain:
                        shutil.copyfileobj(source, plain)
            if _name_of(dump) == name:
                return True
        except (OSError, zstandard.ZstdError):
            pass
        dump.unlink(missing_ok=True)
        return False


def _name_of(dump: Path) -> str:
    """A dump's name is two process ids, and then perhaps its source's name."""
    return ".".join([_digest_of(dump), "kept", *dump.stem.split(".")[2:]])


def _digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
