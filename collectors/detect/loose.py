"""A folder of .cu or .hip files with no build of its own."""

import posixpath
import re

from collectors.config.model import CONFIG_FILE
from collectors.detect.draft import Draft, shown
from collectors.detect.files import Files
from collectors.detect.targets import AMD_TARGET, choose_toolkit, cuda_targets
from collectors.errors import ConfigError

_MAX_HEADERS = 400
_PRODUCTS = {"80": "a100", "90": "h100"}
_INCLUDE = re.compile(r'^[ \t]*+#[ \t]*+include[ \t]*+([<"])([^>"\n]+)[>"]', re.M)
_DEVICE_FUNCTION = re.compile(r"__device__[^;{}()=]{1,200}?\b(\w+)\s*+\([^;{}]{0,1000}?\)\s*+([;{])")
_NEEDS = {
    "--extended-lambda": re.compile(r"\]\s*+__(?:host|device)__"),
    "-std=c++20": re.compile(r"#include <(?:concepts|span|ranges|bit|numbers)>|\bconcept \w+ ="),
}


def draft_loose(files: Files) -> list[Draft]:
    code = files.code(files.gpu_paths) | files.code([path for path in files.own if path.endswith(".cpp")])
    hip = [path for path in files.own if _is_hip(path, code.get(path, ""))]
    cuda = [path for path in files.own if path.endswith(".cu") and not _is_hip(path, code.get(path, ""))]
    drafts = [_draft(files, paths, is_amd) for paths, is_amd in ((cuda, False), (hip, True)) if paths]
    for draft in drafts[1:]:
        draft.name = "hip"
    return drafts


def _is_hip(path: str, code: str) -> bool:
    if path.endswith(".cpp"):
        return "hip/hip_runtime.h" in code and "__global__" in code
    is_portable = "cuda_runtime" in code or "__HIP" in code
    return path.endswith(".hip") or (path.endswith(".cu") and "hip/hip_runtime.h" in code and not is_portable)


def _draft(files: Files, paths: list[str], is_amd: bool) -> Draft:
    code, included, folders = _follow_includes(files, paths)
    if user := next(
        (path for path, text in code.items() if re.search(r'include [<"](?:torch|ATen)/', text)), None
    ):
        raise ConfigError(
            f"{shown(user)} needs PyTorch's headers, and no setup.py with a CUDAExtension builds it. Write a "
            f'{CONFIG_FILE} with [[build]], command = "python3 SCRIPT_THAT_BUILDS_IT.py" and '
            'env = { TORCH_CUDA_ARCH_LIST = "8.0;9.0", TORCH_EXTENSIONS_DIR = "extensions" }.'
        )
    sources = [path for path in paths if path not in included] or paths
    draft = Draft(
        kind="HIP files" if is_amd else "CUDA files",
        is_amd=is_amd,
        reasons=[
            f"No build of the project's own was found, so {'hipcc' if is_amd else 'nvcc'} compiles each file."
        ],
        sources=_globs(files, sources),
        flags=[f"-I{folder}" for folder in folders],
    )
    needed = [flag for flag, pattern in _NEEDS.items() if any(map(pattern.search, code.values()))]
    if is_amd:
        draft.flags += [flag for flag in needed if flag.startswith("-std")] or ["-std=c++17"]
        draft.devices = [AMD_TARGET]
        return draft
    draft.flags += needed
    choose_toolkit(draft, files)
    draft.devices = [_PRODUCTS.get(number, f"sm_{number}") for number in cuda_targets(files)]
    if _calls_across_files(code, sources):
        draft.flags.append("-rdc=true")
        draft.reasons.append(
            "Device code calls into other files, so they are linked, and judged after the link."
        )
    return draft


def _follow_includes(files: Files, paths: list[str]) -> tuple[dict[str, str], set[str], list[str]]:
    """The code of the files and of their headers, which files are included, and the folders to search."""
    by_name: dict[str, list[str]] = {}
    for path in files.paths:
        by_name.setdefault(posixpath.basename(path), []).append(path)
    submodules = re.findall(r"^[ \t]*+path[ \t]*+=[ \t]*+(\S+)", files.text(".gitmodules"), re.M)
    code = files.code(paths)
    waiting, limit = list(code), len(code) + _MAX_HEADERS
    included: set[str] = set()
    folders: dict[str, None] = {}
    while waiting:
        path = waiting.pop(0)
        for mark, name in _INCLUDE.findall(code[path]):
            found: str | None = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
            if mark == "<" or found not in files:
                namesakes = by_name.get(posixpath.basename(name), [])
                found = next((it for it in namesakes if f"/{it}".endswith(f"/{name}")), None)
                # A file that happens to be called "vector" or "math.h" must not shadow the system's.
                if found and (mark == '"' or "/" in name or "include/" in found or name.endswith("uh")):
                    folders[found.removesuffix(name).rstrip("/") or "."] = None
                else:
                    found = None
            if found:
                included.add(found)
                if found not in code and len(code) < limit:
                    code |= files.code([found])
                    waiting.append(found)
            # A commit does not list a submodule's files, but a library is included by its own name.
            for submodule in submodules:
                if not found and posixpath.basename(submodule) == name.partition("/")[0]:
                    folders |= dict.fromkeys((submodule, f"{submodule}/include"))
    return code, included, list(folders)


def _calls_across_files(code: dict[str, str], sources: list[str]) -> bool:
    declared: set[str] = set()
    defined: dict[str, set[str]] = {}
    for path, text in code.items():
        if re.search(r"\bextern\s++__(?:device|constant)__", text):
            return True
        for name, end in _DEVICE_FUNCTION.findall(text):
            (declared if end == ";" else defined.setdefault(path, set())).add(name)
    exported = declared & {name for path in sources for name in defined.get(path, ())}
    return any(
        (exported - defined.get(path, set())).intersection(re.findall(r"\b(\w++)\s*+\(", code.get(path, "")))
        for path in sources
    )


def _globs(files: Files, sources: list[str]) -> list[str]:
    """A folder's files as one glob where it takes no others, so that new files are built too."""

    def pattern(path: str) -> str:
        return posixpath.join(posixpath.dirname(path), f"*.{path.rpartition('.')[2]}")

    chosen = set(sources)
    mixed = {pattern(path) for path in files.paths if path not in chosen}
    # A glob has no escapes, and the config trims paths and reads a backslash as a slash.
    globs = (path if pattern(path) in mixed else pattern(path) for path in sources)
    return list(dict.fromkeys(re.sub(r"^\s|[\\\n\ud800-\udfff]", "?", glob) for glob in globs))
