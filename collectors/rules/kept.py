"""The launches that a fork's kernels take over from the base, so that hiding a launch passes nothing."""

from collectors.launches.known import Kept, KnownLaunch
from collectors.rules.assess import Assessment


def kept_launches(head: Assessment, base: Assessment, pairs: dict[str, str]) -> Kept:
    """Only for a kernel that remains but has no known block left. One that gets another block is judged by it."""
    # A trace that is missing only for want of a GPU was not hidden.
    is_untraced = bool(head.config.build(head.report.build).run) and not head.report.gpu
    kept = Kept()
    for (key, device), after in head.standings.items():
        before = base.standings.get((pairs.get(key, ""), device))
        if not before or after.kernel.is_stub or any(it.launch.block and not it.doubt for it in after.known):
            continue
        if launches := [
            KnownLaunch(it.launch, "base", it.places)
            for it in before.known
            if it.launch.block and it.launch in before.launches and not it.doubt
            if not (it.observed and is_untraced)
        ]:
            kept[key, device] = launches
    return kept
