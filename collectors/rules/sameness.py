"""Whether two builds of one commit gave the same figures and launches."""

from collections import defaultdict
from operator import attrgetter

from collectors.report import Report

_FIGURES = attrgetter("arch", "registers", "shared_bytes", "stack_bytes", "launch_bound", "spill_bytes")


def differing_kernels(one: Report, other: Report) -> list[str]:
    """Their keys. What a program compiled or launched is left out, since that varies from run to run."""
    first, second = _facts(one), _facts(other)
    return sorted(key for key in first.keys() | second.keys() if first.get(key) != second.get(key))


def _facts(report: Report) -> dict[str, set[object]]:
    facts: dict[str, set[object]] = defaultdict(set)
    for kernel in report.kernels:
        if not kernel.at_run_time:
            facts[kernel.key].add(_FIGURES(kernel))
    for site in report.sites:
        for index in site.kernels:
            facts[report.kernels[index].key].add((site.launch, site.places, site.devices))
    return facts
