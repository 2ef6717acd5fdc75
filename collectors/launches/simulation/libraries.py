"""NVIDIA's libraries, which start only on a real driver. Each call of one does nothing, and succeeds."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

_TITLES = {
    "cublas": "cuBLAS",
    "cudnn": "cuDNN",
    "cufft": "cuFFT",
    "curand": "cuRAND",
    "cusparse": "cuSPARSE",
    "cusolver": "cuSOLVER",
    "nccl": "NCCL",
}
_STEMS = "|".join(_TITLES)
# A wheel may add a hash to a library's name.
_FILE = re.compile(rf"lib({_STEMS})(?:Lt|Mg|_\w+)?(?:-\w+)?\.so")
_FUNCTION = re.compile(rf"p?({_STEMS})[A-Z_]")
# These need no GPU, and a program may compare or print what they give.
_LEFT_ALONE = re.compile(r"Get(?:ErrorString|ErrorName|Status(?:String|Name)|Property|CudartVersion)$")
_BARE_VERSIONS = (
    "cudnnGetVersion",
    "cublasLtGetVersion",
    "cufftGetVersion",
    "curandGetVersion",
    "ncclGetVersion",
)

_HEADER_FOLDERS = ("../include", "../../include", "../../include/x86_64-linux-gnu")
_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.S)
_PROTOTYPE = re.compile(rf"\b((?:{_STEMS})\w+)\s*\(([^()]*)\)\s*;")
_POINTER = re.compile(r"\s*(\w+)(?:\s*\*\s*|\s+(?=\w+\[))(\w*)(?:\[\w*\])?\s*")
_FLOAT = re.compile(r"\s*(?:const\s+)?(?:float|double|cu(?:Float|Double)?Complex)\s+\w*\s*")
_MAKES = re.compile(r"Create|Plan|CommInit")
_IS_A_SIZE = re.compile(r"(?i)size|bytes|lwork|count|version")
_WIDTHS = {"int": 4, "size_t": 8, "int64_t": 8}
_NUMBERS = (*_WIDTHS, "void", "float", "double", "cuComplex", "cuDoubleComplex")
_NO_RESULT = re.compile(r"Create|Set|Workspace|(?i: .*(?:workspace|buffer))")
_NEW_HANDLE, _SOME_BYTES = -1, 256


class Output(NamedTuple):
    """What a call leaves behind one of its pointers."""

    position: int  # among the arguments that are not floating-point
    width: int  # 0 for a result that we cannot give
    value: int


def is_replaced(file_name: str) -> bool:
    return bool(_FILE.match(file_name))


def title_of(function: str) -> str | None:
    """The library that a function belongs to, unless the real function is left to run."""
    match = _FUNCTION.match(function)
    is_left = _LEFT_ALONE.search(function) or function in _BARE_VERSIONS
    return _TITLES[match[1]] if match and not is_left else None


def outputs_of(function: str, library: Path) -> list[Output]:
    """A program goes on to use the handles and sizes that it asks for. The library's headers say which they are."""
    stem = (title_of(function) or "").lower()
    parameters = _prototypes(library.parent, stem).get(function, "").split(",")
    outputs = []
    for position, parameter in enumerate(it for it in parameters if not _FLOAT.fullmatch(it)):
        if not (pointer := _POINTER.fullmatch(parameter)):
            continue
        kind, name = pointer.groups()
        if kind in _WIDTHS and _IS_A_SIZE.search(name):
            outputs.append(Output(position, _WIDTHS[kind], _SOME_BYTES if kind == "size_t" else 1))
        elif kind == "cufftHandle":
            outputs.append(Output(position, 4, 1))
        elif kind.startswith(stem) and kind.endswith("_t") and _MAKES.search(function) and not outputs:
            outputs.append(Output(position, 8, _NEW_HANDLE))
        elif kind in _NUMBERS and not _NO_RESULT.search(f"{function} {name}"):
            outputs.append(Output(position, 0, 0))
    return outputs


@cache
def _prototypes(folder: Path, stem: str) -> dict[str, str]:
    headers = (path for it in _HEADER_FOLDERS for path in (folder / it).glob(f"{stem}*.h"))
    # cuRAND's largest headers hold only tables.
    texts = (
        it.read_text(errors="replace") for it in headers if it.is_file() and not it.name.startswith("curand_")
    )
    return {
        name: parameters for text in texts for name, parameters in _PROTOTYPE.findall(_COMMENT.sub("", text))
    }
