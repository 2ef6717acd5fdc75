"""A CMake project: the options that turn its GPU code on, and its architectures."""

import re
import shlex
from collections.abc import Iterator
from itertools import takewhile

from collectors.config.model import CONFIG_FILE
from collectors.detect.cmake_script import Command, Condition, read_commands
from collectors.detect.draft import BUILD_FOLDER, JOBS, Draft, quoted
from collectors.detect.files import Files
from collectors.detect.targets import AMD_TARGET, cuda_targets, is_switch, nvcc_override
from collectors.errors import ConfigError

_TRUE = ("ON", "TRUE", "YES", "Y", "1")
_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_ARCH_FLAG = r"(?<!\w)(?:-arch[= ]|--gpu-architecture[= ]|arch=)"
_NUMBER = re.compile(r"(?<![\w.])(\d{2,3}[af]?)(?:-real|-virtual)?(?![\w.])")
_ASKS_THE_NODE = re.compile(r"\bnative\b|\bAuto\b")
_OLDEST_IN_CUDA_13 = 75
_ADDS_TESTS = ("add_test", "gtest_discover_tests", "gtest_add_tests", "catch_discover_tests")
_OFF = ("OFF", "0", "FALSE", "NO")
# No option outranks a plain set(), so the targets are changed once the project has defined them all.
_PIN_SCRIPT = """\
mkdir -p {folder} && cat > {folder}/architectures.cmake <<'END'
function(name_architectures folder)
  get_property(targets DIRECTORY "${{folder}}" PROPERTY BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_property(chosen TARGET ${{target}} PROPERTY {language}_ARCHITECTURES)
    if(chosen STREQUAL "native")
      set_property(TARGET ${{target}} PROPERTY {language}_ARCHITECTURES "{targets}")
    endif()
  endforeach()
  get_property(children DIRECTORY "${{folder}}" PROPERTY SUBDIRECTORIES)
  foreach(child IN LISTS children)
    name_architectures("${{child}}")
  endforeach()
endfunction()
cmake_language(DEFER CALL name_architectures "${{CMAKE_CURRENT_SOURCE_DIR}}")
END
"""


def draft_cmake(files: Files) -> list[Draft]:
    if "CMakeLists.txt" not in files:
        return []
    commands = read_commands(files)
    cuda, hip = _sites(commands, "CUDA"), _sites(commands, "HIP")
    if not cuda and not hip:
        return []
    is_amd = not cuda or (any(_is_certain(it) for it in hip) and not any(_is_certain(it) for it in cuda))
    project = _Project(files, commands, is_amd)
    project.turn_on(hip if is_amd else cuda)
    if cuda and hip and not is_amd:
        project.draft.reasons.append("It can also be built for HIP, which would be a second [[build]].")
    return [project.finish()]


def _sites(commands: list[Command], language: str) -> list[Command]:
    """The commands that bring a language in, the most telling first."""
    packages = ("HIP",) if language == "HIP" else ("CUDA", "CUDATOOLKIT")
    found = [it for it in commands if it.name == "enable_language" and language in it.arguments]
    found += [it for it in commands if it.name == "project" and language in it.arguments[1:]]
    found = found or [
        it for it in commands if it.name == "find_package" and "".join(it.arguments[:1]).upper() in packages
    ]
    word = language.lower()
    return sorted(found, key=lambda it: (not _is_certain(it), not it.is_reached, word not in it.file.lower()))


def _is_certain(command: Command) -> bool:
    return command.is_reached and not command.conditions


