"""Read boundwatch.toml."""

import re
import shlex
import tomllib
from pathlib import Path, PurePosixPath
from typing import Literal

import msgspec
from msgspec.structs import replace

from collectors.config.build_environment import read_architectures, read_setup, read_toolkits
from collectors.config.model import (
    ANY_RULE,
    CONFIG_FILE,
    DEFAULT_QUEUE,
    DEFAULT_SIMULATION_SECONDS,
    DEFAULT_TIMED_RUNS,
    DEFAULT_TIMEOUT_SECONDS,
    Budget,
    Build,
    Config,
    DeclaredLaunch,
    RequiredInput,
    Scope,
    Severity,
    Waiver,
)
from collectors.config.rule_catalogue import RULES
from collectors.config.table import Table
from collectors.config.text import read_text
from collectors.errors import ConfigError, suggestion
from collectors.facts.launch import Launch
from collectors.hardware.devices import GIB, Device, architectures, bare_device, spelling, split_arch

LAUNCH_KEYS = ("block", "grid", "cluster", "dynamic_shared", "opt_in", "cooperative", "non_portable_cluster")

_TOP_KEYS = ("build", "launch", "input", "budget", "waiver", "device", "severity", "ignore", "min_coverage")
_SCOPE_KEYS = ("kernel", "build", "devices")
_BUILD_KEYS = (
    "name",
    "command",
    "sources",
    "flags",
    "artifacts",
    "devices",
    "env",
    "run",
    "queue",
    "timeout",
    "timed_runs",
    "paths",
    "simulate",
    "simulate_timeout",
    "simulate_jobs",
    "folder",
    "configure",
    "architectures",
    "cuda",
    "image",
    "setup",
)
_BUDGET_KEYS = ("registers", "shared_bytes", "stack_bytes", "spill_bytes", "min_block", "min_occupancy")
_WAIVER_KEYS = ("rule", "reason", "ceiling", "artifact", "from")
_LAUNCH_SOURCES = ("trace", "simulation", "host code", "config")
_MAX_TIMED_RUNS = 100
_DEVICE_KEYS = ("name", "arch", "like", "sm_count", "memory_gib", "limits")
_SEVERITIES: dict[str, Severity | Literal["off"]] = {"fail": "fail", "warn": "warn", "off": "off"}
_MAX_TIMEOUT_SECONDS = 7 * 24 * 3600
_TYPOGRAPHY = {"“": "curly quote", "”": "curly quote", "‘": "curly quote", "’": "curly quote",
               "\xa0": "non-breaking space", "\u200b": "zero-width space"}  # fmt: skip


def read_config(path: Path) -> Config:
    return parse_config(read_text(path), str(path))


def read_config_for_files(path: Path) -> Config:
    """For files that are already built, so it needs no [[build]]."""
    text = read_text(path)
    has_build = "build" in _document(text, str(path)).values
    return parse_config(
        text if has_build else f'{text}\n[[build]]\nname = "scan"\ncommand = "true"', str(path)
    )


def read_devices(path: Path) -> tuple[Device, ...]:
    """The `[[device]]` entries of a file, which need hold nothing else."""
    return _own_devices(_document(read_text(path), str(path)))


def parse_config(text: str, file: str = CONFIG_FILE) -> Config:
    top = _document(text, file)
    own = _own_devices(top)
    families = [_family(table, own) for table in top.tables("build", _BUILD_KEYS)]
    builds = tuple(build for family in families for build in family)
    if not builds:
        top.fail('there is no [[build]]. Add one with a "command" or with "sources".')
    names = [build.name for build in builds] + [family[0].family for family in families if family[0].family]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        top.fail(f'two builds are named "{repeated}". Give each its own "name".')

    def scoped(key: str, keys: tuple[str, ...]) -> list[tuple[Scope, Table]]:
        tables = top.tables(key, _SCOPE_KEYS + keys)
        return [(_scope(table, f"[[{key}]] {n}", builds, own), table) for n, table in enumerate(tables, 1)]

    return Config(
        builds=builds,
        launches=tuple(_declared_launch(*entry) for entry in scoped("launch", LAUNCH_KEYS)),
        budgets=tuple(_budget(*entry) for entry in scoped("budget", _BUDGET_KEYS)),
        waivers=tuple(_waiver(*entry) for entry in scoped("waiver", _WAIVER_KEYS)),
        ignore=top.texts("ignore"),
        severities=_severities(Table(top.table("severity"), f"{file}: [severity]", RULES)),
        devices=own,
        inputs=tuple(_required_input(*entry) for entry in scoped("input", ("name", "max"))),
        min_coverage=_min_coverage(top),
    )


def parse_launch(table: Table) -> Launch:
    return Launch(
        block=table.shape("block"),
        grid=table.shape("grid"),
        cluster=table.shape("cluster"),
        dynamic_shared=table.size("dynamic_shared") or 0,
        opt_in=table.flag("opt_in"),
        cooperative=table.flag("cooperative"),
        non_portable_cluster=table.flag("non_portable_cluster"),
    )


