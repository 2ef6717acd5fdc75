"""How one config asks less than another, so that a pull request's comment can say so."""

from collections.abc import Iterator

from msgspec.structs import replace

from collectors.config.model import Budget, Config, Scope, Waiver
from collectors.rules.catalogue import RULES

_STRICTNESS = ("off", "warn", "fail")
_CEILINGS = ("registers", "shared_bytes", "stack_bytes", "spill_bytes")
_FLOORS = ("min_block", "min_occupancy")


def loosenings(base: Config, head: Config) -> Iterator[str]:
    yield from _builds(base, head)
    for waiver in head.waivers:
        if not any(_covers(it, waiver) for it in base.waivers):
            yield f"waives {waiver.rule} for {waiver.artifact or waiver.scope.kernel}: {waiver.reason}"
    for budget in base.budgets:
        alike = [it for it in head.budgets if _unlabelled(it.scope) == _unlabelled(budget.scope)]
        for figure in (*_CEILINGS, *_FLOORS):
            if getattr(budget, figure) is not None and not any(_holds(it, budget, figure) for it in alike):
                yield f"eases or drops the budget of {figure} for {budget.scope.kernel}"
    for name, rule in RULES.items():
        before, after = (it.severities.get(name, rule.severity) for it in (base, head))
        if _STRICTNESS.index(after) < _STRICTNESS.index(before):
            yield f"lowers {name} from {before} to {after}"
    yield from (f"ignores {glob}" for glob in head.ignore if glob not in base.ignore)
    declared = {it.scope.kernel for it in head.launches}
    for glob in dict.fromkeys(it.scope.kernel for it in base.launches if it.scope.kernel not in declared):
        yield f"no longer declares a launch of {glob}"
    own = {device.name: device for device in head.devices}
    yield from (f"redefines the device {it.name}" for it in base.devices if own.get(it.name, it) != it)


def _builds(base: Config, head: Config) -> Iterator[str]:
    builds = {build.name: build for build in head.builds}
    for before in base.builds:
        if not (after := builds.get(before.name)):
            yield f"drops the build {before.name}"
            continue
        listed = {device.name for device in after.devices}
        if lost := [device.name for device in before.devices if device.name not in listed]:
            yield f"drops {', '.join(lost)} from the build {before.name}"
        if after.queue != before.queue:
            yield f"moves the build {before.name} from the queue {before.queue} to {after.queue}"
        if before.run and not after.run:
            yield f"no longer runs a program in the build {before.name}"
        if after.paths and not (before.paths and set(before.paths) <= set(after.paths)):
            yield f"narrows the paths of the build {before.name}"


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
