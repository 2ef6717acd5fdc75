"""A project as a list of file names and a way to read them, be it a folder or a commit."""

import os
import posixpath
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache
from pathlib import Path

from collectors.builds.libraries import OTHERS_CODE
from collectors.checkouts.git import git, read_file
from collectors.checkouts.scratch import checkout_top
from collectors.paths import files_under

_MAX_FILE_BYTES = 1 << 20
# Enough to learn what a project needs, while a huge one does not hold up the planning of its commits.
_MAX_SOURCES_READ = 400
_C_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)


class Files:
    def __init__(self, paths: Iterable[str], read: Callable[[str], bytes | None]) -> None:
        listed = set(paths)
        markers = (
            posixpath.split(path) for path in listed if path.endswith(("/CMakeCache.txt", "/pyvenv.cfg"))
        )
        generated = tuple(f"{folder}/" for folder, _ in markers if f"{folder}/CMakeLists.txt" not in listed)
        self._present = {path for path in listed if not path.startswith(generated)}
        self.paths = sorted(self._present, key=lambda path: (path.count("/"), path))
        self._read = read
        self._texts: dict[str, str] = {}

    def __contains__(self, path: object) -> bool:
        return path in self._present

    @cached_property
    def own(self) -> list[str]:
        """Without the libraries that it carries along. The shallowest come first."""
        return [path for path in self.paths if not OTHERS_CODE.search(path)]

    @cached_property
    def gpu_paths(self) -> list[str]:
        return [path for path in self.own if path.endswith((".cu", ".cuh", ".hip"))]

    def sources(self, paths: list[str]) -> dict[str, str]:
        return {path: self.text(path) for path in paths[:_MAX_SOURCES_READ]}

    def code(self, paths: list[str]) -> dict[str, str]:
        return {path: without_comments(text) for path, text in self.sources(paths).items()}

    def text(self, path: str) -> str:
        """Empty for a file that is missing, huge or unreadable."""
        if path not in self._texts:
            data = (self._read(path) if path in self else None) or b""
            self._texts[path] = data.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\0", "")
        return self._texts[path]

    def inside(self, folder: str) -> "Files":
        paths = (path.removeprefix(f"{folder}/") for path in self.paths if path.startswith(f"{folder}/"))
        return Files(paths, lambda path: self._read(f"{folder}/{path}"))


def without_comments(source: str) -> str:
    return _C_COMMENT.sub(lambda match: match[1] or " ", source)


def folder_files(folder: Path, only_tracked: bool = False) -> Files:
    """What `check` would build: all but what git ignores."""

    def read(path: str) -> bytes | None:
        try:
            file = folder / path
            return file.read_bytes() if file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES else None
        except OSError:
            return None

    if not checkout_top(folder):
        return Files(files_under(folder), read)
    untracked = () if only_tracked else ("--others", "--exclude-standard")
    listing = git(folder, "ls-files", "-z", "--cached", *untracked)
    paths = (os.fsdecode(path) for path in listing.split(b"\0") if path)
    return Files((path for path in paths if os.path.lexists(folder / path)), read)


def commit_files(repository: Path, sha: str) -> Files:
    entries = {}
    for entry in git(repository, "ls-tree", "-r", "-l", "-z", "--full-tree", sha).split(b"\0")[:-1]:
        header, _, path = os.fsdecode(entry).partition("\t")
        entries[path] = header.split()

    def read(path: str) -> bytes | None:
        mode, kind, blob, size = entries[path]
        if mode == "120000":
            data = None if "\n" in path else read_file(repository, sha, path)
            return data if data and len(data) <= _MAX_FILE_BYTES else None
        return _blob(repository, blob) if kind == "blob" and int(size) <= _MAX_FILE_BYTES else None

    return Files(entries, read)


@lru_cache(maxsize=1024)
def _blob(repository: Path, name: str) -> bytes:
    """Neighbouring commits share nearly all their files."""
    return git(repository, "cat-file", "blob", name)
