"""The toolkit that a build's `cuda` asks for: the node's own if that is it, or else one from conda-forge."""

import contextlib
import os
import platform
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

from collectors.builds.cache import Cache
from collectors.builds.conda import NoSuchPackages, install_packages
from collectors.builds.installations import installed, installed_names
from collectors.builds.libraries import LIBRARIES, included_libraries
from collectors.builds.log import BuildLog
from collectors.builds.toolchain import find_tool
from collectors.builds.toolkit import nvcc_folder, with_compilers
from collectors.config.model import FITTING_CUDA, Build
from collectors.errors import ToolError

COULD_NOT_FETCH = "Could not fetch"

_USUAL = "13.0"
_OLDEST_ON_CONDA_FORGE = 12
_PLATFORM = "linux-aarch64" if platform.machine() == "aarch64" else "linux-64"
_COMPILER = (
    *("cuda-nvcc-tools", f"cuda-nvcc-dev_{_PLATFORM}", "cuda-nvvm-impl", "cuda-cccl"),
    *("cuda-cudart-dev", "cuda-driver-dev", "cuda-nvdisasm"),
)
_HOMES = ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CUDA_BIN_PATH")


@contextlib.contextmanager
def with_toolkit(
    build: Build, root: Path, env: Mapping[str, str], cache: Cache, log: BuildLog
) -> Iterator[dict[str, str]]:
    """The environment in which build systems find that toolkit."""
    if not build.cuda:
        yield dict(env)
        return
    libraries, own = included_libraries(root), _Own(with_compilers(env))
    is_fitting = build.cuda == FITTING_CUDA
    if own.home and (is_fitting or is_version(own.version, build.cuda)) and all(map(own.has, libraries)):
        yield {**env, "CUDA_HOME": str(own.home)}
        return
    version = (".".join(own.version.split(".")[:2]) or _USUAL) if is_fitting else build.cuda
    versions = [version, version.partition(".")[0]] if is_fitting else [version]
    with contextlib.ExitStack() as stack:
        try:
            install = partial(_install, versions, libraries, env, build.timeout_seconds, log)
            home = stack.enter_context(installed(cache, _name(version, libraries, cache), install))
        except ToolError as error:
            if not (is_fitting and own.home):
                raise
            log.say(f"{error} The node's own toolkit may still do.")
            yield {**env, "CUDA_HOME": str(own.home)}
            return
        yield {
            **env,
            **dict.fromkeys(_HOMES, str(home)),
            "CUDACXX": str(home / "bin/nvcc"),
            "PATH": in_front(env, "PATH", home / "bin"),
            "CMAKE_PREFIX_PATH": in_front(env, "CMAKE_PREFIX_PATH", home),
            "LD_LIBRARY_PATH": in_front(env, "LD_LIBRARY_PATH", home / "lib64"),
            "LIBRARY_PATH": in_front(env, "LIBRARY_PATH", home / "lib64", home / "lib64/stubs"),
        }


def is_version(actual: str, wanted: str) -> bool:
    """12.9.86 is 12.9, and 12."""
    return f"{actual}.".startswith(f"{wanted}.")


def in_front(env: Mapping[str, str], name: str, *folders: Path) -> str:
    rest = env.get(name, os.defpath if name == "PATH" else "")
    return os.pathsep.join(filter(None, [*map(str, folders), rest]))


class _Own:
    def __init__(self, env: Mapping[str, str]) -> None:
        nvcc = find_tool("nvcc", env)
        programs = nvcc_folder(env) if nvcc else None
        self.version = nvcc.version if nvcc and nvcc.version[0].isdigit() else ""
        self.home = programs.parent if programs else None
        self._includes = [
            Path("/usr/include"),
            *map(Path, filter(None, env.get("CPATH", "").split(os.pathsep))),
        ]
        for pattern in ("include", "targets/*/include", "extras/CUPTI/include") if self.home else ():
            self._includes += self.home.glob(pattern) if self.home else ()

    def has(self, library: str) -> bool:
        return any((folder / LIBRARIES[library].header).exists() for folder in self._includes)


def _name(version: str, libraries: list[str], cache: Cache) -> str:
    """One that is already installed with more libraries will do."""
    parts = [f"cuda-{version}", *libraries]
    larger = (name for name in installed_names(cache) if set(parts) <= set(name.split("+")))
    return min(larger, key=len, default="+".join(parts))


def _install(
    versions: list[str], wanted: list[str], env: Mapping[str, str], seconds: int, log: BuildLog, home: Path
) -> None:
    libraries = home.name.split("+")[1:]
    what = f"CUDA {versions[0]}" + (f" with {', '.join(wanted)}" if wanted else "")
    if int(versions[0].partition(".")[0]) < _OLDEST_ON_CONDA_FORGE:
        raise ToolError(f"This node does not have {what}, and only CUDA 12 and later can be fetched.")
    if env.get("BOUNDWATCH_NO_DOWNLOADS"):
        raise ToolError(f"This node does not have {what}, and may not download it.")
    log.begin(f"Fetching {what}")
    for version in versions:
        packages = [f"cuda-version={version}", *_COMPILER, *(LIBRARIES[name].package for name in libraries)]
        try:
            install_packages(packages, home, env, seconds)
            break
        except NoSuchPackages as error:
            if version == versions[-1]:
                raise ToolError(f"conda-forge does not have {what}: {error}.") from None
        except ToolError as error:
            raise ToolError(f"{COULD_NOT_FETCH} {what}: {error}.") from None
    _lay_out_as_nvidia_does(home)


def _lay_out_as_nvidia_does(home: Path) -> None:
    """nvcc looks under targets/, Makefiles in include/ and lib64/, and conda-forge fills a part of each."""
    for target in home.glob("targets/*-linux"):
        if not (home / "lib64").exists():
            (home / "lib64").symlink_to((target / "lib").relative_to(home))
        for source, pattern, folder in (
            (target / "include", "*", home / "include"),
            (home / "include", "*", target / "include"),
            (
                home / "bin",
                "*",
                target / "bin",
            ),  # FindCUDA runs the nvcc there, which needs its profile beside it
            (home / "lib", "libnccl*", target / "lib"),
            (home / "lib", "libcudnn*", target / "lib"),
        ):
            folder.mkdir(exist_ok=True)
            for path in source.glob(pattern):
                if not os.path.lexists(folder / path.name):
                    (folder / path.name).symlink_to(os.path.relpath(path, folder))
