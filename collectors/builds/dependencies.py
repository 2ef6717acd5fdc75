"""Name the dependency for lack of which a build failed, and how to supply it."""

import re
from pathlib import Path

from collectors.builds.libraries import LIBRARIES, library_of
from collectors.builds.log import BuildLog

# conda-forge's names for what GPU projects ask CMake for most.
CONDA_PACKAGES = {
    "boost": "libboost-devel",
    "eigen3": "eigen",
    "fmt": "fmt",
    "gflags": "gflags",
    "glog": "glog",
    "gtest": "gtest",
    "hdf5": "hdf5",
    "mpi": "openmpi",
    "nlohmann_json": "nlohmann_json",
    "opencv": "libopencv",
    "spdlog": "spdlog",
    "tbb": "tbb-devel",
    "zlib": "zlib",
}
# By these, a node is seen to have a package of its own.
_HEADERS = {
    "libboost-devel": "boost/version.hpp",
    "eigen": "eigen3",
    "hdf5": "hdf5*",
    "openmpi": "*/openmpi",
    "nlohmann_json": "nlohmann",
    "libopencv": "opencv[24]",
    "tbb-devel": "tbb",
    "zlib": "zlib.h",
}
_PIP_PACKAGES = {"cv2": "opencv-python", "cupy": "cupy-cuda13x", "yaml": "pyyaml", "skbuild": "scikit-build"}

_DOWNLOAD = re.compile(
    r"(?:Failed to clone repository|unable to access|error: downloading):?\s+'(\S{1,200}?)/?'"
    r"|failed to (?:download from|fetch) `(\S{1,200})`"
)
_SUBMODULE = re.compile(r"The source directory\s+(\S+)\s+does not contain a CMakeLists\.txt")
_PACKAGE = re.compile(
    r'CMake Error at [^\n]*\n\s+(?:Could not find a package configuration file provided by\s+"([\w.+-]+)"'
    r'|By not providing "Find([\w.+-]+)\.cmake"|Could (?:NOT|not) find ([A-Z][\w+-]+))'
    r'|ERROR: Dependency "([\w.+-]+)" not found'
)
_UNSUITABLE = re.compile(
    r'CMake Error(?s:.{0,800}?)so\s+package\s+"([\w.+-]+)"\s+is\s+considered\s+to\s+be\s+NOT\s+FOUND\.'
    r"(?:\s+Reason\s+given\s+by\s+package:)?((?s:.{0,300}?))(?:Call Stack|\Z|\n\n\n)"
)
_MODULE = re.compile(r"No module named '?(\w+)")
_HEADER = re.compile(r"fatal error: '?([\w./+-]+\.(?:h|hpp|cuh|hxx))(?:: No such file|' file not found)")
_LIBRARY = re.compile(
    r"cannot find -l([\w.+-]+)|set to NOTFOUND\.\n.*\n(?:.*\n){0,20}?CUDA_(\w{1,20})_LIBRARY"
)
_FETCH_TOOLKIT = 'Set cuda = "auto" in the build, which fetches a toolkit that has it.'


def missing_dependency(log: BuildLog) -> str | None:
    text = log.text()
    if match := _DOWNLOAD.search(text):
        return (
            f"The build needs the network, to download {match[1] or match[2]}. "
            "On a site, allow it with `boundwatch track --network`."
        )
    if match := _SUBMODULE.search(text):
        folder = "/".join(match[1].split("/")[-2:])
        return f"The build needs {folder}, which is empty. If it is a submodule, run `git submodule update --init`."
    if match := _UNSUITABLE.search(text):
        reason = " ".join(match[2].split())[:200]
        return f"The build needs another {match[1]} than the one that CMake found. {reason}".strip()
    if match := _PACKAGE.search(text):
        name = next(filter(None, match.groups()))
        return f"The build needs the package {name}. {_how_to_supply(name)}"
    if match := _HEADER.search(text):
        library = library_of(match[1])
        if library and not LIBRARIES[library].is_optional:
            return f"The build needs {match[1]}, which this CUDA toolkit lacks. {_FETCH_TOOLKIT}"
        name = library or re.sub(r"\d*(?:[/.].*)?$", "", match[1], count=1)
        return f"The build needs {match[1]}, which is not on its include path. {_how_to_supply(name)}"
    if match := _LIBRARY.search(text):
        name = match[1] or match[2]
        if (library := library_of(f"{name}.h")) and not LIBRARIES[library].is_optional:
            return f"The build needs lib{name}, which this CUDA toolkit lacks. {_FETCH_TOOLKIT}"
        return f"The build needs lib{name}, which the linker cannot find. {_how_to_supply(name)}"
    if match := _MODULE.search(text):
        package = _PIP_PACKAGES.get(match[1], match[1])
        return f'The build needs the Python package {match[1]}. Install it, or add setup = {{ pip = ["{package}"] }}.'
    return None


def is_on_the_node(package: str) -> bool:
    """Only those that a worked-out config asks for are known."""
    pattern = _HEADERS.get(package, package)
    folders = (Path("/usr/include"), Path("/usr/local/include"))
    return package in CONDA_PACKAGES.values() and any(any(folder.glob(pattern)) for folder in folders)


def _how_to_supply(name: str) -> str:
    if re.match(r"(?i)hip|roc|amd", name):
        return "It is a part of ROCm: install it on the node, and set ROCM_PATH if that is not /opt/rocm."
    known = CONDA_PACKAGES.get(name.lower()) or (
        LIBRARIES[name.lower()].package if name.lower() in LIBRARIES else None
    )
    if known:
        return f'Install it on the node, or add setup = {{ conda = ["{known}"] }} to the build.'
    return 'Install it on the node, or name its package on conda-forge in the build\'s setup = { conda = ["..."] }.'
