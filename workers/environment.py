"""The environment of a build: where the compilers are, and nothing else of the worker's."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from collectors.builds.toolkit import with_compilers
from collectors.explain.tools import fetched_nvdisasm_folder

# For the worker's own use of rm and du, wherever the operator's PATH leads.
SYSTEM_PATH = f"{os.defpath}:{os.environ.get('PATH', '')}".rstrip(":")
# Each holds folders, which the sandbox must leave in sight.
PATH_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "CMAKE_PREFIX_PATH"),
    *("CUDA_HOME", "CUDA_PATH", "ROCM_PATH", "HIP_PATH"),
)
COMPILER_VARIABLES = ("CC", "CXX", "CUDACXX", "CUDAHOSTCXX", "NVCC_CCBIN")
GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_PASSED_ON = (
    *(*PATH_VARIABLES, *COMPILER_VARIABLES, *GPU_VARIABLES),
    *("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "HIP_PLATFORM"),
)


_FOR_DOWNLOADS = re.compile(
    r"(?i:(?:https?|no)_proxy)|SSL_CERT_(?:FILE|DIR)|REQUESTS_CA_BUNDLE|PIP_(?:(?:EXTRA_)?INDEX_URL|CERT)"
    r"|BOUNDWATCH_CONDA_CHANNEL|BOUNDWATCH_NO_DOWNLOADS"
)


def download_environment(worker: Mapping[str, str] = os.environ) -> dict[str, str]:
    """How the node reaches its package registries. Only the step before a build gets these."""
    return {name: value for name, value in worker.items() if _FOR_DOWNLOADS.fullmatch(name)}


def build_environment(workspace: Path, worker: Mapping[str, str] = os.environ) -> dict[str, str]:
    """`workspace` as the build sees it."""
    source = with_compilers(worker)
    if nvdisasm := fetched_nvdisasm_folder(worker):
        source["PATH"] += f"{os.pathsep}{nvdisasm}"
    toolchain = {name: source[name] for name in _PASSED_ON if name in source}
    return toolchain | portable_environment(workspace, source)


def portable_environment(workspace: Path, worker: Mapping[str, str] = os.environ) -> dict[str, str]:
    """The part that holds in a container too, whose image has its own compilers."""
    names = worker.get("BOUNDWATCH_BUILD_ENV", "").replace(",", " ").split()
    return {
        "LANG": "C.UTF-8",
        "CI": "true",
        **{name: worker[name] for name in names if name in worker},
        "HOME": f"{workspace}/home",
        "TMPDIR": f"{workspace}/tmp",
    }
