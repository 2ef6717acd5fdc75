"""The launches that a fork's kernels take over from the base, so that hiding a launch passes nothing."""

from collectors.kernels import Dim
from collectors.rules.assess import Assessment
from collectors.rules.known_launches import Kept, KnownLaunch
from collectors.rules.standing import Standing


def kept_launches(head: Assessment, base: Assessment, pairs: dict[str, str]) -> Kept:
    """A kernel whose code shows another launch is judged by it. That the fork's config declares one proves nothing."""
    # A trace that is missing only for want of a GPU was not hidden.
    is_untraced = bool(head.config.build(head.report.build).run) and not head.report.gpu
    kept = Kept()
    for (key, device), after in head.standings.items():
        before = base.standings.get((pairs.get(key, ""), device))
        if not before or after.kernel.is_stub:
            continue
        own = {it.launch for it in after.known if not it.doubt}
        if launches := [
            KnownLaunch(it.launch, "base", it.places)
            for it in before.known
            if it.launch in before.launches and it.launch not in own
            if not (is_untraced and it.observed and not it.simulated_as)
            if _stays(it, before, after)
        ]:
            kept[key, device] = launches
    return kept


def _stays(known: KnownLaunch, before: Standing, after: Standing) -> bool:
    is_hidden = not _shown_blocks(after)
    if known.source != "config":
        return is_hidden and bool(known.launch.block) and not known.doubt
    # One that the base's code did not show is made by code that we do not see, which the fork has not changed.
    return is_hidden or known.launch.block not in _shown_blocks(before) or _leaves_a_size_open(after)


def _shown_blocks(standing: Standing) -> set[Dim]:
    return {
        it.launch.block for it in standing.known if it.launch.block and it.source != "config" and not it.doubt
    }


def _leaves_a_size_open(standing: Standing) -> bool:
    """Whether the program chooses one as it runs, and no trace of this commit saw which."""
    sites = (it.launch for it in standing.known if it.source == "host code")
    is_traced = any(it.source in ("trace", "simulation") for it in standing.known)
    return not is_traced and any(None in (it.block, it.dynamic_shared) for it in sites)
