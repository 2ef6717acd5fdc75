"""A config as an earlier release can read it, for a worker that has not been upgraded."""

import contextlib
import re
import tomllib
from typing import Any

import msgspec
import tomli_w

from collectors.config.forks import tables_of
from collectors.config.model import FITTING_CUDA, Build
from collectors.config.parse import in_folder, parse_config
from collectors.errors import ConfigError
from collectors.hardware.devices import GIB, Device, bare_device, find_device, is_listed_as, spelling

CONFIG_FORMAT = 3

_FORMAT_3_KEYS = ("folder", "configure", "architectures", "cuda", "image", "setup")

# What format 2 added. A worker refuses a whole config for one word that it does not know.
_NEW_TOP_KEYS = ("input", "min_coverage")
_NEW_BUILD_KEYS = ("simulate", "simulate_timeout", "simulate_jobs")
_NEW_RULES = ("input-limit", "coverage-fell")
_NEW_SOURCES = ("simulation",)
_NEW_LIMITS = ("is_cluster_assumed", "whole_cus")
_NEW_ARCHITECTURES = re.compile(r"gfx(?:1154|117\d|11-7-generic|125\d)")
_NEW_PRODUCTS = re.compile(
    r"a2|a16|[ah]800.*|b300|gh200-96gb|h200-nvl|l20|mi308x|r9700|gtx-16.*|rtx-(?:.*-super|[345]0.*-ti|3050|50[56]0|pro-[45]000)"
)
_SCOPED_TABLES = ("build", "launch", "budget", "waiver")


def config_in_format(text: str, format: int) -> str:
    """The site still judges the worker's report by the whole config, and says what was not simulated."""
    if format >= CONFIG_FORMAT:
        return text
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return text  # the worker says what is wrong with it
    with contextlib.suppress(ConfigError):
        if (older := _in_format_2(document, parse_config(text).builds)) != document:
            document, text = older, tomli_w.dumps(older)
    if format == 2:
        return text
    older = _without(document, _NEW_TOP_KEYS)
    if "build" in older:
        older["build"] = [_without(build, _NEW_BUILD_KEYS) for build in tables_of(document, "build")]
    if "waiver" in older:
        older["waiver"] = [waiver for waiver in tables_of(document, "waiver") if not _is_new(waiver)]
    if "severity" in older:
        older["severity"] = _without(older["severity"], _NEW_RULES)
    with contextlib.suppress(ConfigError):
        older = _with_older_devices(older, parse_config(text).devices)
    return text if older == document else tomli_w.dumps(older)


def needs_format_3(build: Build) -> bool:
    """Whether an older worker would measure something else than was asked for."""
    return build.cuda not in (None, FITTING_CUDA) or bool(build.image) or bool(build.folder and build.flags)


def prefers_format_3(build: Build) -> bool:
    return any((build.configure, build.architectures, build.cuda, build.setup))


def nvcc_override(numbers: list[str]) -> dict[str, str]:
    """nvcc adds this variable to each of its commands, and obeys the last -arch, so it also undoes `native`."""
    *older, newest = numbers
    flags = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in older]
    if newest[-1].isalpha():  # -arch=sm_90a would also compile the code as plain compute_90
        flags += [f"-arch=compute_{newest}", f"-code=sm_{newest}"]
    else:
        flags.append(f"-arch=sm_{newest}")
    return {"NVCC_APPEND_FLAGS": " ".join(flags)}


def _in_format_2(document: dict[str, Any], builds: tuple[Build, ...]) -> dict[str, Any]:
    """A list of toolkits stays one table: such a worker is given none of its builds."""
    by_table = {build.family or build.name: build for build in builds}
    tables = [
        _build_in_format_2(*it) for it in zip(tables_of(document, "build"), by_table.values(), strict=True)
    ]
    older = document | {"build": tables} if tables != tables_of(document, "build") else document
    if members := {build.name: build.family for build in builds if build.family}:
        for key in {"launch", "budget", "waiver", "input"}.intersection(document):
            older[key] = [_for_families(table, members) for table in tables_of(document, key)]
    return older


def _for_families(table: dict[str, Any], members: dict[str, str]) -> dict[str, Any]:
    named = table.get("build", [])
    names = [members.get(name, name) for name in ([named] if isinstance(named, str) else named)]
    return table | {"build": names} if names else table


def _build_in_format_2(table: dict[str, Any], build: Build) -> dict[str, Any]:
    older = _without(table, _FORMAT_3_KEYS)
    if build.command and (build.configure or build.folder):
        steps = f"{{ {build.configure}\n}} || exit\n{build.command}" if build.configure else build.command
        older["command"] = in_folder(build.folder, steps)
    if build.folder:
        sources = [f"{build.folder}/{glob}" for glob in build.sources]
        moved = {"run": build.run, "artifacts": list(build.artifacts), "sources": sources}
        older |= {key: value for key, value in moved.items() if value}
    numbers = [arch.removeprefix("sm_") for arch in build.architectures if arch.startswith("sm_")]
    if build.architectures and not build.configure and "TORCH_CUDA_ARCH_LIST" not in dict(build.env):
        added = nvcc_override(numbers) if numbers else {"HCC_AMDGPU_TARGET": ",".join(build.architectures)}
        older["env"] = added | table.get("env", {})
    return older


def _with_older_devices(document: dict[str, Any], own: tuple[Device, ...]) -> dict[str, Any]:
    """Each device that the earlier catalogue lacks is described in a [[device]] table."""
    tables = list(tables_of(document, "device"))

    def older_name(name: str) -> str:
        if (device := find_device(name, own)) in own:
            return name if spelling(name) == spelling(device.name) else device.name
        if not _NEW_PRODUCTS.fullmatch(device.name) and not _NEW_ARCHITECTURES.match(device.name):
            return name if is_listed_as(name) else device.name
        table: dict[str, Any] = {"name": device.name.partition(":")[0], "arch": device.arch}
        if device.sm_count and device.memory_bytes:
            table |= {"sm_count": device.sm_count, "memory_gib": device.memory_bytes // GIB}
        if all(spelling(it["name"]) != spelling(table["name"]) for it in tables):
            tables.append(table)
        return str(table["name"])

    def renamed(table: dict[str, Any]) -> dict[str, Any]:
        names = list(map(older_name, _names(table)))
        return table if names == _names(table) else table | {"devices": names}

    older = dict(document)
    for key in (it for it in _SCOPED_TABLES if it in document):
        older[key] = [renamed(it) if "devices" in it else it for it in tables_of(document, key)]
    return older | {"device": list(map(_older_device, tables))} if tables else older


def _names(table: dict[str, Any]) -> list[str]:
    items = table["devices"] if isinstance(table["devices"], list) else [table["devices"]]
    return [name.strip() for item in items for name in re.split("[,;]", str(item))]


def _older_device(table: dict[str, Any]) -> dict[str, Any]:
    model = bare_device(str(table.get("like", table["arch"])))
    if model and _NEW_ARCHITECTURES.match(model.arch):
        limits = {key: it for key, it in msgspec.structs.asdict(model.limits).items() if it is not None}
        table = table | {"like": "gfx1200", "limits": limits | table.get("limits", {})}
    return table | {"limits": _without(table["limits"], _NEW_LIMITS)} if "limits" in table else table


def _without(table: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in keys}


def _is_new(waiver: dict[str, Any]) -> bool:
    return waiver.get("rule", "").lower() in _NEW_RULES or waiver.get("from", "").lower() in _NEW_SOURCES
