"""Find nvcc, or install it from NVIDIA's wheels on a machine that has none."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from collectors.errors import ToolError

# Pinned as one package, or nvvm would not match nvcc.
_WHEELS = "cuda-toolkit[nvcc,cccl,cudart,cuobjdump]==13.5.0"


def toolkit_folder(env: Mapping[str, str] = os.environ) -> Path:
    cache = Path(env.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "boundwatch" / f"cuda-{_WHEELS.rpartition('=')[2]}"


def find_nvcc(env: Mapping[str, str] = os.environ) -> Path | None:
    homes = [
        env.get("CUDA_HOME"),
        env.get("CUDA_PATH"),
        "/usr/local/cuda",
        toolkit_folder(env) / "nvidia/cu13",
    ]
    folders = [env.get("PATH", os.defpath), *(f"{home}/bin" for home in homes if home)]
    found = shutil.which("nvcc", path=os.pathsep.join(folders))
    return Path(found) if found else None


def with_compilers(env: Mapping[str, str]) -> dict[str, str]:
    """The environment, with nvcc and hipcc on its PATH if they are installed anywhere usual."""
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    if nvcc := find_nvcc(env):
        folders.append(str(nvcc.parent))
    if (rocm := Path(env.get("ROCM_PATH", "/opt/rocm"), "bin")).is_dir():
        folders.append(str(rocm))
    return {**env, "PATH": os.pathsep.join(dict.fromkeys(folders))}


def nvcc_folder(env: Mapping[str, str]) -> Path | None:
    """Where nvcc really lies, as it says itself: the one on PATH may be a script that runs it."""
    if not (nvcc := find_nvcc(env)):
        return None
    dry_run = [str(nvcc), "--dryrun", "-x", "cu", "-E", os.devnull]
    plan = subprocess.run(dry_run, env=env, capture_output=True, text=True, errors="replace").stderr
    here = (line.partition("=")[2] for line in plan.splitlines() if line.startswith("#$ _HERE_="))
    return Path(next(here, nvcc.resolve().parent), "nvcc").resolve().parent


def find_cuda_tool(name: str, env: Mapping[str, str]) -> Path | None:
    """A program of the same toolkit as nvcc, which may itself be a link or a wrapper script."""
    folders = [env.get("PATH", os.defpath)]
    if nvcc := find_nvcc(env):
        folders.insert(0, str(nvcc.resolve().parent))
        if not (nvcc.resolve().parent / name).exists():
            folders[:0] = map(str, filter(None, [nvcc_folder(env)]))
    found = shutil.which(name, path=os.pathsep.join(folders))
    return Path(found) if found else None


def install_toolkit() -> Path:
    """Put nvcc where `find_nvcc` looks last, and return it."""
    target = toolkit_folder()
    nvcc = target / "nvidia/cu13/bin/nvcc"
    if nvcc.exists():
        return nvcc
    target.parent.mkdir(parents=True, exist_ok=True)
    # Moved into place only when whole, so that an interrupted download leaves nothing behind.
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        staged = Path(scratch, "toolkit")
        command = [*_installer(), "--quiet", "--target", str(staged), _WHEELS]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            cause = (result.stderr.strip().splitlines() or ["the installer failed"])[-1]
            raise ToolError(f"Could not install {_WHEELS}: {cause}")
        root = staged / "nvidia/cu13"
        # The wheels lack the names that -lcudart, CMake and nvcc's own profile look for.
        for link, original in (("lib/libcudart.so", "libcudart.so.13"), ("lib64", "lib")):
            if not (root / link).exists():
                (root / link).symlink_to(original)
        if not nvcc.exists():
            staged.rename(target)
    return nvcc


def _installer() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    if pip := shutil.which("pip3") or shutil.which("pip"):
        return [pip, "install"]
    raise ToolError("nvcc is missing, and there is no pip or uv to fetch it with. Install python3-pip.")