class _Project:
    def __init__(self, files: Files, commands: list[Command], is_amd: bool) -> None:
        self.draft = Draft(kind="CMake", is_amd=is_amd, reasons=["CMakeLists.txt builds the GPU code."])
        self._files, self._commands = files, commands
        self._language = "HIP" if is_amd else "CUDA"
        self._options: dict[str, str] = {}
        self._words: list[str] = []  # more arguments, which the shell is to expand
        self._script = ""
        self._defaults: dict[str, str] = {}  # of the variables that -D may set
        self._values: dict[str, list[str]] = {}
        for name, arguments, *_ in commands:
            if name in ("option", "cmake_dependent_option") and arguments:
                self._defaults.setdefault(arguments[0], arguments[2] if len(arguments) > 2 else "OFF")
            elif name == "set" and "CACHE" in arguments[1:]:
                self._defaults.setdefault(arguments[0], ";".join(arguments[1 : arguments.index("CACHE")]))
            elif name == "set" and arguments:
                self._values.setdefault(arguments[0], []).extend(arguments[1:])
            elif name == "list" and arguments[:1] == ("APPEND",) and len(arguments) > 1:
                self._values.setdefault(arguments[1], []).extend(arguments[2:])

    def turn_on(self, sites: list[Command]) -> None:
        site = sites[0]
        if not site.is_reached:
            self._options |= self._by_name(site)
        for condition in site.conditions:
            self._options.update(self._to_satisfy(condition))
        if not self._options and not _is_certain(site):
            self._options |= self._by_name(site)
        # A project may enable the language for all, and still leave its GPU targets to an option.
        for command in self._commands:
            if command.is_reached and any(it.endswith((".cu", ".hip")) for it in command.arguments):
                wanted = (pair for it in command.conditions for pair in self._to_satisfy(it))
                self._options.update(it for it in wanted if is_switch(it[0], self.draft.is_amd))
        if self._options:
            settings = " and ".join(f"{name}={value}" for name, value in self._options.items())
            self.draft.reasons.append(f"It needs {settings} to turn {self._language} on.")
        # A library's own files are left out, as they may hold another project's architectures.
        own = set(self._files.own)
        self._commands = [
            it
            for it in self._commands
            if it.file in own and (it.is_reached or site.is_reached or _is_near(it.file, site.file))
        ]
        if self.draft.is_amd:
            self._choose_amd_targets(site)
        else:
            self._choose_cuda_targets(site)

    def finish(self) -> Draft:
        options = {"CMAKE_BUILD_TYPE": "Release", **self._options}
        words = [f"-D{name}={_shell_word(value)}" for name, value in options.items()] + self._words
        configure = " ".join([f"cmake -S . -B {BUILD_FOLDER}", *words])
        self.draft.command = f"{self._script}{configure} &&\ncmake --build {BUILD_FOLDER} {JOBS}"
        if missing := [name for name in self._required() if name not in options]:
            example = f"{configure} -D{missing[0]}=VALUE && cmake --build {BUILD_FOLDER}"
            raise ConfigError(
                f"CMakeLists.txt stops unless {missing[0]} is set, and its files do not say to what. "
                f"Write a {CONFIG_FILE} with [[build]] and command = {quoted(example)}."
            )
        programs = [it.arguments[0] for it in self._commands if it.name == "add_executable" and it.arguments]
        if any(it.name in ("enable_testing", "add_test") for it in self._commands):
            self.draft.run, self.draft.has_tests = f"ctest --test-dir {BUILD_FOLDER}", self._builds_tests()
        elif programs and re.fullmatch(r"[\w.-]+", programs[0]):
            self.draft.run = f"{BUILD_FOLDER}/{programs[0]}"
        return self.draft

    def _builds_tests(self) -> bool:
        """Tests that are off by default stay off, since they often need what the build does not."""

        def is_off(condition: Condition) -> bool:
            wanted = (name for name, value in self._to_satisfy(condition) if value == "ON")
            return any(
                name not in self._options and self._defaults.get(name, "").upper() in _OFF for name in wanted
            )

        tests = (it for it in self._commands if it.name in _ADDS_TESTS and it.is_reached)
        return any(not any(map(is_off, test.conditions)) for test in tests)

    def _to_satisfy(self, condition: Condition) -> Iterator[tuple[str, str]]:
        words = [_REFERENCE.sub(r"\1", word) for word in condition.words]
        # One alternative that holds is enough, while all must be false for a later branch to be taken.
        alternatives = [it.split(" AND ") for it in " ".join(words).split(" OR ")]
        if condition.holds:
            terms = max(alternatives, key=lambda it: self._language in " ".join(it).upper())
        else:
            terms = [it[0] for it in alternatives if len(it) == 1]
        for term in terms:
            wanted = condition.holds != term.startswith("NOT ")
            name, *comparison = term.removeprefix("NOT ").removeprefix("DEFINED ").split(" ")
            if not self._is_settable(name):
                continue
            default = self._defaults.get(name, "")
            if not comparison and (default.upper() in _TRUE) != wanted:
                if name in self._defaults or is_switch(name, self.draft.is_amd):
                    yield name, "ON" if wanted else "OFF"
            elif len(comparison) == 2 and comparison[0] in ("STREQUAL", "MATCHES") and wanted:
                value = comparison[1]
                if value != default and re.fullmatch(r"(?i)cuda|nvidia|gpu|hip|rocm|amd|on", value):
                    yield name, value

    def _is_settable(self, name: str) -> bool:
        if not _NAME.fullmatch(name) or name.startswith("CMAKE_"):
            return False
        return name in self._defaults or name not in self._values

    def _by_name(self, site: Command) -> dict[str, str]:
        """Where the way to the site cannot be followed, the names have to tell."""
        reached = {it.arguments[0] for it in self._commands if it.is_reached and it.arguments}
        declared = (name for name in self._defaults if name in reached and _NAME.fullmatch(name))
        switches = [name for name in declared if is_switch(name, self.draft.is_amd)]
        if switches:
            name = min(switches, key=lambda it: (self._language not in it.upper(), len(it)))
            return {} if self._defaults[name].upper() in _TRUE else {name: "ON"}
        for command in self._commands:
            match command.name, command.arguments:
                case "set_property", ("CACHE", name, "PROPERTY", "STRINGS", *choices) if _NAME.fullmatch(
                    name
                ):
                    if value := self._language_among(";".join(choices).split(";")):
                        return {name: value}
        # One variable that must be set, and a file for each of its values: backends/cuda/setup.cmake.
        value, required = self._language_among(re.split(r"[/.]", site.file)), self._required()
        return {required[0]: value} if value and len(required) == 1 else {}

    def _language_among(self, words: list[str]) -> str | None:
        return next((word for word in words if word.upper() == self._language), None)

    def _required(self) -> list[str]:
        """The variables without which it stops."""
        names = []
        for command in self._commands:
            if command.is_reached and command.name == "message" and command.arguments[:1] == ("FATAL_ERROR",):
                match command.conditions:
                    case (Condition(("NOT", "DEFINED", name), True),) if self._is_settable(name):
                        names += [] if name in self._defaults else [name]
        return list(dict.fromkeys(names))

    def _choose_cuda_targets(self, site: Command) -> None:
        targets = cuda_targets(self._files)
        flags = " ".join(word for it in self._commands if it.name != "message" for word in it.arguments)
        for_all, for_some = self._chosen_architectures()
        variables = {
            name: f"{'' if prefix else 'sm_'}{targets[-1]}"
            for prefix, name in re.findall(rf"{_ARCH_FLAG}(sm_|compute_)?\$\{{(\w+)\}}", flags)
            if self._is_settable(name) and not self._is_loop_variable(name) and not self._is_named(name)
        }
        has_native_flag = bool(re.search(rf"{_ARCH_FLAG}native", flags))
        is_legacy = site.name == "find_package" and any(
            it.name.startswith("cuda_add_") for it in self._commands
        )
        if site.name == "enable_language" and any(
            it.file == site.file and it.arguments[:1] == ("CMAKE_CUDA_COMPILER",) and it.name != "set"
            for it in self._commands
        ):
            self._words.append('-DCMAKE_CUDA_COMPILER="${CUDACXX:-nvcc}"')
        if variables:
            self._options |= variables
            targets = targets[-1:]
        elif late := self._late_default(site):
            targets = late
        elif not (has_native_flag or _ASKS_THE_NODE.search(for_all + for_some)) and (
            _NUMBER.search(for_all)
            or "all" in for_all
            or re.search(rf"{_ARCH_FLAG}(?:sm_|compute_|all|\$)", flags)
        ):
            self.draft.reasons.append("The project names its own architectures.")
            return
        elif named := [it for it in _NUMBER.findall(for_some) if int(it.rstrip("af")) >= _OLDEST_IN_CUDA_13]:
            targets = list(dict.fromkeys(named))
        if is_legacy and any(it.name == "cuda_select_nvcc_arch_flags" for it in self._commands):
            self.draft.reasons.append("Give cuda_select_nvcc_arch_flags a list: Auto follows the node's GPU.")
        elif has_native_flag or (is_legacy and not variables):
            self.draft.env |= nvcc_override(targets)
        self._set_architectures(";".join(targets), bool(for_some) and "native" not in for_some)

    def _choose_amd_targets(self, site: Command) -> None:
        self.draft.env["HIP_PLATFORM"] = "amd"
        words = " ".join(word for it in self._commands if it.name != "message" for word in it.arguments)
        is_named = bool(re.search(r"gfx\d", words)) and "native" not in " ".join(self._chosen_architectures())
        if site.name == "find_package":
            self._options["CMAKE_CXX_COMPILER"] = "hipcc"
        if is_named:
            self.draft.reasons.append("The project names its own architectures.")
            return
        # ROCm's package reads one or the other, by its version, and hipcc falls back on the variable.
        self._options |= dict.fromkeys(("GPU_TARGETS", "AMDGPU_TARGETS"), AMD_TARGET)
        self.draft.env["HCC_AMDGPU_TARGET"] = AMD_TARGET
        self._set_architectures(AMD_TARGET, False)

    def _set_architectures(self, targets: str, some_are_named: bool) -> None:
        self._options[f"CMAKE_{self._language}_ARCHITECTURES"] = targets
        scope = " for the targets that name none" if some_are_named else ""
        self.draft.reasons.append(
            f"The architectures are named here{scope}, or they would depend on the node or the toolkit."
        )
        if any(self._forces_native(command) for command in self._commands):
            self._script = _PIN_SCRIPT.format(folder=BUILD_FOLDER, language=self._language, targets=targets)
            self._words.append(f'-DCMAKE_PROJECT_INCLUDE="$PWD/{BUILD_FOLDER}/architectures.cmake"')
            self.draft.reasons.append(
                'The project sets "native" whatever it is told, so a script replaces that on each target. '
                f"It can go once the project sets it only if(NOT DEFINED CMAKE_{self._language}_ARCHITECTURES)."
            )

    def _late_default(self, site: Command) -> list[str]:
        """A project's own default never applies once the language is on, as CMake has then set the compiler's."""
        variable = "CMAKE_CUDA_ARCHITECTURES"
        own = [command for command in self._commands if _assigns(command, variable)]
        if len(own) != 1 or site not in self._commands[: self._commands.index(own[0])] or not _yields(own[0]):
            return []
        values = self._expand(" ".join(takewhile(lambda it: it != "CACHE", own[0].arguments[1:])))
        return [match[0] for match in _NUMBER.finditer(values)]

    def _chosen_architectures(self) -> tuple[str, str]:
        """What the project sets for all targets, and for single ones."""
        variable = f"CMAKE_{self._language}_ARCHITECTURES"
        for_all = [" ".join(it.arguments[1:]) for it in self._commands if _assigns(it, variable)]
        for_some = [self._property(command) for command in self._commands]
        return self._expand(" ".join(for_all)), self._expand(" ".join(filter(None, for_some)))

    def _property(self, command: Command) -> str:
        name = f"{self._language}_ARCHITECTURES"
        if command.name not in ("set_target_properties", "set_property") or name not in command.arguments:
            return ""
        values = command.arguments[command.arguments.index(name) + 1 :]
        return " ".join(values if command.name == "set_property" else values[:1])

    def _forces_native(self, command: Command) -> bool:
        variable = f"CMAKE_{self._language}_ARCHITECTURES"
        if not _assigns(command, variable):
            return "native" in self._expand(self._property(command))
        return not _yields(command) and "native" in self._expand(" ".join(command.arguments[1:]))

    def _is_named(self, variable: str) -> bool:
        return bool(re.search(r"\d\d|all", self._expand(f"${{{variable}}}")))

    def _is_loop_variable(self, name: str) -> bool:
        binders = (it for it in self._commands if it.name in ("foreach", "function", "macro", "string"))
        return any(name in command.arguments for command in binders)

    def _expand(self, text: str) -> str:
        """With every value that each variable may have."""
        seen: set[str] = set()

        def values(match: re.Match[str]) -> str:
            if match[1] in seen:
                return ""
            seen.add(match[1])
            return " ".join([self._defaults.get(match[1], ""), *self._values.get(match[1], [])])

        for _ in range(4):
            text = _REFERENCE.sub(values, text)
        return text


def _assigns(command: Command, variable: str) -> bool:
    return command.name == "set" and command.arguments[:1] == (variable,)


def _yields(assignment: Command) -> bool:
    """Whether a set() leaves a value that was given with -D alone."""
    if any(assignment.arguments[0] in condition.words for condition in assignment.conditions):
        return True
    return "CACHE" in assignment.arguments and "FORCE" not in assignment.arguments


def _is_near(file: str, site: str) -> bool:
    """Among files that are picked by a computed path, those of other backends do not count."""
    return file.startswith((site.rpartition("/")[0] + "/", "cmake/"))


def _shell_word(value: str) -> str:
    return f'"{value}"' if re.fullmatch(r"\w+(?:;\w+)+", value) else shlex.quote(value)
