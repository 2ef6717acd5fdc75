"""The config by which a fork is built: it says how to build, and the base says what counts."""

import tomllib
from typing import Any

import tomli_w

from collectors.config.loosening import narrows_artifacts
from collectors.config.parse import parse_config

_FORKS_OWN = ("command", "sources", "flags", "artifacts", "env", "run", "timed_runs", "configure", "folder")


def fork_config(fork_text: str, base_text: str) -> str:
    """Both are valid configs, and so is the result."""
    fork, base = tomllib.loads(fork_text), tomllib.loads(base_text)
    if fork == base:
        return base_text
    builds_of_base, builds_of_fork = (parse_config(text).builds for text in (base_text, fork_text))
    before, after = ({it.family or it.name: it for it in side} for side in (builds_of_base, builds_of_fork))
    names, own = list(before), dict(zip(after, tables_of(fork, "build"), strict=True))
    for name, table in own.items():
        # All that it makes is read. The base's list would not do: the fork may have renamed a program.
        if name in before and narrows_artifacts(before[name], after[name]):
            table.pop("artifacts")
    builds = [
        _build(table, own.get(name)) for name, table in zip(names, tables_of(base, "build"), strict=True)
    ]
    names += [build.name for build in builds_of_base]
    launches = [it for it in (_within(table, names) for table in tables_of(fork, "launch")) if it]
    merged = {key: value for key, value in base.items() if key != "launch"} | {"build": builds}
    return tomli_w.dumps(merged | ({"launch": launches} if launches else {}))


def tables_of(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    tables = document.get(key, [])
    return tables if isinstance(tables, list) else [tables]


def _build(base: dict[str, Any], fork: dict[str, Any] | None) -> dict[str, Any]:
    if fork is None:
        return base
    kept = {key: value for key, value in base.items() if key not in _FORKS_OWN}
    if not fork.get("run"):
        kept.pop("simulate", None)
    return kept | {key: fork[key] for key in _FORKS_OWN if key in fork}


def _within(launch: dict[str, Any], names: list[str]) -> dict[str, Any] | None:
    """A launch may name builds that only the fork has."""
    if not (named := launch.get("build")):
        return launch
    remaining = [name for name in ([named] if isinstance(named, str) else named) if name in names]
    return launch | {"build": remaining} if remaining else None
