"""Pick the kind of build that a project has, and write its config."""

import posixpath
import re
from typing import NamedTuple

from msgspec.structs import replace

from collectors.config.model import CONFIG_FILE
from collectors.detect.cargo import draft_cargo
from collectors.detect.cmake import draft_cmake
from collectors.detect.draft import Draft, as_toml, name_for, quoted
from collectors.detect.files import Files
from collectors.detect.loose import draft_loose
from collectors.detect.make import draft_make
from collectors.detect.makefile import MAKEFILES
from collectors.detect.meson import draft_meson
from collectors.detect.python import draft_run_time, draft_scikit_build
from collectors.detect.pytorch import draft_pytorch
from collectors.detect.subfolders import config_for_the_root, configs_in_subfolders
from collectors.errors import ConfigError

_MAX_FOLDERS = 200
_MAX_BUILDS = 30
_BUILD_FILES = ("CMakeLists.txt", "setup.py", "meson.build", *MAKEFILES)
_NEEDS_PYTHON = re.compile(r"(?i)torch|pybind|nanobind|cython|SKBUILD_PROJECT|package\(Python")
# Builds that we recognise and cannot work out, each with a command to start from.
_OTHER_BUILDS = {
    "MODULE.bazel": "bazel build //... && cp -rL bazel-bin out",
    "WORKSPACE": "bazel build //... && cp -rL bazel-bin out",
    "configure.ac": "autoreconf -i && ./configure && make",
    "SConstruct": "scons",
    "xmake.lua": "xmake",
    "build.rs": "cargo build --release",
    "setup.py": "python3 setup.py build_ext --inplace",
}


class Guess(NamedTuple):
    text: str
    kind: str
    is_written: bool = False  # by the project, in the subfolders that `kind` names


def guess_config(files: Files) -> Guess:
    """Raises ConfigError, which says what to write, where the files do not tell."""
    if paths := configs_in_subfolders(files):
        return Guess(config_for_the_root(files, paths), ", ".join(paths), is_written=True)
    drafts = work_out(files)
    return Guess(as_toml(drafts), kind_of(drafts))


def kind_of(drafts: list[Draft]) -> str:
    return " and ".join(dict.fromkeys(draft.kind for draft in drafts))


def work_out(files: Files) -> list[Draft]:
    drafts = (
        _own_build(files)
        or _named(draft_cargo(files))
        or _python_package(files)
        or _other_build(files)
        or _named(_builds_in_folders(files))
        or draft_loose(files)
        or draft_run_time(files)
    )
    if not drafts:
        raise ConfigError(
            "No .cu or .hip file was found, no Triton or CuPy kernel, and no build for a GPU. "
            f'Write a {CONFIG_FILE}. The shortest is two lines: [[build]] and command = "make".'
        )
    return drafts


def _own_build(files: Files) -> list[Draft]:
    extension = draft_pytorch(files)
    # CMake needs less installed than a Python build does, unless it needs Python's packages itself.
    script = re.sub("#.*", "", files.text("CMakeLists.txt"))
    needs_python = not script or _NEEDS_PYTHON.search(script)
    if needs_python and (drafts := extension or draft_scikit_build(files)):
        return drafts
    drafts = draft_cmake(files)
    if drafts and extension:
        drafts[0].reasons.append("setup.py builds a PyTorch extension too, perhaps with other flags.")
    return drafts or extension or draft_meson(files) or draft_make(files)


def _python_package(files: Files) -> list[Draft]:
    """One that compiles nothing as it is installed. Any .cu file in it is then an extra, or is read at run time."""
    scripts = files.text("setup.py") + files.text("pyproject.toml")
    if not scripts or re.search(r"Extension|ext[_-]modules|cmdclass|nvcc|hipcc", scripts):
        return []
    try:
        return draft_run_time(files)
    except ConfigError:
        if files.gpu_paths:
            return []
        raise


def _other_build(files: Files) -> list[Draft]:
    for name, command in _OTHER_BUILDS.items():
        if files.gpu_paths and re.search(
            r"(?i)nvcc|hipcc|\.cu\b|['\"]cuda['\"]|rules_cuda", files.text(name)
        ):
            raise ConfigError(
                f"{name} builds the GPU code, and such a build cannot be worked out. Write a {CONFIG_FILE} with "
                f"[[build]], command = {quoted(command)} with the options that turn CUDA or HIP on, "
                'and architectures = ["sm_80", "sm_90"].'
            )
    return []


def _builds_in_folders(files: Files) -> list[Draft]:
    folders = dict.fromkeys(
        folder for folder, name in map(posixpath.split, files.own) if folder and name in _BUILD_FILES
    )
    found: list[Draft] = []
    errors = []
    for folder in list(folders)[:_MAX_FOLDERS]:
        is_plain = folder.isprintable() and folder == folder.strip() and "\\" not in folder
        if not is_plain or folder.startswith(tuple(f"{draft.folder}/" for draft in found)):
            continue
        try:
            found += [replace(draft, folder=folder) for draft in _own_build(files.inside(folder))]
        except ConfigError as error:
            errors.append(f"{folder}: {error}")
    if errors and not found:
        raise ConfigError(errors[0])
    left = [*errors, *(f"{draft.folder} has a build too." for draft in found[_MAX_BUILDS:])]
    for draft in found[:1]:
        draft.reasons += [f"Left out: {text}" for text in left]
    return found[:_MAX_BUILDS]


def _named(drafts: list[Draft]) -> list[Draft]:
    """Several builds go by their folders' names."""
    taken: set[str | None] = set()
    for number, draft in enumerate(drafts if len(drafts) > 1 else [], 1):
        name = name_for(draft.folder)
        draft.name = f"{name}-{number}" if name in taken else name
        taken.add(draft.name)
    return drafts
