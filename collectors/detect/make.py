"""A Makefile that calls nvcc or hipcc: its switches, its toolkit and the targets that hold GPU code."""

import posixpath
import re
import shlex

from collectors.detect.draft import JOBS, Draft
from collectors.detect.files import Files
from collectors.detect.makefile import MAKEFILES, REFERENCE, Makefile, Rule
from collectors.detect.targets import choose_targets, is_switch

_MAX_RULES = 2000
_NVCC = re.compile(r"\bnvcc\b|\$[({]NVCC[)}]")
_HIPCC = re.compile(r"\bhipcc\b|\$[({]HIPCC[)}]")
_NOT_A_BUILD = re.compile(r"clean|install|^(?:run|test|check|bench|profile|debug|help|format)$")
_RUNS = {"run", "test", "tests", "check"}
_PLACES = {
    r"/(?:usr/local|opt)/cuda[-\d.]*/?": '"${CUDA_HOME:-/usr/local/cuda}"',
    r"/(?:usr/local|opt)/cuda[-\d.]*/bin/nvcc": "nvcc",
    r"/opt/rocm[-\d.]*(?:/hip)?/?": '"$(hipconfig --path)"',
    r"/opt/rocm[-\d.]*(?:/hip)?/bin/hipcc": "hipcc",
}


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
    has_cuda_files = any(path.endswith(".cu") for path in files.own)
    is_amd = not _NVCC.search(text) or bool(_HIPCC.search(text) and not has_cuda_files)
    draft = Draft(kind="Make", is_amd=is_amd, reasons=[f"{path} builds the GPU code."])
    settings = _switches(makefile, is_amd)
    if settings:
        needed = " and ".join(f"{name}={value}" for name, value in settings.items())
        draft.reasons.append(f"It needs {needed} to turn {'HIP' if is_amd else 'CUDA'} on.")
    goals = [] if is_recursive else _goals(makefile, _HIPCC if is_amd else _NVCC)
    if goals:
        draft.reasons.append("Its first target builds no GPU code, or runs it too, so others are named.")
    choose_targets(draft, files, text)
    if re.search(r"(?<!\S)--?(?:cubin|ptx)(?!\S)", text):  # such a file holds a single architecture
        del draft.architectures[:-1]
    words = [
        *(shlex.quote(f"{name}={value}") for name, value in settings.items()),
        *_toolkit_variables(makefile),
    ]
    draft.command = " ".join(["make -k", JOBS, *words, *map(shlex.quote, goals)])
    targets = {target for rule in makefile.rules for target in rule.targets.split()}
    if goal := next((name for name in ("test", "tests", "check") if _runs_something(makefile, name)), None):
        draft.run = " ".join(["make", *words, goal])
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
    needed = [
        name
        for rule in by_target.get(first or "", [])
        for name in makefile.expand(rule.prerequisites).split()
    ]
    if _RUNS.intersection(needed) and not any("$" in name for name in needed):
        return [name for name in needed if not (name in _RUNS and _runs_something(makefile, name))]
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


def _toolkit_variables(makefile: Makefile) -> list[str]:
    """A Makefile that names a toolkit's usual place would not see the one that the build is given."""
    return [
        f"{name}={word}"
        for name, values in makefile.values.items()
        for pattern, word in _PLACES.items()
        if any(re.fullmatch(rf"(?:\$\(wildcard )?{pattern}\)?", value) for value in values)
    ]