def _min_coverage(top: Table) -> float | None:
    value = top.values.get("min_coverage", 0)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        top.expected("min_coverage", "a share from 0 to 1, such as 0.9 for 90%")
    return value or None


def _document(text: str, file: str) -> Table:
    try:
        values = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{file}: not valid TOML: {error}.{_syntax_hint(text, str(error))}") from None
    # TOML puts a key into the last table above it, which surprises anyone who appends one of these.
    for key, tables in values.items():
        for table in tables if isinstance(tables, list) else [tables]:
            for name in ("ignore", "min_coverage"):
                if isinstance(table, dict) and name in table:
                    raise ConfigError(f'{file}: "{name}" is inside [[{key}]]. Move it above the first table.')
    return Table(values, file, _TOP_KEYS)


def _syntax_hint(text: str, error: str) -> str:
    if not (match := re.search(r"at line (\d+)", error)):
        return ""
    line = text.split("\n")[int(match[1]) - 1]
    if mark := next((name for character, name in _TYPOGRAPHY.items() if character in line), None):
        return f" That line holds a {mark}."
    return f" That line is: {line.strip()[:100]}"


def _family(table: Table, own: tuple[Device, ...]) -> list[Build]:
    """A build for each toolkit that the table lists."""
    build, toolkits = _build(table, own), read_toolkits(table)
    if len(toolkits) < 2:
        return [replace(build, cuda=next(iter(toolkits), None))]
    stem = "" if build.name == "default" else f"{build.name}-"
    if len(stem) > 54:
        table.expected("name", 'at most 53 characters, where "cuda" is a list')
    return [replace(build, name=f"{stem}cuda{it}", cuda=it, family=build.name) for it in toolkits]


def _build(table: Table, own: tuple[Device, ...]) -> Build:
    command, sources = table.text("command"), _paths(table, "sources")
    # A project whose kernels are all compiled at run time has nothing to build.
    if (command and sources) or not (command or sources or table.text("run")):
        table.fail('it needs either "command" or "sources", and not both.')
    timed_runs = table.count("timed_runs")
    if timed_runs and timed_runs > _MAX_TIMED_RUNS:
        table.expected("timed_runs", f"at most {_MAX_TIMED_RUNS}")
    if command and "flags" in table.values:
        table.fail('"flags" goes with "sources". Put the flags in "command".')
    timeout = table.count("timeout", minimum=1) or DEFAULT_TIMEOUT_SECONDS
    if timeout > _MAX_TIMEOUT_SECONDS:
        table.expected("timeout", f"at most {_MAX_TIMEOUT_SECONDS} seconds")
    if table.flag("simulate") and not table.text("run"):
        table.fail('"simulate" needs "run": the program or tests to simulate.')
    if table.text("configure") and not command:
        table.fail('"configure" needs "command", which then builds.')
    if len(folders := _paths(table, "folder")) > 1:
        table.expected("folder", "one folder")
    folder = "" if folders in ((), (".",)) else folders[0]
    run = table.text("run")
    return Build(
        name=_word(table, "name", "default", r"\w[\w .+-]{0,63}", "letters, digits, spaces and . + - _"),
        command=command or None,
        sources=sources,
        flags=_flags(table),
        artifacts=tuple(str(PurePosixPath(folder, glob)) for glob in _paths(table, "artifacts")),
        devices=table.devices("devices", own),
        env=_environment(table),
        run=(in_folder(folder, run) if run else None),
        queue=_word(table, "queue", DEFAULT_QUEUE, r"[A-Za-z0-9_-]{1,64}", "letters, digits, - and _"),
        timeout_seconds=timeout,
        timed_runs=DEFAULT_TIMED_RUNS if timed_runs is None else timed_runs,
        paths=_paths(table, "paths"),
        simulate=table.flag("simulate"),
        simulate_timeout_seconds=table.count("simulate_timeout", minimum=1) or DEFAULT_SIMULATION_SECONDS,
        simulate_jobs=table.count("simulate_jobs", minimum=1),
        folder=folder,
        configure=table.text("configure") or None,
        architectures=read_architectures(table),
        image=table.text("image") or None,
        setup=read_setup(table),
    )


def in_folder(folder: str, command: str) -> str:
    return f"cd {shlex.quote(f'./{folder}')} || exit; {command}" if folder else command


def _word(table: Table, key: str, default: str, pattern: str, allowed: str) -> str:
    word = table.text(key, default)
    if not re.fullmatch(pattern, word):
        table.expected(key, f"at most 64 {allowed}")
    return word


def _paths(table: Table, key: str) -> tuple[str, ...]:
    paths = [PurePosixPath(text.strip().replace("\\", "/")) for text in table.texts(key)]
    if any(path.is_absolute() or ".." in path.parts for path in paths):
        table.expected(key, "paths inside the project")
    return tuple(map(str, paths))


