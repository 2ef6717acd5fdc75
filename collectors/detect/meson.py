"""A Meson project that compiles CUDA or HIP."""

import re
import shlex

from collectors.detect.draft import BUILD_FOLDER, Draft
from collectors.detect.files import Files
from collectors.detect.targets import choose_targets, is_switch

_OPTION = re.compile(r"option\(\s*'([\w-]+)'([^()]*(?:\([^()]*\)[^()]*)*)\)")
_ON = {"boolean": "true", "feature": "enabled"}


def draft_meson(files: Files) -> list[Draft]:
    if "meson.build" not in files:
        return []
    scripts = files.sources([path for path in files.own if path.endswith("meson.build")])
    text = re.sub(r"(?m)(?:^|(?<=\s))#.*", "", "\n".join(scripts.values()))
    is_cuda = bool(re.search(r"'cuda'|nvcc|\.cu'", text))
    if not is_cuda and "hipcc" not in text:
        return []
    draft = Draft(kind="Meson", is_amd=not is_cuda, reasons=["meson.build builds the GPU code."])
    options = _switches(files.text("meson.options") or files.text("meson_options.txt"), draft.is_amd)
    if options:
        draft.reasons.append(f"It needs {' and '.join(options)} to turn the GPU code on.")
    draft.configure = shlex.join(
        ["meson", "setup", BUILD_FOLDER, "--buildtype=release", *(f"-D{it}" for it in options)]
    )
    draft.command = f"ninja -C {BUILD_FOLDER} -k 0"
    draft.pip = ["meson", "ninja"]
    if re.search(r"(?m)^\s*test\(", text):
        draft.run, draft.has_tests = f"meson test -C {BUILD_FOLDER} --no-rebuild", True
    choose_targets(draft, files, text)
    return [draft]


def _switches(declarations: str, is_amd: bool) -> list[str]:
    found = []
    for name, settings in _OPTION.findall(declarations):
        kind = match[1] if (match := re.search(r"type\s*:\s*'(\w+)'", settings)) else ""
        choice = re.search(
            r"choices\s*:\s*\[[^]]*'(hip|rocm)'" if is_amd else r"choices\s*:\s*\[[^]]*'(cuda)'", settings
        )
        if kind in _ON and is_switch(name.replace("-", "_"), is_amd):
            found.append(f"{name}={_ON[kind]}")
        elif choice:
            found.append(f"{name}={choice[1]}")
    return found
