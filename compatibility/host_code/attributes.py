"""Give each launch what the program sets on its kernel. In which order it does so is not followed."""

from collections.abc import Iterable

from msgspec.structs import replace

from collectors.grouping import group_by
from compatibility.host_code.events import AttributeSet, Event, Launched
from compatibility.host_code.program import Program, unit_of
from compatibility.host_code.runtime import MAX_DYNAMIC_SHARED, NON_PORTABLE_CLUSTER, REQUIRED_CLUSTER
from compatibility.host_code.values import CLEAN, Object, Taint


class Attributes:
    def __init__(self, program: Program, events: Iterable[Event]) -> None:
        self._program = program
        calls = [(it.what, it.guard) for it in events if isinstance(it.what, AttributeSet)]
        calls += [(AttributeSet(None, None, None), CLEAN)] * program.unseen.sets_attributes
        self._by_symbol = group_by(calls, lambda it: it[0].kernel and program.kernel(it[0].kernel))

    def applied_to(self, launched: Launched) -> Launched:
        namesakes = self._by_symbol.get(self._program.kernel(launched.kernel), [])
        calls = [it for it in namesakes if it[0].kernel and _may_be_one(it[0].kernel, launched.kernel)]
        calls += self._by_symbol.get(None, [])
        limits = {
            None if guard else it.value for it, guard in calls if it.attribute in (None, MAX_DYNAMIC_SHARED)
        }
        is_cluster_known = (
            launched.launch.non_portable_cluster is not None and _is_set(calls, REQUIRED_CLUSTER) is False
        )
        launch = replace(
            launched.launch,
            opt_in=_is_set(calls, (MAX_DYNAMIC_SHARED,)),
            opt_in_bytes=limits.pop() if len(limits) == 1 else None,
            non_portable_cluster=_is_set(calls, (NON_PORTABLE_CLUSTER,)) if is_cluster_known else None,
        )
        return Launched(launched.kernel, launch)


def _is_set(calls: list[tuple[AttributeSet, Taint]], attributes: tuple[int, ...]) -> bool | None:
    if any(it.kernel and it.attribute in attributes for it, _ in calls):
        return True
    return None if any(it.attribute in (None, *attributes) for it, _ in calls) else False


def _may_be_one(kernel: Object, namesake: Object) -> bool:
    """Two programs can each have a kernel of that name."""
    mine, theirs = unit_of(kernel), unit_of(namesake)
    if not mine or not theirs or mine is theirs:
        return True
    are_apart = "main" in mine.mentions and "main" in theirs.mentions
    return not mine.is_private(kernel.name) and not are_apart
