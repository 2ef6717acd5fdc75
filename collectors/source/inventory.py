"""The kernels that a checkout's files name, read as text. That tells a deleted kernel from one that was not built."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.paths import files_under
from collectors.source.checkout import SUFFIXES
from collectors.source.tokens import without_comments

_MAX_FILE_BYTES = 8 << 20
_MARKS = (b"__global__", b"<<<", b"LaunchKernel", b".jit")
_HEAD = re.compile(r"\b__global__\b([^;{}]{1,4000})\{")
_INNERMOST = re.compile(r"\([^()]*\)")
_NAME_BEFORE_GROUP = re.compile(r"\b(?!__)(\w+)\s*(?:<[^\0]*>)?\s*\0")
_LAUNCH = re.compile(
    r"\b(\w+)\s*(?:<[^;{}]{0,500}?>\s*)?<<<|LaunchKernelGGL[\s(]*(?:HIP_KERNEL_NAME[\s(]*)?(?:\w+::)*(\w+)"
)
_JITTED = re.compile(r"@(?:triton|cuda)\.jit\b.{0,1000}?\bdef (\w+)", re.DOTALL)


class Mentions(NamedTuple):
    defined: frozenset[str] = frozenset()
    launched: frozenset[str] = frozenset()


Inventory = dict[str, Mentions]  # by the path of each source file


def take_inventory(top: Path) -> Inventory:
    files = list(files_under(top))
    environments = tuple(it.removesuffix("pyvenv.cfg") for it in files if it.endswith("/pyvenv.cfg"))
    return {
        path: _mentions(top / path)
        for path in files
        if path.endswith((*SUFFIXES, ".py")) and not path.startswith(environments)
    }


def _mentions(path: Path) -> Mentions:
    content = b""
    with contextlib.suppress(OSError):
        if not path.is_symlink() and path.is_file() and path.stat().st_size < _MAX_FILE_BYTES:
            content = path.read_bytes()
    if not any(mark in content for mark in _MARKS):
        return Mentions()
    text = content.decode(errors="replace")
    if path.suffix == ".py":
        return Mentions(frozenset((*_defined(text), *_JITTED.findall(text))))
    text = without_comments(text)
    return Mentions(frozenset(_defined(text)), frozenset(it[1] or it[2] for it in _LAUNCH.finditer(text)))


def _defined(text: str) -> Iterator[str]:
    for head in _HEAD.findall(text):
        groups = 1
        while groups:
            head, groups = _INNERMOST.subn("\0", head)
        # Attributes and macros with arguments may come first. A name that a macro pastes together is not known.
        if "##" not in head:
            yield from _NAME_BEFORE_GROUP.findall(head)[-1:]
