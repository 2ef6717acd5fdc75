"""A Makefile that calls nvcc or hipcc: its switches, its GPU targets and its architectures."""

import posixpath
import re
import shlex

from collectors.config.model import CONFIG_FILE
from collectors.detect.draft import JOBS, Draft
from collectors.detect.files import Files
from collectors.detect.makefile import MAKEFILES, REFERENCE, Makefile, Rule
from collectors.detect.targets import AMD_TARGET, cuda_targets, is_switch, nvcc_override
from collectors.errors import ConfigError

_MAX_RULES = 2000
_NVCC = re.compile(r"\bnvcc\b|\$[({]NVCC[)}]")
_HIPCC = re.compile(r"\bhipcc\b|\$[({]HIPCC[)}]")
_CUDA_FLAG = r"(?<!\w)(?:-arch[= ]|--gpu-architecture[= ]|arch=)"
_HIP_FLAG = r"--(?:offload-arch|amdgpu-target)="
_ASKS_THE_NODE = re.compile(r"native|\$\(shell|nvidia-smi|`")
_NOT_A_BUILD = re.compile(r"clean|install|^(?:run|test|check|bench|profile|debug|help|format)$")
_WHY = "or they would depend on the node or the toolkit"


def draft_make(files: Files) -> list[Draft]:
    if not (path := next((name for name in MAKEFILES if name in files), None)):
        return []
    makefile = Makefile(files, path)
    if is_recursive := any(re.search(r"\$[({]MAKE[)}]|\bmake\b", line) for line in makefile.lines):
        for other in files.own:
            if posixpath.basename(other) in MAKEFILES:
                makefile.read(other)
    text = "\n".join(makefile.lines)
    if not _NVCC.search(text) and not _HIPCC.search(text):
        return []
    has_hip_files = any(it.endswith(".hip") for it in files.own) and not any(
        it.endswith(".cu") for it in files.own
    )
    is_amd = not _NVCC.search(text) or bool(_HIPCC.search(text) and has_hip_files)
    draft = Draft(kind="Make", is_amd=is_amd, reasons=[f"{path} builds the GPU code."])
    settings = _switches(makefile, is_amd)
    if settings:
        needed = " and ".join(f"{name}={value}" for name, value in settings.items())
        draft.reasons.append(f"It needs {needed} to turn {'HIP' if is_amd else 'CUDA'} on.")
    goals = [] if is_recursive else _goals(makefile, _HIPCC if is_amd else _NVCC)
    if goals:
        draft.reasons.append("Its first target builds no GPU code, so those that do are named.")
    settings |= _amd_targets(makefile, text, draft) if is_amd else _cuda_targets(makefile, text, files, draft)
    words = [*(f"{name}={value}" for name, value in settings.items()), *goals]
    draft.command = f"make {JOBS} {shlex.join(words)}".strip()
    targets = {target for rule in makefile.rules for target in rule.targets.split()}
    if goal := next((name for name in ("test", "tests", "check") if _runs_something(makefile, name)), None):
        draft.run = shlex.join(["make", *words[: len(settings)], goal])
        draft.has_tests = draft.tests_may_compile = True
    elif "run" in targets:
        draft.run = "make run"
    return [draft]


def _runs_something(makefile: Makefile, target: str) -> bool:
    """Not if it is a program of that name, which the rule only builds."""
    rules = [rule for rule in makefile.rules if target in rule.targets.split()]
    builds_itself = re.compile(rf"-o\s*(?:\$@|{target})(?!\S)")
    return bool(rules) and not any(builds_itself.search(line) for rule in rules for line in rule.recipe)


def _switches(makefile: Makefile, is_amd: bool) -> dict[str, str]:
    found: dict[str, str] = {}
    for test, operands in makefile.conditions:
        if test in ("ifdef", "ifndef"):
            name, value = operands, "1"
        elif match := REFERENCE.search(operands):
            name, value = match[1], re.sub(r"strip|[\s(),$\"']", "", operands.replace(match[0], ""))
        else:
            continue
        defaults = makefile.values.get(name, [])
        if not re.fullmatch(r"\w+", name, re.ASCII) or any(re.search(r"[$/]", it) for it in defaults):
            continue
        if is_switch(name, is_amd) and re.fullmatch(r"(?i)1|y|yes|on|true", value):
            if not defaults or (defaults[0] != value and not (test.endswith("def") and defaults[0])):
                found.setdefault(name, value)
        elif is_switch(name, is_amd) and value == "0" and defaults[:1] == ["0"]:
            found.setdefault(name, "1")
        elif value.lower() in (("hip", "rocm") if is_amd else ("cuda",)) and defaults[:1] != [value]:
            found.setdefault(name, value)
    return found


