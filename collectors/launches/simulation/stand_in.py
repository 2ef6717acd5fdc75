"""Build the stand-in on the node, and give the variables that put it into a program."""

import ctypes
import ctypes.util
import os
import platform
import shutil
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile
from pathlib import Path

from collectors.builds.toolkit import find_cuda_tool, toolkit_folder
from collectors.errors import ToolError
from collectors.launches.simulation.functions import Functions, Operation, driver_functions
from collectors.launches.trace import library as tracer

NATIVE = Path(__file__).with_name("native")

_FLAGS = ("-O1", "-fno-threadsafe-statics", "-fvisibility=hidden", "-Wl,--as-needed", f"-I{tracer.NATIVE}")
_HOOK = Path(__file__).with_name("python") / "sitecustomize.py"
_GPU_CHOICES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
# A tuner must not keep simulated times for a real GPU to use, nor a compiler one device's code for another.
_CACHES = (
    "TRITON_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TORCH_EXTENSIONS_DIR",
    "PYTORCH_KERNEL_CACHE_PATH",
    "CUPY_CACHE_DIR",
    "NUMBA_CACHE_DIR",
)


class _Row(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("for_driver", ctypes.c_size_t), ("for_runtime", ctypes.c_size_t))


class StandIn:
    def __init__(self, folder: Path, env: Mapping[str, str]) -> None:
        """Raises ToolError if it cannot be built."""
        if platform.machine() != "x86_64":
            raise ToolError(f"Simulation needs an x86-64 node, and this one is {platform.machine()}.")
        self._folder, self._env = folder, env
        with ThreadPoolExecutor() as pool:
            driver = pool.submit(_build_driver, folder, env)
            self._library, self._loader = pool.map(self._build, ("stand_in", "loader"))
            self._driver = driver.result()
        (folder / "python").mkdir()
        shutil.copy(_HOOK, folder / "python")
        self.functions = Functions(_operations(self._library))
        ptxas = find_cuda_tool("ptxas", env)
        self._toolkit = ptxas.resolve().parents[1] if ptxas else None

    def environment(self, device: str, socket: Path, records: Path, caches: Path) -> dict[str, str]:
        env = {name: value for name, value in self._env.items() if name not in _GPU_CHOICES}
        # A toolkit from wheels is not on the loader's path.
        toolkit = (
            [str(self._toolkit / it) for it in ("lib64", "lib")]
            if self._toolkit and self._toolkit != Path("/usr")
            else []
        )
        return {
            **env,
            **{name: str(caches / name.lower()) for name in _CACHES},
            "LD_AUDIT": _joined(env, "LD_AUDIT", str(self._loader)),
            "LD_PRELOAD": _joined(env, "LD_PRELOAD", str(self._library)),
            "LD_LIBRARY_PATH": _joined(env, "LD_LIBRARY_PATH", str(self._driver.parent), *toolkit),
            "LIBRARY_PATH": _joined(env, "LIBRARY_PATH", str(self._driver.parent)),
            "ASAN_OPTIONS": _joined(env, "ASAN_OPTIONS", "verify_asan_link_order=0", "detect_leaks=0"),
            "TRITON_LIBCUDA_PATH": str(self._driver.parent),
            "BOUNDWATCH_SIMULATED_DEVICE": device,
            "BOUNDWATCH_SIMULATION_DRIVER": str(self._driver),
            "BOUNDWATCH_SIMULATION_PYTHON": str(self._folder / "python"),
            "BOUNDWATCH_SIMULATION_SOCKET": str(socket),
            "BOUNDWATCH_TRACE_FOLDER": str(records),
        }

    def _build(self, name: str) -> Path:
        library = self._folder / f"libboundwatch-{name}.so"
        return tracer.compile_library(NATIVE / f"{name}.cpp", library, self._env, "simulator", *_FLAGS)


def with_driver_to_link(env: Mapping[str, str], folder: Path) -> Mapping[str, str]:
    """A node with no driver has no libcuda.so for -lcuda, unless its toolkit has the stub."""
    if ctypes.util.find_library("cuda"):
        return env
    # CMake remembers where it found the library, so that place must last. It has no libcuda.so.1 to be loaded.
    stubs = toolkit_folder(env).with_name("stubs")
    try:
        driver = _build_driver(folder, env)
        stubs.mkdir(parents=True, exist_ok=True)
        Path(shutil.copy(driver, stubs / folder.name)).replace(stubs / "libcuda.so")
    except (ToolError, OSError):
        return env  # a build that needs it will say so
    paths = {"LIBRARY_PATH": stubs, "CMAKE_LIBRARY_PATH": stubs, "LD_LIBRARY_PATH": driver.parent}
    return {**env, **{name: _joined(env, name, str(path)) for name, path in paths.items()}}


def _build_driver(folder: Path, env: Mapping[str, str]) -> Path:
    """A libcuda with every function's name. Each says that there is no device, until the loader redirects it."""
    (folder := folder / "driver").mkdir()
    aliases = (f'int {name}() __attribute__((alias("no_device")));' for name in sorted(driver_functions()))
    source = folder / "driver.cpp"
    source.write_text("\n".join(['extern "C" {', "static int no_device() { return 100; }", *aliases, "}"]))
    flags = ("-Wl,-soname,libcuda.so.1", "-Wl,--as-needed")
    driver = tracer.compile_library(source, folder / "libcuda.so.1", env, "simulator", *flags)
    (folder / "libcuda.so").symlink_to(driver.name)
    return driver


def _operations(library: Path) -> dict[str, Operation]:
    try:
        table = ctypes.pointer(_Row.in_dll(ctypes.CDLL(str(library)), "boundwatch_operations"))
    except OSError as error:
        raise ToolError(f"The simulator cannot be loaded: {error}.") from None
    rows = list(takewhile(lambda row: row.name, (table[n] for n in count())))
    base = rows[0].for_driver
    return {row.name.decode(): Operation(row.for_driver - base, row.for_runtime - base) for row in rows}


def _joined(env: Mapping[str, str], name: str, *more: str) -> str:
    return os.pathsep.join(filter(None, [env.get(name), *more]))
