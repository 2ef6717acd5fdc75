"""The options to try next, from what CMake has just said: its error, and the variables in its cache."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from collectors.detect.cmake_script import Command, Condition, read_commands, terms_of
from collectors.detect.files import Files
from collectors.detect.targets import is_switch

Options = dict[str, str]

_FALSE = re.compile(r"(?i)|0|OFF|NO|FALSE|N|IGNORE|.*NOTFOUND")
_ENTRY = re.compile(r"^((?://.*\n)*)(\w+):(BOOL|STRING|UNINITIALIZED)=(.*)", re.M)
_ERROR = re.compile(r"^CMake Error.*(?:\n(?:[ \t].*|Call Stack.*|))*", re.M)
_PLACE = re.compile(r"(?:CMake Error at |^  )(\S.*?):(\d+) \(\w+\)", re.M)
_NO_GPU_FOR_NATIVE = 'is set to "native", but no'
_NVIDIA, _AMD = r"(?i)cuda|nvidia|geforce", r"(?i)(?<![a-z])(?:hip|rocm|amd|radeon)(?![a-z])"
# No option outranks a plain set(), so the targets are changed once the project has defined them all.
_UNDO_NATIVE = """\
function(undo_native folder)
  get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(chosen TARGET ${target} PROPERTY CUDA_ARCHITECTURES)
    if(chosen STREQUAL "native")
      set_property(TARGET ${target} PROPERTY CUDA_ARCHITECTURES OFF)
    endif()
  endforeach()
  get_property(children DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    undo_native("${child}")
  endforeach()
endfunction()
cmake_language(DEFER CALL undo_native "${CMAKE_CURRENT_SOURCE_DIR}")
"""
UNDO_NATIVE = "CMAKE_PROJECT_INCLUDE"


class _Variable(NamedTuple):
    value: str
    is_flag: bool
    help: str


class Answers:
    def __init__(self, files: Files, source: Path, binary: Path, command: str, options: Options) -> None:
        """What `command` and `options` have set stays as it is."""
        self._files, self._source, self._binary = files, source, binary
        self._is_amd = "HIP_ARCHITECTURES" in command
        fixed = {*re.findall(r"-D\s*(\w+)", command), *options}
        cache = binary / "CMakeCache.txt"
        entries = _ENTRY.findall(cache.read_text(errors="replace") if cache.is_file() else "")
        self._variables = {
            name: _Variable(value, kind == "BOOL", help)
            for help, name, kind, value in entries
            if name not in fixed and not name.startswith("CMAKE_")
        }

    def after_error(self, output: str, architectures: Sequence[str]) -> list[Options]:
        if _NO_GPU_FOR_NATIVE in " ".join(output.split()) and architectures:
            (script := self._binary / "undo-native.cmake").write_text(_UNDO_NATIVE)
            return [{UNDO_NATIVE: str(script)}]
        error = match[0] if (match := _ERROR.search(output)) else ""
        moves = list(self._one_architecture(architectures)) if re.search(r"(?i)arch", error) else []
        for file, line in _PLACE.findall(error):
            conditions = self._conditions.get((file.removeprefix(f"{self._source}/"), int(line)), ())
            moves += (move for condition in reversed(conditions) for move in self._avoiding(condition))
        return [move for move in moves if not self._turns_gpu_off(move)]

    def for_gpu(self) -> list[Options]:
        """Each flag that speaks of the vendor, in its name or else in its help; and each back end to choose."""
        own, other = (_AMD, _NVIDIA) if self._is_amd else (_NVIDIA, _AMD)
        flags = {name: it for name, it in self._variables.items() if it.is_flag}
        rivals = {
            name: "OFF" for name, it in flags.items() if re.search(other, name) and not _is_false(it.value)
        }
        off = [
            name
            for name, it in flags.items()
            if _is_false(it.value) and re.search(f"{own}|gpu", name + it.help)
        ]
        off.sort(key=lambda name: (not is_switch(name, self._is_amd), not re.search(own, name), len(name)))
        choices = [
            {name: value}
            for name, variable in self._variables.items()
            for value in self._choices(name)
            if re.fullmatch(f"{own}|gpu", value) and value != variable.value
        ]
        # A library of headers compiles its kernels only in these.
        users = [
            name
            for name, it in flags.items()
            if _is_false(it.value) and re.search(r"(?i)examples|tests$|testing", name)
        ]
        return [*choices, *({name: "ON"} | rivals for name in off[:3]), *({name: "ON"} for name in users[:2])]

    def _one_architecture(self, architectures: Sequence[str]) -> Iterator[Options]:
        """Some projects have a flag for each. Code for the oldest also compiles for the others."""
        for arch in architectures:
            pattern = rf"(?i)ARCH\w*?(?<!\d){re.escape(arch.removeprefix('sm_'))}$"
            for name in (
                name for name, it in self._variables.items() if it.is_flag and re.search(pattern, name)
            ):
                yield {name: "ON"}
                return

    def _avoiding(self, condition: Condition) -> Iterator[Options]:
        """Each change of one variable that may send CMake down another branch."""
        for term in (term for alternative in terms_of(condition) for term in alternative):
            is_negated = term.startswith("NOT ")
            name, *comparison = term.removeprefix("NOT ").split(" ")
            if not (variable := self._variables.get(name)):
                continue
            was_true = condition.holds != is_negated
            if not comparison and variable.is_flag and _is_false(variable.value) != was_true:
                yield {name: "OFF" if was_true else "ON"}
            elif (
                len(comparison) == 2
                and comparison[0] == "STREQUAL"
                and was_true
                and comparison[1] == variable.value
            ):
                yield from ({name: value} for value in self._choices(name) if value != variable.value)

    def _turns_gpu_off(self, move: Options) -> bool:
        return any(is_switch(name, self._is_amd) and _is_false(value) for name, value in move.items())

    def _choices(self, name: str) -> list[str]:
        return list(self._compared.get(name, {}))

    @cached_property
    def _commands(self) -> list[Command]:
        return read_commands(self._files)

    @cached_property
    def _conditions(self) -> dict[tuple[str, int], tuple[Condition, ...]]:
        return {(command.file, command.line): command.conditions for command in self._commands}

    @cached_property
    def _compared(self) -> dict[str, dict[str, None]]:
        """The words that each variable is compared with."""
        found: dict[str, dict[str, None]] = {}
        for condition in dict.fromkeys(it for command in self._commands for it in command.conditions):
            for term in (term for alternative in terms_of(condition) for term in alternative):
                if match := re.fullmatch(r"(?:NOT )?(\w+) STREQUAL (\w+)", term):
                    found.setdefault(match[1], {})[match[2]] = None
        return found


def _is_false(value: str) -> bool:
    return bool(_FALSE.fullmatch(value))