def _goals(makefile: Makefile, compiler: re.Pattern[str]) -> list[str]:
    """None where the first target leads to the compiler, or where that cannot be told."""
    rules = [rule for rule in makefile.rules[:_MAX_RULES] if not re.match(r"\s*\.[A-Z_]+\s*$", rule.targets)]
    by_target: dict[str, list[Rule]] = {}
    for rule in rules:
        for target in makefile.expand(rule.targets).split():
            by_target.setdefault(target, []).append(rule)
    compiling = {id(rule) for rule in rules if compiler.search(makefile.expand(" ".join(rule.recipe)))}
    first = next((target for target in by_target if "%" not in target and not target.startswith(".")), None)
    is_implicit = any("%" in it.targets or it.targets.startswith(".") for it in rules if id(it) in compiling)
    if not first or is_implicit or any(".DEFAULT_GOAL" in line for line in makefile.lines):
        return []
    reached, waiting = {first}, [first]
    while waiting:
        for rule in by_target.get(waiting.pop(), []):
            prerequisites = set(makefile.expand(rule.prerequisites).split())
            if id(rule) in compiling or any("$" in name for name in prerequisites):
                return []
            waiting += prerequisites - reached
            reached |= prerequisites
    return [
        target
        for target, own in by_target.items()
        if any(id(rule) in compiling for rule in own)
        and re.fullmatch(r"\w[\w./+-]*", target)
        and not _NOT_A_BUILD.search(target)
    ]


def _open_variables(makefile: Makefile, text: str, flag: str) -> dict[str, str]:
    """The variables that give an architecture and have no fixed value, each with the prefix it is given."""
    lists = dict(re.findall(r"\$\(foreach (\w+), ?\$[({](\w+)[)}]", text))
    found: dict[str, str] = {}
    for prefix, name in re.findall(
        rf"{flag}\"?(sm_|compute_|gfx)?\$[({{]([A-Za-z_]\w*)[)}}]", text, re.ASCII
    ):
        name = lists.get(name, name)
        value = makefile.expand(f"$({name})")
        if _ASKS_THE_NODE.search(value) or not re.search(r"\d\d|all", value):
            found.setdefault(name, prefix)
    return found


def _cuda_targets(makefile: Makefile, text: str, files: Files, draft: Draft) -> dict[str, str]:
    targets = cuda_targets(files)
    named = re.findall(r"\b(?:sm|compute)_(\d{2,3}[af]?)\b", text)
    has_native_flag = bool(re.search(rf"{_CUDA_FLAG}(?:native|(?:sm_)?(?:\$\(shell|\$\$\(|`))", text))
    variables = _open_variables(makefile, text, _CUDA_FLAG)
    # An optional variable beside a fixed list is the project's way to narrow that list.
    if variables and (has_native_flag or not named or any(name in makefile.values for name in variables)):
        draft.reasons.append(f"{' and '.join(variables)} names the architectures here, {_WHY}.")
        return {
            name: (prefix == "") * _prefix_for(name, text) + targets[-1] for name, prefix in variables.items()
        }
    if not has_native_flag and re.search(rf"{_CUDA_FLAG}\"?(?:sm_|compute_|all|\$)", text):
        draft.reasons.append("The project names its own architectures.")
        return {}
    # These outputs hold a single architecture.
    is_single = re.search(r"(?<!\S)--?(?:cubin|ptx|E|M|MM)(?!\S)", text)
    targets = list(dict.fromkeys(named)) or targets
    draft.env |= nvcc_override(targets[-1:] if is_single else targets)
    draft.reasons.append(f"NVCC_APPEND_FLAGS names the architectures, {_WHY}.")
    return {}


def _prefix_for(variable: str, text: str) -> str:
    """-gencode takes a virtual architecture where -arch takes a real one."""
    return "compute_" if re.search(rf"(?<![\w-])arch=\$[({{]{variable}[)}}]", text) else "sm_"


def _amd_targets(makefile: Makefile, text: str, draft: Draft) -> dict[str, str]:
    draft.env["HIP_PLATFORM"] = "amd"
    variables = _open_variables(makefile, text, _HIP_FLAG)
    settings = {name: AMD_TARGET.removeprefix(prefix) for name, prefix in variables.items()}
    native = "--offload-arch=native"
    for name, values in makefile.values.items():
        if len(values) == 1 and native in values[0]:
            settings[name] = values[0].replace(native, f"--offload-arch={AMD_TARGET}")
    if settings:
        draft.reasons.append(f"{' and '.join(settings)} names the architectures here, {_WHY}.")
    elif native in text:
        raise ConfigError(
            f"The Makefile passes {native}, which follows the node's GPU, and no variable can replace it. Write "
            f"--offload-arch={AMD_TARGET} there, or a {CONFIG_FILE} with [[build]] and "
            f'sources = ["**/*.hip"] and devices = ["{AMD_TARGET}"].'
        )
    elif re.search(_HIP_FLAG, text):
        draft.reasons.append("The project names its own architectures.")
    else:
        draft.env["HCC_AMDGPU_TARGET"] = AMD_TARGET
        draft.reasons.append(f"HCC_AMDGPU_TARGET names the architectures, {_WHY}.")
    return settings
