"""Copy a working tree as it stands, so that a build can neither change it nor lean on old outputs."""

import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from collectors.binaries.scan import is_gpu_binary
from collectors.checkouts.git import find_commit, git, git_text
from collectors.errors import GitError, ToolError

# These record absolute paths, so a copy of them would build the original's files.
_BOUND_TO_THEIR_PLACE = ("CMakeCache.txt", "pyvenv.cfg", "meson-private")
_TRACKED, _UNTRACKED = ("--cached",), ("--others", "--exclude-standard")
_SOURCE = re.compile(r"\.(?:cuh?|hip|[ch](?:pp|xx)?|cc|hh|inl|inc|ipp|tpp)$")
# By CMake when it is run in place, and by `nvcc --keep`.
_MADE = re.compile(r"(?:^|/)CMakeFiles/|\.(?:cudafe\d\.[\w.]+|fatbin\.c|reg\.c)$")


def checkout_top(folder: Path) -> Path | None:
    """The top of the git checkout that `folder` is a part of. An ignored folder is no part of one."""
    try:
        top = Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").rstrip(b"\n")))
        return top if git(folder, "ls-files", "--cached", "--others", "--exclude-standard") else None
    except GitError:
        return None


def copy_working_tree(top: Path, destination: Path, is_checkout: bool, only_tracked: bool = False) -> None:
    """All but what git ignores: what a commit of everything would hold. Or else only what git tracks."""
    destination.mkdir(parents=True, exist_ok=True)
    if is_checkout and (head := find_commit(top, "HEAD")):
        _borrow_history(top, destination, head)
    paths = list(
        _listed_by_git(top, *_TRACKED, *(() if only_tracked else _UNTRACKED))
        if is_checkout
        else _all_files(top, destination)
    )
    stale = tuple(_build_folders(paths))
    for path in paths:
        source, target = top / path, destination / path
        if path.startswith(stale) or path == "CMakeCache.txt":
            continue
        try:
            _copy(source, target, top, only_tracked)
        except OSError as error:
            raise ToolError(f"Cannot copy {source} to build it elsewhere: {error.strerror}.") from None


def untracked_sources(top: Path) -> Iterator[str]:
    """Of its submodules too. Left out are what git ignores, and what a build has plainly made."""
    untracked, tracked = list(_listed_by_git(top, *_UNTRACKED)), list(_listed_by_git(top, *_TRACKED))
    made = tuple(_build_folders(untracked + tracked))
    yield from (
        it for it in untracked if _SOURCE.search(it) and not (it.startswith(made) or _MADE.search(it))
    )
    for path in tracked:
        if not (top / path).is_symlink() and (top / path / ".git").exists():
            yield from (f"{path}/{it}" for it in untracked_sources(top / path))


def _copy(source: Path, target: Path, top: Path, only_tracked: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_symlink():
        # A relative link out of the tree would dangle in the copy.
        pointee = Path(os.path.normpath(source.parent / source.readlink()))
        target.symlink_to(os.path.relpath(pointee, source.parent) if pointee.is_relative_to(top) else pointee)
    elif source.is_dir():  # a submodule
        copy_working_tree(source, target, (source / ".git").exists(), only_tracked)
    elif source.is_file():
        shutil.copy2(source, target)
        if is_gpu_binary(target):
            os.utime(target, (1, 1))  # older than any source, so that make builds it again


def _borrow_history(top: Path, destination: Path, head: str) -> None:
    """Builds often ask git for a version. This `.git` reads the original's objects, and writes its own."""
    git(destination, "init", "--quiet", "--template=")
    original = top / git_text(top, "rev-parse", "--git-common-dir")
    (destination / ".git/objects/info/alternates").write_bytes(os.fsencode(original / "objects") + b"\n")
    if (original / "shallow").exists():
        shutil.copy(original / "shallow", destination / ".git/shallow")
    tags = git(top, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    git(destination, "update-ref", "--stdin", stdin=tags)
    git(destination, "update-ref", "--no-deref", "HEAD", head)
    git(destination, "read-tree", head)


def _listed_by_git(top: Path, *which: str) -> Iterator[str]:
    listing = git(top, "ls-files", "-z", *which)
    return iter(dict.fromkeys(os.fsdecode(path) for path in listing.split(b"\0") if path))


def _all_files(top: Path, destination: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(top):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if name != ".git" and Path(parent, name) != destination.parent]
        yield from (os.path.relpath(Path(parent, name), top) for name in names + links)


def _build_folders(paths: list[str]) -> set[str]:
    markers = [f"/{marker}" for marker in _BOUND_TO_THEIR_PLACE]
    folders = {path[: path.index(marker) + 1] for path in paths for marker in markers if marker in path}
    # A folder that was configured in place holds sources too.
    return {folder for folder in folders if f"{folder}CMakeLists.txt" not in paths}
