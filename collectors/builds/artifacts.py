"""Which files a build made that may hold kernels."""

import re
from pathlib import Path

from collectors.binaries.scan import is_gpu_binary
from collectors.kernels import Problem
from collectors.paths import files_under, matching

Stamps = dict[str, tuple[int, int, int]]

# What build systems compile to learn about the compiler.
_PROBE = re.compile(
    r"(?:^|/)(?:CMakeFiles/(?:\d+\.\d+[^/]*|CMakeTmp|CMakeScratch|Check[^/.]*|Find[^/.]*)/|CMakeFiles/[^/]+$"
    r"|meson-private/|\.sconf_temp/|\.conf_check_|conftest(?:\.[^/]*)?$|cmTC_|detect_cuda_)"
)


def stamp_files(root: Path) -> Stamps:
    stamps = {}
    for path in files_under(root):
        try:
            status = (root / path).lstat()
        except OSError:
            continue
        stamps[path] = (status.st_ctime_ns, status.st_mtime_ns, status.st_size)
    return stamps


def find_artifacts(root: Path, globs: tuple[str, ...], before: Stamps) -> tuple[list[Path], list[Problem]]:
    """What `globs` name; or, with none, all that is new or changed since `before`."""
    now = stamp_files(root)
    problems: list[Problem] = []
    if not globs:
        # What a build installs into a virtual environment is other people's code.
        environments = tuple(it.removesuffix("pyvenv.cfg") for it in now if it.endswith("/pyvenv.cfg"))
        made = [path for path in now if now[path] != before.get(path) and not path.startswith(environments)]
        return _binaries(root, made), problems
    chosen: list[Path] = []
    for glob in globs:
        paths = [_link_target(root, path) for path in matching(glob, list(now))]
        inside = [path for path in paths if path]
        # A file that is named exactly is read whatever it looks like, so that damage is reported.
        found = [Path(glob)] if inside == [glob] else _binaries(root, inside)
        if not found:
            problems.append(Problem(glob, 'this entry of "artifacts" matches no binary that the build made'))
        chosen += found
    return list(dict.fromkeys(chosen)), problems


def _binaries(root: Path, paths: list[str]) -> list[Path]:
    return [Path(path) for path in paths if not _PROBE.search(path) and is_gpu_binary(root / path)]


def _link_target(root: Path, path: str) -> str | None:
    """libfoo.so is usually a link. One that leaves the checkout is not followed."""
    try:
        target = (root / path).resolve()
    except (OSError, RuntimeError):
        return None
    return str(target.relative_to(root)) if target.is_relative_to(root) and target.is_file() else None
