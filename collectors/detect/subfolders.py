"""A repository whose config lies in a subfolder, read as one for its root."""

import posixpath
import re
import tomllib
from typing import Any

import tomli_w

from collectors.config.forks import tables_of
from collectors.config.model import CONFIG_FILE
from collectors.config.parse import parse_config
from collectors.detect.draft import name_for, shown
from collectors.detect.files import Files
from collectors.errors import ConfigError

_SCOPED = ("launch", "input", "budget", "waiver")
_FIXTURES = re.compile(r"(?:^|/)(?:fixtures|testdata|tests?/data)/")


def configs_in_subfolders(files: Files) -> list[str]:
    return [path for path in files.own if path.endswith(f"/{CONFIG_FILE}") and not _FIXTURES.search(path)]


def config_for_the_root(files: Files, paths: list[str]) -> str:
    """Of several, each one's entries apply to its own builds."""
    merged: dict[str, Any] = {}
    shared = []
    for path in paths:
        names = [build.family or build.name for build in parse_config(files.text(path), shown(path)).builds]
        folder, document = posixpath.dirname(path), tomllib.loads(files.text(path))
        prefix = name_for(folder) if len(paths) > 1 else None
        for table in tables_of(document, "build"):
            own = table.get("folder", ".")
            table["folder"] = posixpath.normpath(f"{folder}/{own if isinstance(own, str) else ''.join(own)}")
            if paths_of_build := table.get("paths"):
                globs = [paths_of_build] if isinstance(paths_of_build, str) else paths_of_build
                table["paths"] = [posixpath.normpath(f"{folder}/{glob}") for glob in globs]
            table |= {"name": _renamed(table.get("name", "default"), prefix)} if prefix else {}
        for table in (table for key in _SCOPED for table in tables_of(document, key)):
            if "artifact" in table and not table["artifact"].startswith("*"):
                table["artifact"] = f"{folder}/{table['artifact']}"
            if prefix:
                named = table.get("build") or list(dict.fromkeys(names))
                table["build"] = [
                    _renamed(it, prefix) for it in ([named] if isinstance(named, str) else named)
                ]
        for key in (key for key in ("build", *_SCOPED) if key in document):
            merged[key] = [*merged.get(key, []), *tables_of(document, key)]
        shared.append({key: value for key, value in document.items() if key not in merged})
        if shared[-1] != shared[0]:
            raise ConfigError(
                f"{shown(paths[0])} and {shown(path)} differ in what applies to all builds: ignore, min_coverage, "
                f'[severity] or [[device]]. Write one {CONFIG_FILE} at the root, with a "folder" in each build.'
            )
    return f"# From {shown(', '.join(paths))}.\n{tomli_w.dumps(shared[0] | merged)}"


def _renamed(name: str, prefix: str) -> str:
    return prefix if name == "default" else f"{prefix}-{name}"
