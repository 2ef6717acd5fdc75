"""Python packages: those that scikit-build compiles, and those whose kernels are all Triton or CuPy."""

import re
import shlex
import tomllib
from typing import Any

from collectors.config.model import CONFIG_FILE
from collectors.detect.cmake import draft_cmake
from collectors.detect.draft import BUILD_FOLDER, Draft, shown
from collectors.detect.files import Files
from collectors.errors import ConfigError

PYTEST = "python3 -m pytest"
PYTEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")

_KERNELS = {
    "Triton": re.compile(r"@triton\.(?:jit|autotune)\b"),
    "CuPy": re.compile(
        r"\b(?:cupy|cp)\.(?:Raw(?:Kernel|Module)|(?:Elementwise|Reduction)Kernel)\b|\.rawkernel\b"
    ),
}
_RUNTIMES = {"Triton": ["triton"], "CuPy": ["cupy-cuda13x", "cuda-toolkit[nvrtc,cudart]==13.*"]}
_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.\[\],<>=!~*; '\"()-]*", re.ASCII)


def draft_scikit_build(files: Files) -> list[Draft]:
    required = build_requirements(files)
    if not any(re.match(r"scikit[-_]build", requirement) for requirement in required):
        return []
    settings = _table(files, "tool", "scikit-build")
    source = settings.get("cmake", {}).get("source-dir") if isinstance(settings.get("cmake"), dict) else None
    drafts = draft_cmake(
        files.inside(source.strip("./")) if isinstance(source, str) and source.strip("./") else files
    )
    for draft in drafts:
        options = re.findall(r'-D\w+=(?:"[^"]*"|\S+)', draft.configure or "")
        draft.kind, draft.configure, draft.pip = "scikit-build", None, required
        draft.reasons[0] = "pyproject.toml has scikit-build run CMake."
        draft.env |= {"CMAKE_ARGS": " ".join(options).replace('"', ""), "SKBUILD_BUILD_DIR": BUILD_FOLDER}
        wheels = f"{BUILD_FOLDER}/wheels"
        draft.command = (
            f"pip wheel --verbose --no-build-isolation --no-deps --wheel-dir {wheels} . && rm -r {wheels}"
        )
        draft.run, draft.has_tests = PYTEST, False
    return drafts


def draft_run_time(files: Files) -> list[Draft]:
    """Such kernels are compiled when they are first launched, so there is nothing to build."""
    scripts = [path for path in files.own if path.endswith(".py")]
    likely = sorted(scripts, key=lambda path: not re.search(r"(?i)triton|kernel|ops|cupy|cuda", path))
    code = files.sources(likely)
    kinds = {
        kind: found
        for kind, mark in _KERNELS.items()
        if (found := [it for it in code if mark.search(code[it])])
    }
    if not kinds:
        return []
    name, with_kernels = " and ".join(kinds), [path for found in kinds.values() for path in found]
    programs = [path for path in with_kernels if "__main__" in code[path] and path.isprintable()]
    has_tests = any(map(PYTEST_FILE.search, scripts))
    if not has_tests and not programs:
        raise ConfigError(
            f"Its kernels, as in {shown(with_kernels[0])}, are {name}, and are compiled only when they are launched. "
            f"No test or program that launches them was found. Write a {CONFIG_FILE} with [[build]], "
            'run = "python3 YOUR_PROGRAM.py", simulate = true and devices = ["h100"].'
        )
    uses_torch = any(re.search(r"(?m)^\s*(?:import|from) torch\b", text) for text in code.values())
    own = _requirements(_table(files, "project").get("dependencies"))
    runtimes = [package for kind in kinds for package in _RUNTIMES[kind]]
    each = "; ".join(shlex.join(["python3", f"./{path}"]) for path in programs[:20])
    draft = Draft(
        kind=name,
        reasons=[f"Its kernels are {name}, which compiles them as they are launched."],
        devices=["a100", "h100"],
        env={"PYTHONPATH": "$PWD/src:$PWD"},
        pip=[
            *(it for it in own if not it.startswith("cupy")),
            *runtimes,
            *["torch", "numpy"] * uses_torch,
            *["pytest"] * has_tests,
        ],
        run=f"{PYTEST} --continue-on-collection-errors" if has_tests else each,
        has_tests=True,
    )
    return [draft]


def build_requirements(files: Files) -> list[str]:
    return _requirements(_table(files, "build-system").get("requires"))


def _requirements(listed: object) -> list[str]:
    """Names and versions only: no URL, path or option."""
    items = listed if isinstance(listed, list) else []
    return [item for item in items if isinstance(item, str) and _REQUIREMENT.fullmatch(item)]


def _table(files: Files, *keys: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(files.text("pyproject.toml"))
    except (ValueError, RecursionError):
        return {}
    for key in keys:
        table = table[key] if isinstance(table.get(key), dict) else {}
    return table
