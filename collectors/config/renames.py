"""Which build of an earlier config each build of a later one is."""

from collections.abc import Sequence

import msgspec

from collectors.config.model import Build


def earlier_names(before: Sequence[Build], after: Sequence[Build]) -> dict[str, str]:
    """By the later names. A new name takes the place of the most similar build whose name is gone."""
    old, new = ({build.name: build for build in side} for side in (before, after))
    names = {name: name for name in new if name in old}
    candidates = [(later, earlier) for later in new.keys() - old for earlier in old.keys() - new]
    order = {name: position for side in (old, new) for position, name in enumerate(side)}
    candidates.sort(key=lambda it: (-_likeness(new[it[0]], old[it[1]]), order[it[0]], order[it[1]]))
    for later, earlier in candidates:
        if later not in names and earlier not in names.values():
            names[later] = earlier
    return names


def _likeness(one: Build, other: Build) -> int:
    return sum(
        a == b for a, b in zip(msgspec.structs.astuple(one), msgspec.structs.astuple(other), strict=True)
    )
