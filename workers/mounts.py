"""Which of the node's files a build can see: the system, Python and the toolchain, and none of its secrets."""

import contextlib
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from collectors.processes import import_paths
from workers.environment import COMPILER_VARIABLES, PATH_VARIABLES
from workers.home import home

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/nix", "/gnu/store")
_PRIVATE = ("/run", "/home", "/root", "/etc/boundwatch")
_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_COMPILERS = ("nvcc", "hipcc", "g++", "cmake", "make", "ninja", "python3")
_CHECKOUT = Path(__file__).parents[1]
_PACKAGES = ("collectors", "workers", "compatibility")
_MAX_LINKS = 40


def mount_arguments(env: Mapping[str, str], scratch: Path, secrets: Iterable[Path]) -> list[str]:
    """For bubblewrap. `scratch` becomes /tmp and /var/tmp, so that what is written there takes no memory."""
    private = [*map(Path, (*_PRIVATE, tempfile.gettempdir())), Path.home(), home(), *secrets]
    hidden = {path.resolve() for path in (*private, *_unreadable(Path("/etc"))) if _exists(path)}
    hidden -= {Path("/"), *_TEMPORARY}
    wanted = [path for path in _wanted(env, hidden) if path.is_absolute() and _exists(path)]
    shown = {path.resolve() for path in wanted} - hidden - set(_TEMPORARY)
    links = {link: target for path in wanted for link, target in _links_on_the_way(path)}

    arguments: list[str] = []
    in_sight: dict[Path, bool] = {}
    covers: list[Path] = []
    # Shorter paths first, so that a folder is hidden even inside one that is shown, and the other way round.
    for path in sorted({*shown, *hidden, *links, *_TEMPORARY}, key=lambda it: (len(it.parts), it)):
        is_seen = next((in_sight[parent] for parent in path.parents if parent in in_sight), False)
        if path in _TEMPORARY:
            arguments += ["--bind", str(scratch), str(path)]
        elif path in links:
            arguments += [] if is_seen else ["--symlink", links[path], str(path)]
            continue
        elif path in shown and not is_seen:
            arguments += ["--ro-bind", str(path), str(path)]
        elif path in hidden and is_seen and path.is_dir():
            arguments += ["--tmpfs", str(path)]
            covers.append(path)
        elif path in hidden and is_seen:
            arguments += ["--ro-bind", os.devnull, str(path)]
        in_sight[path] = path in shown
    return arguments + [word for path in covers for word in ("--remount-ro", str(path))]


def _wanted(env: Mapping[str, str], hidden: set[Path]) -> list[Path]:
    """Python and the toolchain often live in a home folder. BOUNDWATCH_SANDBOX_PATHS adds more."""
    names = (*_COMPILERS, *(env[name] for name in COMPILER_VARIABLES if name in env))
    found = (sys.executable, *(shutil.which(name, path=env.get("PATH")) for name in names))
    programs = [Path(program) for program in found if program]
    folders = [Path(it) for name in PATH_VARIABLES for it in env.get(name, "").split(os.pathsep) if it]
    folders += [program.resolve().parent for program in programs]
    # A compiler needs the rest of its installation, but ~/bin must not bring in all of ~.
    shared = {*hidden, *_TEMPORARY, *map(Path, ("/", "/var", "/srv", "/mnt"))}
    shared |= {Path.home() / ".local", Path.home() / ".cargo"}
    paths = [it.parent if it.name in ("bin", "shims") and it.parent not in shared else it for it in folders]
    paths += [*programs, *map(Path, (*_SYSTEM, sys.prefix, sys.base_prefix, "/etc/resolv.conf"))]
    for entry in map(Path, import_paths()):
        # A checkout of ours may also hold the operator's settings.
        is_checkout = entry.resolve() == _CHECKOUT.resolve() and (entry / "pyproject.toml").exists()
        paths += [entry / name for name in _PACKAGES] if is_checkout else [entry]
    extra = os.environ.get("BOUNDWATCH_SANDBOX_PATHS", "").split(os.pathsep)
    return [path for path in paths if path != Path("/")] + [Path(it) for it in extra if it]


def _exists(path: Path) -> bool:
    return os.access(path, os.F_OK)  # Path.exists raises where a folder on the way is closed


def _links_on_the_way(path: Path) -> Iterator[tuple[Path, str]]:
    """Each link that resolving the path passes through, with its target."""
    at, rest = Path("/"), list(path.parts[1:])
    for _ in range(_MAX_LINKS):
        while rest and not (at / rest[0]).is_symlink():
            at = Path(os.path.normpath(at / rest.pop(0)))
        if not rest:
            return
        link = at / rest.pop(0)
        yield link, str(link.readlink())
        at, rest = Path("/"), [*(at / link.readlink()).parts[1:], *rest]


def _unreadable(folder: Path) -> Iterator[Path]:
    """What is closed to other users, as keys and password hashes are. A worker may be their owner."""
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(OSError):
                mode = entry.stat(follow_symlinks=False).st_mode
                if not mode & stat.S_IROTH:
                    yield Path(entry.path)
                elif stat.S_ISDIR(mode):
                    yield from _unreadable(Path(entry.path))
