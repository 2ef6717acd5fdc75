"""The modules that clang has embedded in a host file, as text."""

import os
import re
import shutil
import struct
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path

from collectors.errors import ToolError

SECTION = ".llvmbc"
_MAGIC = b"BC\xc0\xde"
_TIMEOUT_SECONDS = 300


def split_modules(section: bytes) -> Iterator[bytes]:
    """The linker has laid them end to end. Each is a run of blocks that begin with their length in words."""
    start = section.find(_MAGIC)
    while start >= 0:
        end = start + len(_MAGIC)
        while end + 8 <= len(section) and section[end] & 3 == 1:
            end += 8 + 4 * struct.unpack_from("<I", section, end + 4)[0]
        yield section[start:end]
        start = section.find(_MAGIC, end)


class Disassembler:
    """A clang reads its own bitcode and that of older ones."""

    def __init__(self, env: Mapping[str, str]) -> None:
        folders = env.get("PATH", os.defpath).split(os.pathsep)
        if hipcc := shutil.which("hipcc", path=env.get("PATH")):
            rocm = Path(hipcc).resolve().parents[1]
            folders[:0] = [env.get("HIP_CLANG_PATH", ""), f"{rocm}/llvm/bin", f"{rocm}/lib/llvm/bin"]
        found = (
            it for folder in filter(None, folders) for it in sorted(Path(folder).glob("clang*"), reverse=True)
        )
        self._clangs = list(dict.fromkeys(it for it in found if re.fullmatch(r"clang(?:-\d+)?", it.name)))
        self._env = {name: value for name, value in env.items() if name != "CCC_OVERRIDE_OPTIONS"}

    def text(self, module: bytes) -> str:
        for clang in self._clangs:
            command = [
                str(clang),
                "-x",
                "ir",
                "-S",
                "-emit-llvm",
                "-Xclang",
                "-disable-llvm-passes",
                "-o",
                "-",
                "-",
            ]
            try:
                result = subprocess.run(
                    command, input=module, env=self._env, capture_output=True, timeout=_TIMEOUT_SECONDS
                )
            except (OSError, subprocess.TimeoutExpired):
                continue
            if not result.returncode:
                self._clangs.sort(key=lambda it: it != clang)
                return result.stdout.decode(errors="replace")
        raise ToolError("no clang on PATH reads the bitcode that the build made")
