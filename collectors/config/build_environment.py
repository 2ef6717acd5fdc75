"""Read the keys of a [[build]] that say what it is built with."""

import re
import shlex

from collectors.config.model import FITTING_CUDA, Setup
from collectors.config.table import Table
from collectors.hardware.devices import split_arch

_MAX_TOOLKITS = 8
# A name and its versions. A channel or a URL would let a config choose where a node downloads from.
_CONDA_PACKAGE = re.compile(r"[a-z0-9_][\w.-]*(?:\s*[=<>!~][\w.*,|=<>!~+ ]*)?", re.ASCII)


def read_toolkits(table: Table) -> list[str]:
    value = table.values.get("cuda", [])
    versions = [str(it).strip().lower() for it in (value if isinstance(value, list) else [value])]
    if versions != [FITTING_CUDA] and not all(
        re.fullmatch(r"[1-9][0-9](?:\.[0-9]{1,2})?", it) for it in versions
    ):
        table.expected("cuda", f'a version such as "12.9", a list of them, or "{FITTING_CUDA}"')
    if len(versions) > _MAX_TOOLKITS or len(set(versions)) < len(versions):
        table.expected("cuda", f"at most {_MAX_TOOLKITS} versions, each of them once")
    return versions


def read_architectures(table: Table) -> tuple[str, ...]:
    value = table.values.get("architectures", [])
    names = (
        name for it in (value if isinstance(value, list) else [value]) for name in re.split("[,;]", str(it))
    )
    found = []
    for name in names:
        if not (parts := split_arch(name)):
            table.expected("architectures", 'a list such as ["sm_80", "sm_90a"] or ["gfx90a"]')
        found.append("".join(parts))
    return tuple(dict.fromkeys(found))


def read_setup(table: Table) -> Setup | None:
    if not isinstance(values := table.values.get("setup"), dict):
        return Setup(command) if (command := table.text("setup")) else None
    steps = Table(values, f"{table.place}: setup", ("conda", "pip", "command", "optional"))
    if not all(map(_CONDA_PACKAGE.fullmatch, steps.texts("conda"))):
        steps.expected("conda", 'packages of conda-forge, such as ["libopencv", "boost-cpp=1.85"]')
    pip = shlex.join(["pip", "install", *steps.texts("pip")]) if steps.texts("pip") else ""
    command, conda = " && ".join(filter(None, (pip, steps.text("command")))), steps.texts("conda")
    return Setup(command, conda, steps.flag("optional")) if command or conda else None
