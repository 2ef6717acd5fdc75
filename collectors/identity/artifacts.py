"""Which file of one release each file of another is, whatever versions their names hold."""

import re
from collections.abc import Callable, Collection

from collectors.grouping import group_by


def later_names(before: Collection[str], after: Collection[str]) -> dict[str, str]:
    """By the earlier name, wherever just one on each side fits."""
    names: dict[str, str] = {}
    views: list[Callable[[str], str]] = [
        str,
        _inside_wheel,
        _base_name,
        lambda it: re.sub(r"[\d.]+", "", _base_name(it)),
    ]
    for view in [*views, lambda _: ""] if len(before) == len(after) == 1 else views:
        old = group_by((name for name in before if name not in names), view)
        new = group_by(set(after) - set(names.values()), view)
        names |= {own[0]: new[key][0] for key, own in old.items() if len(own) == len(new.get(key, ())) == 1}
    return names


def _inside_wheel(artifact: str) -> str:
    return artifact.rpartition(".whl")[2]


def _base_name(artifact: str) -> str:
    return _inside_wheel(artifact).rpartition("/")[2]
