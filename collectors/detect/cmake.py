"""A CMake project: the options that seem to turn its GPU code on. `asking.py` checks them when it is built."""

import re
import shlex
from collections.abc import Iterator

from collectors.builds.dependencies import CONDA_PACKAGES
from collectors.config.model import CONFIG_FILE
from collectors.detect.cmake_script import Command, Condition, read_commands, terms_of
from collectors.detect.draft import BUILD_FOLDER, JOBS, Draft, quoted
from collectors.detect.files import Files
from collectors.detect.targets import choose_targets, is_switch
from collectors.errors import ConfigError

_TRUE = ("ON", "TRUE", "YES", "Y", "1")
_NAME = re.compile(r"[A-Za-z_]\w{0,99}", re.ASCII)
_REFERENCE = re.compile(r"\$\{(\w+)\}")
_ADDS_TESTS = ("add_test", "gtest_discover_tests", "gtest_add_tests", "catch_discover_tests")
_OFF = ("OFF", "0", "FALSE", "NO")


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
    # The language may be named through a variable.
    enabling = " ".join(
        word for it in commands if it.name in ("project", "enable_language") for word in it.arguments
    )
    variables = _REFERENCE.findall(enabling)
    found += [
        it
        for it in commands
        if it.name == "set" and language in it.arguments[1:] and it.arguments[0] in variables
    ]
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
        self._choose_targets(site)

    def finish(self) -> Draft:
        options = {"CMAKE_BUILD_TYPE": "Release", **self._options}
        words = [f"-D{name}={_shell_word(value)}" for name, value in options.items()] + self._words
        configure = " ".join([f"cmake -S . -B {BUILD_FOLDER}", *words])
        self.draft.configure, self.draft.conda = configure, self._required_packages()
        self.draft.command = f"MAKEFLAGS=-k cmake --build {BUILD_FOLDER} {JOBS}"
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
        # One alternative that holds is enough, while all must be false for a later branch to be taken.
        alternatives = terms_of(condition)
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

    def _choose_targets(self, site: Command) -> None:
        """The project's own variable is set too, for what it derives from it, such as macros."""
        said = (f"{it.name} {' '.join(it.arguments)}" for it in self._commands if it.name != "message")
        choose_targets(self.draft, self._files, _REFERENCE.sub(self._first_value, "\n".join(said)))
        targets = ";".join(arch.removeprefix("sm_") for arch in self.draft.architectures)
        self._options[f"CMAKE_{self._language}_ARCHITECTURES"] = targets
        if self.draft.is_amd:
            # ROCm's package reads one or the other, by its version.
            self._options |= dict.fromkeys(("GPU_TARGETS", "AMDGPU_TARGETS"), targets)
            self._options |= {"CMAKE_CXX_COMPILER": "hipcc"} if site.name == "find_package" else {}
        elif site.name == "enable_language" and any(
            it.file == site.file and it.arguments[:1] == ("CMAKE_CUDA_COMPILER",) and it.name != "set"
            for it in self._commands
        ):
            self._words.append('-DCMAKE_CUDA_COMPILER="${CUDACXX:-nvcc}"')

    def _first_value(self, reference: re.Match[str]) -> str:
        return self._defaults.get(reference[1]) or " ".join(self._values.get(reference[1], [])[:1])

    def _required_packages(self) -> list[str]:
        """Those that no option can do without."""
        required = (it for it in self._commands if it.name == "find_package" and "REQUIRED" in it.arguments)
        names = (it.arguments[0].lower() for it in required if _is_certain(it))
        return [CONDA_PACKAGES[name] for name in names if name in CONDA_PACKAGES]


def _is_near(file: str, site: str) -> bool:
    """Among files that are picked by a computed path, those of other backends do not count."""
    return file.startswith((site.rpartition("/")[0] + "/", "cmake/"))


def _shell_word(value: str) -> str:
    return f'"{value}"' if re.fullmatch(r"\w+(?:;\w+)+", value) else shlex.quote(value)
