"""Compile PTX and link cubins with the toolkit's programs, as a driver would."""

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from collectors.builds.toolkit import find_cuda_tool
from collectors.errors import ToolError

_TIMEOUT_SECONDS = 1800
# The options come from inside a binary, so only those that bear on the figures are passed on.
_SAFE_OPTION = re.compile(r"(?<!\S)(?:--?maxrregcount[= ]\d+|-O\d|--opt-level[= ]\d|--device-debug|-g)(?!\S)")


class Ptxas:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    def compile(self, text: bytes, options: str, target: str, separately: bool = False) -> bytes:
        flags = [option.replace(" ", "=") for option in _SAFE_OPTION.findall(options)]
        if b".loc" in text and not {"-g", "--device-debug"}.intersection(flags):
            flags.append("--generate-line-info")
        flags += ["--compile-only"] if separately else []
        return self._run(self.program, {"module.ptx": text}, f"-arch={target}", *flags)

    def link(self, inputs: Sequence[tuple[bytes, str]], target: str) -> bytes:
        """Each input has the ending by which nvlink knows its kind."""
        files = {f"{number}{ending}": content for number, (content, ending) in enumerate(inputs)}
        return self._run(self.program.with_name("nvlink"), files, f"-arch={target}")

    @cached_property
    def program(self) -> Path:
        if ptxas := find_cuda_tool("ptxas", self._env):
            return ptxas
        raise ToolError("there is no ptxas to give its figures. Run `boundwatch toolkit`.")

    def _run(self, tool: Path, files: Mapping[str, bytes], *flags: str) -> bytes:
        with tempfile.TemporaryDirectory(prefix="boundwatch-ptx-") as folder:
            for name, content in files.items():
                Path(folder, name).write_bytes(content)
            command = [str(tool), *flags, *files, "-o", "output"]
            try:
                result = subprocess.run(
                    command, cwd=folder, env=self._env, capture_output=True, timeout=_TIMEOUT_SECONDS
                )
            except (OSError, subprocess.TimeoutExpired) as error:
                raise ToolError(f"{tool.name} did not finish: {error}") from None
            if result.returncode:
                lines = result.stderr.decode(errors="replace").splitlines()
                cause = next((line for line in lines if "error" in line or "fatal" in line), "no message")
                raise ToolError(f"{tool.name} could not compile it: {' '.join(cause.split())[:300]}")
            return Path(folder, "output").read_bytes()
