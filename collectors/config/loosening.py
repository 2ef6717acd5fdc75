"""How one config asks less than another, so that a pull request's comment can say so."""

import math
import posixpath
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from collectors.config.model import Budget, Build, Config, DeclaredLaunch, Scope, Waiver
from collectors.config.renames import earlier_names
from collectors.config.rule_catalogue import RULES
from collectors.facts.launch import Launch
from collectors.hardware.devices import Device
from collectors.kernels import Dim
from collectors.paths import matching

_STRICTNESS = ("off", "warn", "fail")
_CEILINGS = ("registers", "shared_bytes", "stack_bytes", "spill_bytes")
_FLOORS = ("min_block", "min_occupancy")


def loosenings(base: Config, head: Config, files: Sequence[str] = ()) -> Iterator[str]:
    """`files` are the head's. A source that is no longer listed counts only if it is still among them."""
    yield from _builds(base, head, list(files))
    for waiver in head.waivers:
        if not any(_covers(it, waiver) for it in base.waivers):
            yield f"waives {waiver.rule} for {waiver.artifact or waiver.scope.kernel}: {waiver.reason}"
    for budget in base.budgets:
        alike = [it for it in head.budgets if _unlabelled(it.scope) == _unlabelled(budget.scope)]
        for figure in (*_CEILINGS, *_FLOORS):
            if getattr(budget, figure) is not None and not any(_holds(it, budget, figure) for it in alike):
                yield f"eases or drops the budget of {figure} for {budget.scope.kernel}"
    for entry in base.inputs:
        same = (
            it
            for it in head.inputs
            if (_unlabelled(it.scope), it.name) == (_unlabelled(entry.scope), entry.name)
        )
        if not any(it.max >= entry.max for it in same):
            yield f"no longer requires {entry.name} = {entry.max:,} to work for {entry.scope.kernel}"
    if (head.min_coverage or 0) < (base.min_coverage or 0):
        yield f"lowers min_coverage from {base.min_coverage:g} to {head.min_coverage or 0:g}"
    for name, rule in RULES.items():
        before, after = (it.severities.get(name, rule.severity) for it in (base, head))
        if _STRICTNESS.index(after) < _STRICTNESS.index(before):
            yield f"lowers {name} from {before} to {after}"
    yield from (f"ignores {glob}" for glob in head.ignore if glob not in base.ignore)
    yield from dict.fromkeys(_launches(base, head))
    before_devices, after_devices = _devices(base), _devices(head)
    for name, device in before_devices.items():
        if after_devices.get(name, device) != device:
            yield f"redefines the device {name}"


def narrows_artifacts(before: Build, after: Build) -> bool:
    """With none named, all that the build makes is read."""
    if not (before.artifacts and after.artifacts):
        return bool(after.artifacts)
    return not all(any(_takes_in(new, old) for new in after.artifacts) for old in before.artifacts)


def _takes_in(glob: str, other: str) -> bool:
    """Where the other has wildcards of its own, only the plain cases are told."""
    if "*" not in other and "?" not in other:
        return bool(matching(glob, [other]))
    return glob in (other, ".", "**") or other.startswith(f"{glob}/")


def _devices(config: Config) -> dict[str, Device]:
    return {it.name: it for it in (*config.devices, *(it for build in config.builds for it in build.devices))}


def _launches(base: Config, head: Config) -> Iterator[str]:
    for old in base.launches:
        glob = old.scope.kernel
        named = [it for it in head.launches if it.scope.kernel in (glob, "*")]
        harder = [it for it in named if _asks_as_much(it.launch, old.launch)]
        if not named:
            yield f"no longer declares a launch of {glob}"
        elif not harder:
            yield f"no longer declares {old.launch} for {glob}, or any launch that asks as much"
        elif not _reach_as_far(harder, old.scope, head):
            yield f"declares a launch of {glob} for fewer builds or devices"


def _asks_as_much(new: Launch, old: Launch) -> bool:
    return (
        _size(new.block) >= _size(old.block)
        and _size(new.grid) >= _size(old.grid)
        and _size(new.cluster) >= _size(old.cluster)
        and new.dynamic_bytes >= old.dynamic_bytes
        and new.cooperative >= old.cooperative
        # These two lift a limit.
        and (not new.opt_in or bool(old.opt_in) or new.dynamic_bytes > old.dynamic_bytes)
        and (not new.non_portable_cluster or bool(old.non_portable_cluster) or new.cluster != old.cluster)
    )


def _size(shape: Dim | None) -> int:
    return math.prod(shape) if shape else 0


def _reach_as_far(entries: list[DeclaredLaunch], old: Scope, head: Config) -> bool:
    """Over the head's builds and devices: one that is gone is told of on its own."""
    scopes = [replace(it.scope, kernel="*") for it in entries]
    return all(
        any(it.covers(build.name, "", device) for it in scopes)
        for build in head.builds
        for device in build.devices or old.devices or (None,)
        if replace(old, kernel="*").covers(build.name, "", device)
    )


def _builds(base: Config, head: Config, files: list[str]) -> Iterator[str]:
    builds = {old: head.build(new) for new, old in earlier_names(base.builds, head.builds).items()}
    for before in base.builds:
        if not (after := builds.get(before.name)):
            yield f"drops the build {before.name}"
            continue
        listed = {device.name for device in after.devices}
        if lost := [device.name for device in before.devices if device.name not in listed]:
            yield f"drops {', '.join(lost)} from the build {before.name}"
        if after.queue != before.queue:
            yield f"moves the build {before.name} from the queue {before.queue} to {after.queue}"
        if after.architectures and after.architectures != before.architectures:
            if lost := [arch for arch in before.architectures if arch not in after.architectures]:
                yield f"no longer builds {before.name} for {', '.join(lost)}"
            elif not before.architectures:
                yield f"builds {before.name} only for {', '.join(after.architectures)}"
        if before.run and not after.run:
            yield f"no longer runs a program in the build {before.name}"
        if before.run and after.run and before.timed_runs and not after.timed_runs:
            yield f"no longer times the program of the build {before.name}"
        if after.run and before.simulate and not after.simulate:
            yield f"no longer simulates the program of the build {before.name}"
        if before.simulate and after.simulate and after.simulation_seconds < before.simulation_seconds:
            yield f"simulates the program of the build {before.name} for only {after.simulation_seconds:,} s"
        if narrows_artifacts(before, after):
            yield f"narrows the artifacts of the build {before.name} to {', '.join(after.artifacts)}"
        if after.sources and (left := sorted(_sources(before, files) - _sources(after, files))):
            more = f" and {len(left) - 1:,} more" if len(left) > 1 else ""
            yield f"no longer compiles {left[0]}{more} in the build {before.name}"
        if after.paths and not (before.paths and set(before.paths) <= set(after.paths)):
            yield f"narrows the paths of the build {before.name}"


def _sources(build: Build, files: list[str]) -> set[str]:
    return {path for glob in build.sources for path in matching(posixpath.join(build.folder, glob), files)}


def _unlabelled(scope: Scope) -> Scope:
    return replace(scope, label="")


def _covers(old: Waiver, new: Waiver) -> bool:
    old_core, new_core = (
        replace(it, scope=_unlabelled(it.scope), reason="", ceiling=None) for it in (old, new)
    )
    is_within = old.ceiling is None or (new.ceiling is not None and new.ceiling <= old.ceiling)
    return old_core == new_core and is_within


def _holds(new: Budget, old: Budget, figure: str) -> bool:
    now, before = getattr(new, figure), getattr(old, figure)
    return now is not None and bool(now <= before if figure in _CEILINGS else now >= before)
