"""Repositories whose builds cost next to nothing."""

import os
import random
import subprocess
import tempfile
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from collectors.builds.toolkit import with_compilers
from collectors.checkouts.git import git, git_text

Files = dict[str, bytes]

_KERNELS = ("left", "right")
_CONFIG = """[[build]]
command = "sleep 0.2 && test ! -e broken && cp left.bin left.cubin && cp right.bin right.cubin"
devices = ["h100"]

[[launch]]
kernel = "*"
block = [512]
"""
_FITS, _REFUSED = 512, 256


def make_repository(folder: Path, commits: Iterable[Files]) -> Path:
    stream = b""
    for number, files in enumerate(commits):
        stream += b"commit refs/heads/main\ncommitter A <a@example.invalid> %d +0000\n" % (
            1_700_000_000 + number
        )
        stream += _data(b"Commit %d" % number) + _tree(files)
    folder.mkdir(parents=True)
    git(folder, "init", "--quiet", "--bare", "--initial-branch=main")
    git(folder, "fast-import", "--quiet", stdin=stream)
    return folder


def compile_cubins() -> dict[tuple[str, int], bytes]:
    """Each kernel with a bound that its launch fits, and with one that it does not."""
    cubins = {}
    with tempfile.TemporaryDirectory() as folder:
        for kernel, bound in ((kernel, bound) for kernel in _KERNELS for bound in (_FITS, _REFUSED)):
            Path(folder, "k.cu").write_text(
                f"__global__ void __launch_bounds__({bound}) {kernel}(int* p) {{ *p = 1; }}"
            )
            command = ["nvcc", "-arch=sm_90", "-cubin", "k.cu"]
            subprocess.run(command, cwd=folder, env=with_compilers(os.environ), check=True)
            cubins[kernel, bound] = Path(folder, "k.cubin").read_bytes()
    return cubins


def eventful_history(
    count: int, cubins: dict[tuple[str, int], bytes], dice: random.Random
) -> Iterator[Files]:
    """Two kernels break and are mended by turns, and now and then a commit does not build."""
    bounds = dict.fromkeys(_KERNELS, _FITS)
    for _ in range(count):
        files = {"boundwatch.toml": _CONFIG.encode(), **({"broken": b""} if dice.random() < 0.08 else {})}
        yield files | {f"{kernel}.bin": cubins[kernel, bound] for kernel, bound in bounds.items()}
        for kernel, bound in bounds.items():
            if dice.random() < (0.15 if bound == _FITS else 0.3):
                bounds[kernel] = _REFUSED if bound == _FITS else _FITS


def files_of(broken: Collection[str], cubins: dict[tuple[str, int], bytes]) -> Files:
    """Return a commit in which those kernels cannot be launched."""
    built = {f"{it}.bin": cubins[it, _REFUSED if it in broken else _FITS] for it in _KERNELS}
    return {"boundwatch.toml": _CONFIG.encode(), **built}


def add_commit(folder: Path, branch: str, parent: str, files: Files) -> str:
    """Return its hash, which is the same in every run."""
    stream = b"commit refs/heads/%s\ncommitter A <a@example.invalid> 1700000000 +0000\n" % branch.encode()
    stream += _data(b"A change of " + branch.encode()) + b"from %s\n" % parent.encode() + _tree(files)
    git(folder, "fast-import", "--quiet", stdin=stream)
    return git_text(folder, "rev-parse", branch)


def sleeping_history(count: int, seconds: float, cubin: bytes) -> Iterator[Files]:
    """Each build leaves a kernel, so that the site has a report to judge and not an error."""
    config = f'[[build]]\ncommand = "sleep {seconds} && cp k.bin k.cubin"\n'
    for _ in range(count):
        yield {"boundwatch.toml": config.encode(), "k.bin": cubin}


def _tree(files: Files) -> bytes:
    entries = (b"M 644 inline %s\n%s" % (name.encode(), _data(content)) for name, content in files.items())
    return b"deleteall\n" + b"".join(entries)


def _data(content: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(content), content)
