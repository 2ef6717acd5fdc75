"""A build's `setup`: packages that are installed once, and kept for as long as the step stays the same."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from collectors.builds.cache import Cache, key_of
from collectors.builds.chosen_toolkit import in_front
from collectors.builds.conda import install_packages
from collectors.builds.dependencies import is_on_the_node
from collectors.builds.installations import installed
from collectors.builds.log import BuildLog
from collectors.config.model import Build, Setup
from collectors.errors import ToolError
from collectors.processes import run_tree

_DESCRIBE = (
    "import json, sys; print(json.dumps([sys.version, [p for p in sys.path if p.endswith('-packages')]]))"
)


@contextlib.contextmanager
def with_setup(
    build: Build, root: Path, env: Mapping[str, str], cache: Cache, log: BuildLog
) -> Iterator[dict[str, str]]:
    """The environment in which the build finds the packages."""
    if (setup := build.setup) and setup.is_optional:
        setup = replace(setup, conda=tuple(package for package in setup.conda if not is_on_the_node(package)))
    if not setup or not (setup.command or setup.conda):
        yield dict(env)
        return
    with contextlib.ExitStack() as stack:
        try:
            files = {name: cache.digest_of(root / name) for name in named_files(setup, root)}
            python = _python(env) if setup.command else None
            key = key_of(setup.command, setup.conda, files, build.image, build.cuda, python)
            install = partial(_install, setup, root, env, build.timeout_seconds, log)
            env = _finding(setup, stack.enter_context(installed(cache, f"setup-{key[:16]}", install)), env)
        except ToolError as error:
            if not setup.is_optional:
                raise
            log.say(f"{error} What the node has may still do.")
            log.notable_lines.clear()
        yield dict(env)


def named_files(setup: Setup, root: Path) -> list[str]:
    """The step sees only these of the checkout, so it cannot depend on any other."""
    paths = ((word, (root / word).resolve()) for word in _possible_names(setup))
    return [word for word, path in paths if path.is_relative_to(root.resolve()) and path.is_file()]


def may_read_the_checkout(setup: Setup, top: Path, folder: str) -> bool:
    """A link counts wherever it points, since it may lead somewhere else inside a sandbox."""
    names = [Path(folder, word) for word in _possible_names(setup)]
    steps = {step for name in names for step in (name, *name.parents[:-1])}
    return any((top / step).is_symlink() for step in steps) or bool(named_files(setup, top / folder))


def _possible_names(setup: Setup) -> list[str]:
    words = sorted(set(re.findall(r"[\w.+@/-]+", setup.command)))
    return [word for word in words if len(word) < 250 and ".." not in word and word[0] != "/"]


def _finding(setup: Setup, prefix: Path, env: Mapping[str, str]) -> dict[str, str]:
    folders = {
        "PATH": [prefix / "venv/bin", prefix / "bin"],
        "CMAKE_PREFIX_PATH": [prefix],
        "PKG_CONFIG_PATH": [prefix / "lib/pkgconfig"],
        "CPATH": [prefix / "include"],
        "LIBRARY_PATH": [prefix / "lib"],
    }
    found = {name: in_front(env, name, *own) for name, own in folders.items()}
    return {
        **env,
        **found,
        "BOUNDWATCH_SETUP": str(prefix),
        **({"VIRTUAL_ENV": f"{prefix}/venv"} if setup.command else {}),
    }


def _python(env: Mapping[str, str]) -> tuple[str, str, list[str]]:
    """The build's Python, its version, and the folders of its packages."""
    python = shutil.which("python3", path=env.get("PATH")) or sys.executable
    result = subprocess.run(
        [python, "-c", _DESCRIBE], env=env, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise ToolError(f'"setup" needs Python, and {python} does not run: {result.stderr.strip()[-200:]}')
    version, folders = json.loads(result.stdout.splitlines()[-1])
    return python, version, folders


def _install(
    setup: Setup, root: Path, env: Mapping[str, str], seconds: int, log: BuildLog, prefix: Path
) -> None:
    if env.get("BOUNDWATCH_NO_DOWNLOADS"):
        raise ToolError('This node has not run the build\'s "setup" yet, and may not download what it needs.')
    log.begin("Setting up")
    prefix.mkdir()
    if setup.conda:
        try:
            install_packages(setup.conda, prefix, env, seconds)
        except ToolError as error:
            raise ToolError(f'"setup" could not install {", ".join(setup.conda)}: {error}.') from None
    if not setup.command:
        return
    env = _finding(setup, prefix, env)
    python, _, inherited = _python(env)
    with tempfile.TemporaryDirectory(prefix="boundwatch-setup-", ignore_cleanup_errors=True) as scratch:
        for name in named_files(setup, root):
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(root / name, Path(scratch, name))
        _run(shlex.join([python, "-m", "venv", f"{prefix}/venv"]), Path(scratch), env, seconds, log)
        # What the node's Python has, such as a PyTorch for its GPU, is not fetched again.
        for folder in prefix.glob("venv/lib/*/site-packages"):
            (folder / "node.pth").write_text(
                "".join(f"import site; site.addsitedir({it!r})\n" for it in inherited)
            )
        _run(setup.command, Path(scratch), {**env, "PIP_NO_CACHE_DIR": "1"}, seconds, log)


def _run(command: str, folder: Path, env: Mapping[str, str], seconds: int, log: BuildLog) -> None:
    log.say(f"$ {command}")
    status = run_tree(["/bin/sh", "-c", command], folder, env, seconds, log.write)
    log.end_line()
    if status is None:
        raise ToolError(
            f'"setup" was ended after {seconds:,} s. Raise the build\'s "timeout" if it needs longer.'
        )
    if status:
        cause = log.tail(2000).strip().rpartition("\n")[2][:300]
        raise ToolError(f'"setup" failed with exit status {status}: {cause}')
    log.notable_lines.clear()
