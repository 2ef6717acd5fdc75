"""A config as an earlier release can read it, for a worker that has not been upgraded."""

import tomllib
from typing import Any

import tomli_w

from collectors.config.forks import tables_of

CONFIG_FORMAT = 2

# What format 2 added. A worker refuses a whole config for one word that it does not know.
_NEW_TABLES = ("input",)
_NEW_BUILD_KEYS = ("simulate", "simulate_timeout", "simulate_jobs")
_NEW_RULES = ("input-limit",)
_NEW_SOURCES = ("simulation",)


def config_in_format(text: str, format: int) -> str:
    """The site still judges the worker's report by the whole config, and says what was not simulated."""
    if format >= CONFIG_FORMAT:
        return text
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return text  # the worker says what is wrong with it
    older = _without(document, _NEW_TABLES)
    if "build" in older:
        older["build"] = [_without(build, _NEW_BUILD_KEYS) for build in tables_of(document, "build")]
    if "waiver" in older:
        older["waiver"] = [waiver for waiver in tables_of(document, "waiver") if not _is_new(waiver)]
    if "severity" in older:
        older["severity"] = _without(older["severity"], _NEW_RULES)
    return text if older == document else tomli_w.dumps(older)


def _without(table: dict[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in table.items() if key not in keys}


def _is_new(waiver: dict[str, Any]) -> bool:
    return waiver.get("rule", "").lower() in _NEW_RULES or waiver.get("from", "").lower() in _NEW_SOURCES
