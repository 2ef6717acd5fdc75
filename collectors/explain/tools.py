"""Find and run the vendors' disassemblers. nvdisasm is fetched from NVIDIA's wheel, as nvcc is."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from collectors.builds.toolkit import _WHEELS, _installer, find_cuda_tool, toolkit_folder
from collectors.errors import ToolError

_VERSION = _WHEELS.rpartition("=")[2]
_WHEEL = f"cuda-toolkit[nvdisasm]=={_VERSION}"
_PROGRAMS = "nvidia/cu13/bin"
_TIMEOUT_SECONDS = 900


def fetched_nvdisasm_folder(env: Mapping[str, str]) -> Path | None:
    folder = _target(env) / _PROGRAMS
    return folder if (folder / "nvdisasm").exists() else None


def find_nvdisasm(env: Mapping[str, str]) -> Path | None:
    """Return the toolkit's own, which knows its cubins, or else the one that was fetched."""
    fetched = fetched_nvdisasm_folder(env)
    return find_cuda_tool("nvdisasm", env) or (fetched / "nvdisasm" if fetched else None)


def ensure_nvdisasm(env: Mapping[str, str], progress: Callable[[str], object] = lambda line: None) -> Path:
    if found := find_nvdisasm(env):
        return found
    target = _target(env)
    progress(f"There is no nvdisasm. Installing NVIDIA's wheel into {target}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # Moved into place only when whole, so that an interrupted download leaves nothing behind.
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            staged = Path(scratch, "nvdisasm")
            run_tool([*_installer(), "--quiet", "--target", str(staged), _WHEEL], os.environ)
            if not fetched_nvdisasm_folder(env):
                staged.rename(target)
    except (OSError, ToolError) as error:
        raise ToolError(
            f"There is no nvdisasm, and {_WHEEL} could not be installed ({error}). "
            "Run `boundwatch toolkit` where PyPI is in reach, or put nvdisasm on PATH."
        ) from None
    return target / _PROGRAMS / "nvdisasm"


def find_llvm_tool(name: str, compiler: str | None, env: Mapping[str, str]) -> Path:
    """Return ROCm's, or else that of the compiler's version: an older LLVM may not know the target."""
    path = env.get("PATH", os.defpath)
    hipcc = shutil.which("hipcc", path=path)
    roots = [env.get("ROCM_PATH"), hipcc and Path(hipcc).resolve().parents[1], "/opt/rocm"]
    folders = [f"{root}/{inside}" for root in roots if root for inside in ("llvm/bin", "lib/llvm/bin")]
    version = re.search(r"\d+", compiler or "")
    found = (
        shutil.which(name, path=os.pathsep.join(folders))
        or (version and shutil.which(f"{name}-{version[0]}", path=path))
        or shutil.which(name, path=path)
    )
    if not found:
        raise ToolError(f"There is no {name}. It comes with ROCm, and with Debian's and Ubuntu's llvm.")
    return Path(found)


def run_tool(command: Sequence[str | Path], env: Mapping[str, str], stdin: str = "") -> str:
    name = Path(command[0]).name
    try:
        result = subprocess.run(
            command, input=stdin.encode(), env=env, capture_output=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ToolError(f"{name} did not finish: {error}") from None
    if result.returncode:
        cause = (result.stderr.decode(errors="replace").strip().splitlines() or ["no message"])[-1]
        raise ToolError(f"{name} failed: {' '.join(cause.split())[:300]}")
    return result.stdout.decode(errors="replace")


def _target(env: Mapping[str, str]) -> Path:
    return toolkit_folder(env).with_name(f"nvdisasm-{_VERSION}")
