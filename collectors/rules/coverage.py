"""How much of a build's launching is known, and from where."""

from collections import Counter
from collections.abc import Iterable

import msgspec

from collectors.report import Report
from collectors.rules.assess import Assessment
from collectors.rules.tally import Tally, device_tallies, overall_tally
from collectors.wording import plural

_PHRASES = {
    "host code": "from host code",
    "trace": "from the trace",
    "simulation": "from simulation",
    "base's trace": "from the base's trace",
    "base's simulation": "from the base's simulation",
    "base": "kept from the base",
    "config": "from the config",
    "kernel": "by a required block",
}


class Coverage(msgspec.Struct):
    """Counts of kernels, not of their copies."""

    kernels: int = 0
    with_known_launch: int = 0
    launched_on_gpu: int = (
        0  # by the program, or with its body skipped; at its largest block if no launch is known
    )
    refused_by_gpu: int = 0
    by_source: dict[str, int] = {}  # a kernel counts under each source that gives it a block
    stubs: int = 0  # on every device
    sites: int = 0  # in the host code: one for each kernel, place and caller
    sites_with_block: int = 0
    unlaunched: int = 0  # no host code of the build launches them, and nothing else is known to
    overall: Tally | None = None  # None in a verdict that an earlier release stored
    by_device: dict[str, Tally] = {}

    def __str__(self) -> str:
        text = f"{plural(self.kernels, 'kernel')}, {self.with_known_launch:,} with a known launch"
        if parts := [
            f"{self.by_source[it]:,} {phrase}" for it, phrase in _PHRASES.items() if it in self.by_source
        ]:
            text += f" ({', '.join(parts)})"
        if self.unlaunched:
            text += f", {self.unlaunched:,} that no host code launches"
        if self.stubs:
            text += f", {plural(self.stubs, 'stub')}"
        if self.launched_on_gpu or self.refused_by_gpu:
            text += f"; the GPU launched {self.launched_on_gpu:,} and refused {self.refused_by_gpu:,}"
        return text


def unlaunched_keys(report: Report) -> set[str]:
    """Those of which the host code launches no copy."""
    indexes = set(report.unlaunched)
    if not indexes:
        return set()
    launched = {kernel.key for index, kernel in enumerate(report.kernels) if index not in indexes}
    return {kernel.key for kernel in report.kernels} - launched


def coverage_of(head: Assessment) -> Coverage:
    report, standings = head.report, head.standings.values()
    launched = {report.kernels[it.kernel].key for it in report.outcomes if it.result == "launched"}
    for seen in report.trace.launches if report.trace else ():
        launched.update(report.kernels[index].key for index in seen.kernels if not seen.error)
    refused = {it.kernel.key for it in standings if it.result == "refused"}
    real = [it for it in standings if not it.kernel.is_stub]
    sources = {(it.kernel.key, known.source) for it in real for known in it.known if known.launch.block}
    sites = {(report.kernels[it.kernels[0]].key, it.places[:2], it.launch.block) for it in report.sites}
    return Coverage(
        kernels=len({kernel.key for kernel in report.kernels}),
        with_known_launch=len({key for key, _ in sources}),
        launched_on_gpu=len(launched - refused),
        refused_by_gpu=len(refused),
        by_source=dict(sorted(Counter(source for _, source in sources).items())),
        stubs=len({it.kernel.key for it in standings} - {it.kernel.key for it in real}),
        sites=len(sites),
        sites_with_block=sum(block is not None for _, _, block in sites),
        unlaunched=len(unlaunched_keys(report) - {it.kernel.key for it in standings if it.known}),
        overall=overall_tally(report.kernels, standings, head.config),
        by_device=device_tallies(standings, head.config),
    )


def total_of(coverages: Iterable[Coverage]) -> Tally | None:
    """Over builds. None if one was judged by a release that did not count."""
    tallies = [it.overall for it in coverages]
    return None if None in tallies else sum(filter(None, tallies), Tally())