def _flags(table: Table) -> tuple[str, ...]:
    if not isinstance(table.values.get("flags"), str):
        return table.texts("flags")
    try:
        return tuple(shlex.split(table.text("flags")))
    except ValueError:
        table.expected("flags", "a list, or text whose quotes are closed")


def _environment(table: Table) -> tuple[tuple[str, str], ...]:
    variables = table.table("env")
    for name, value in variables.items():
        is_plain = isinstance(value, str | int) and not isinstance(value, bool) and "\0" not in str(value)
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) or not is_plain:
            table.expected("env", 'a table of variables, such as { USE_CUDA = "1" }')
    return tuple((name, str(value)) for name, value in variables.items())


def _scope(table: Table, label: str, every: tuple[Build, ...], own: tuple[Device, ...]) -> Scope:
    if "artifact" not in table.values:
        table.require("kernel")
    builds: list[str] = []
    for name in table.texts("build"):
        if not (named := [build.name for build in every if name in (build.name, build.family)]):
            hint = suggestion(name, (build.name for build in every), cutoff=0)
            table.fail(f'"build": there is no build "{name}".{hint}')
        builds += named
    return Scope(label, table.text("kernel", "*"), tuple(builds), table.devices("devices", own))


def _declared_launch(scope: Scope, table: Table) -> DeclaredLaunch:
    if not any(key in table.values for key in LAUNCH_KEYS):
        table.fail('it says nothing of the launch. Add "block".')
    return DeclaredLaunch(scope, parse_launch(table))


def _required_input(scope: Scope, table: Table) -> RequiredInput:
    table.require("name", "max")
    return RequiredInput(scope, table.text("name"), table.count("max", minimum=1) or 1)


def _budget(scope: Scope, table: Table) -> Budget:
    if not any(key in table.values for key in _BUDGET_KEYS):
        table.fail(f"it sets no limit. Add one of {', '.join(_BUDGET_KEYS)}.")
    return Budget(
        scope,
        registers=table.count("registers"),
        shared_bytes=table.size("shared_bytes"),
        stack_bytes=table.size("stack_bytes"),
        spill_bytes=table.size("spill_bytes"),
        min_block=table.count("min_block"),
        min_occupancy=table.number("min_occupancy", above=0, up_to=1),
    )


def _waiver(scope: Scope, table: Table) -> Waiver:
    source = re.sub("[-_]", " ", table.text("from").lower()) or None
    if source and source not in _LAUNCH_SOURCES:
        table.expected("from", '"trace", "simulation", "host code" or "config"')
    table.require(*(() if source else ("rule",)), "reason")
    rule = table.text("rule", ANY_RULE).lower()
    if rule not in RULES and not (source and rule == ANY_RULE):
        table.fail(f'"rule": there is no rule "{rule}".{suggestion(rule, RULES, cutoff=0)}')
    if "ceiling" in table.values and not (rule in RULES and RULES[rule].figure):
        table.fail(f'"ceiling": the rule {rule} has no figure to put a ceiling on.')
    return Waiver(
        scope, rule, table.text("reason"), table.size("ceiling"), table.text("artifact") or None, source
    )


def _severities(table: Table) -> dict[str, Severity | Literal["off"]]:
    for rule in table.values:
        if table.text(rule).lower() not in _SEVERITIES:
            table.expected(rule, '"fail", "warn" or "off"')
    return {rule: _SEVERITIES[table.text(rule).lower()] for rule in table.values}


def _own_devices(top: Table) -> tuple[Device, ...]:
    devices = tuple(map(_own_device, top.tables("device", _DEVICE_KEYS)))
    if len({spelling(device.name) for device in devices}) < len(devices):
        top.fail("two [[device]] entries have the same name.")
    return devices


def _own_device(table: Table) -> Device:
    table.require("name", "arch")
    if not (parts := split_arch(str(table.values["arch"]))):
        table.expected("arch", 'an architecture, such as "sm_89" or "gfx942"')
    arch, like = parts[0], str(table.values.get("like", parts[0]))
    model = bare_device(like)
    if not model or model.is_amd != arch.startswith("gfx"):
        hint = suggestion(like, architectures())
        table.fail(f'the limits of "{like}" are not known. Set "like" to the nearest architecture.{hint}')
    known = msgspec.structs.asdict(model.limits)
    changes = Table(table.table("limits"), f"{table.place}: limits", known).values
    try:
        limits = msgspec.convert({**known, **changes}, type(model.limits))
    except msgspec.ValidationError as error:
        table.fail(f'"limits": {error}.')
    memory = table.number("memory_gib", above=0, up_to=1 << 20)
    name = _word(table, "name", "", r"\w[\w .+-]{0,63}", "letters, digits, spaces and . + - _")
    return Device(
        name, arch, limits, table.count("sm_count", minimum=1), int(memory * GIB) if memory else None
    )
