"""The CUDA libraries that a project includes or links, beyond the runtime."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from collectors.paths import files_under


class Library(NamedTuple):
    header: str  # by which a toolkit is seen to have it
    package: str  # on conda-forge
    headers: str  # a pattern for all that bring it in
    is_optional: bool = False  # projects offer it behind a switch, and it is large


_TORCH = r"ATen/cuda/\w+"  # its headers include these libraries' own
LIBRARIES = {
    "cublas": Library("cublas_v2.h", "libcublas-dev", rf"cublas\w*|cusolver\w*|{_TORCH}"),
    "cudnn": Library("cudnn.h", "libcudnn-dev", r"cudnn", is_optional=True),
    "cufft": Library("cufft.h", "libcufft-dev", r"cufft\w*"),
    "cupti": Library("cupti.h", "cuda-cupti-dev", r"cupti\w*"),
    "curand": Library("curand.h", "libcurand-dev", r"curand\w*"),
    "cusolver": Library("cusolverDn.h", "libcusolver-dev", rf"cusolver\w*|{_TORCH}"),
    "cusparse": Library("cusparse.h", "libcusparse-dev", rf"cusparse(?:_v2)?|cusolver\w*|{_TORCH}"),
    "nccl": Library("nccl.h", "nccl", r"nccl", is_optional=True),
    "npp": Library("npp.h", "libnpp-dev", r"npp\w*"),
    "nvjpeg": Library("nvjpeg.h", "libnvjpeg-dev", r"nvjpeg"),
    "nvml": Library("nvml.h", "cuda-nvml-dev", r"nvml"),
    "nvrtc": Library("nvrtc.h", "cuda-nvrtc-dev", r"nvrtc"),
    "nvtx": Library("nvtx3/nvToolsExt.h", "cuda-nvtx-dev", r"(?:nvtx3/)?nvToolsExt\w*"),
    "profiler": Library("cuda_profiler_api.h", "cuda-profiler-api", r"cuda_profiler_api|cudaProfiler"),
}

_MAX_FILE_BYTES = 4 << 20
_SOURCE = re.compile(r"\.(?:cuh?|[ch](?:pp|xx)?|cc|hh|inl)$")
_BUILD_FILE = re.compile(r"(?:^|/)(?:CMakeLists\.txt|(?:GNU)?[Mm]akefile|meson\.build)$|\.(?:mk|cmake)$")
OTHERS_CODE = re.compile(
    r"(?:^|/)(?:\.[^/]+|(?:third|3rd)[_-]?party|extern(?:als?)?|vendor(?:ed)?|_?deps|dependencies|submodules"
    r"|node_modules|site-packages|CMakeFiles)/",
    re.IGNORECASE,
)
_DIRECTIVE = re.compile(rb"""\#[ \t]*+(if|endif|include[ \t]*+[<"]((?:cu|n[cpv]|ATen)[\w/]++)\.h)""")
_GUARD = re.compile(rb"#\s*ifndef\s+(\w+)\s*#\s*define\s+\1\b")
_LINKED = re.compile(rb"(?:CUDA::|\$\{CUDA_|(?<!\S)-l)(cublas|cufft|curand|cusolver|cusparse|nvrtc)", re.I)


def library_of(header: str) -> str | None:
    """The one that provides a header such as cublasLt.h."""
    found = _brought_in_by(header.removesuffix(".h"))
    return next((name for name in found if header.startswith(name)), next(iter(found), None))


def included_libraries(root: Path) -> list[str]:
    found: set[str] = set()
    for path in files_under(root):
        is_source = bool(_SOURCE.search(path))
        if (is_source or _BUILD_FILE.search(path)) and not OTHERS_CODE.search(path):
            with contextlib.suppress(OSError):
                if (root / path).is_file() and (root / path).stat().st_size < _MAX_FILE_BYTES:
                    text = (root / path).read_bytes()
                    found.update(
                        _included(text)
                        if is_source
                        else (it.decode().lower() for it in _LINKED.findall(text))
                    )
    return sorted(found)


def _included(source: bytes) -> Iterator[str]:
    depth = -1 if _GUARD.search(source) else 0
    for directive, header in _DIRECTIVE.findall(source):
        depth += (directive == b"if") - (directive == b"endif")
        names = _brought_in_by(header.decode()) if header else []
        yield from (name for name in names if depth <= 0 or not LIBRARIES[name].is_optional)


def _brought_in_by(stem: str) -> list[str]:
    return [name for name, library in LIBRARIES.items() if re.fullmatch(library.headers, stem)]
