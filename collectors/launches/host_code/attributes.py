"""Give each launch what the program sets on its kernel. In which order it does so is not followed."""

from collections.abc import Iterable

from msgspec.structs import replace

from collectors.facts.launch import Launch
from collectors.grouping import group_by
from collectors.launches.host_code.events import AttributeSet
from collectors.launches.host_code.program import Program
from collectors.launches.host_code.runtime import MAX_DYNAMIC_SHARED, NON_PORTABLE_CLUSTER, REQUIRED_CLUSTER
from collectors.launches.host_code.values import Name


class Attributes:
    """Of the calls that one device reaches."""

    def __init__(self, program: Program, calls: Iterable[AttributeSet]) -> None:
        self._program = program
        every = {*calls, *[AttributeSet(None, None, None)] * program.unseen.sets_attributes}
        self._by_symbol = group_by(every, lambda it: it.kernel and program.kernel(it.kernel))

    def applied_to(self, kernel: Name, launch: Launch) -> Launch:
        namesakes = self._by_symbol.get(self._program.kernel(kernel), [])
        calls = [it for it in namesakes if it.kernel and self._may_be_one(it.kernel, kernel)]
        calls += self._by_symbol.get(None, [])
        limits = {it.value for it in calls if it.attribute in (None, MAX_DYNAMIC_SHARED)}
        is_cluster_known = (
            launch.non_portable_cluster is not None and _is_set(calls, REQUIRED_CLUSTER) is False
        )
        return replace(
            launch,
            opt_in=_is_set(calls, (MAX_DYNAMIC_SHARED,)),
            opt_in_bytes=limits.pop() if len(limits) == 1 else None,
            non_portable_cluster=_is_set(calls, (NON_PORTABLE_CLUSTER,)) if is_cluster_known else None,
        )

    def _may_be_one(self, kernel: Name, namesake: Name) -> bool:
        """Two programs can each have a kernel of that name."""
        if kernel.unit is None or namesake.unit is None or kernel.unit == namesake.unit:
            return True
        mine, theirs = self._program.unit(kernel), self._program.unit(namesake)
        are_apart = "main" in mine.mentions and "main" in theirs.mentions
        return not mine.is_private(kernel.symbol) and not are_apart


def _is_set(calls: list[AttributeSet], attributes: tuple[int, ...]) -> bool | None:
    if any(it.kernel and it.attribute in attributes for it in calls):
        return True
    return None if any(it.attribute in (None, *attributes) for it in calls) else False
