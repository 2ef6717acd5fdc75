"""All that a run knows of one kernel, without judging its thousands of others."""

from typing import NamedTuple

from msgspec.structs import replace

from collectors.facts.observed import Observed
from collectors.kernels import Kernel
from collectors.report import Report
from collectors.rules.assess import Assessment, assess
from collectors.rules.judge import with_base_trace
from collectors.rules.standing import Standing
from dashboard.history.columns import Columns, kernels_of
from dashboard.history.storage import build_of, columns_of, load_config
from dashboard.models.history import Run, key_digest


class OneKernel(NamedTuple):
    copy: Kernel
    standings: list[Standing]  # the most urgent first, with any launches that the base lends


def one_kernel(run: Run, key: str) -> OneKernel:
    head = _assess(run, key)
    is_fork = not run.job.is_trusted
    lacks_simulation = run.base and not head.report.simulations and build_of(run.base).simulate
    if run.base and (is_fork or lacks_simulation or (run.missed_trace and not run.base.missed_trace)):
        change = run.changes.filter(digest=key_digest(key)).first()
        if base_key := change.base_key if change else key:
            head = with_base_trace(head, _assess(run.base, base_key), {key: base_key}, is_fork)
    return OneKernel(head.report.kernels[0], sorted(head.standings.values(), key=lambda it: it.urgency))


def _assess(run: Run, key: str) -> Assessment:
    return assess(_narrowed(*columns_of(run), key), load_config(run.job.config_id))


def _narrowed(report: Report, columns: Columns, key: str) -> Report:
    kept = {old: new for new, old in enumerate(n for n, it in enumerate(columns["key"]) if it == key)}
    indexes = kept.keys()

    def moved(old: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(kept[index] for index in old if index in kept)

    def own(launches: list[Observed]) -> list[Observed]:
        return [
            replace(it, kernels=moved(it.kernels)) for it in launches if not indexes.isdisjoint(it.kernels)
        ]

    kernels = kernels_of(columns, list(kept))
    modules = {kernel.module for kernel in kernels}
    return replace(
        report,
        kernels=kernels,
        modules=[it for it in report.modules if it.index in modules],
        sites=[
            replace(it, kernels=moved(it.kernels))
            for it in report.sites
            if not indexes.isdisjoint(it.kernels)
        ],
        unlaunched=list(moved(tuple(report.unlaunched))),
        omissions=replace(
            report.omissions, unread_kernels=list(moved(tuple(report.omissions.unread_kernels)))
        ),
        outcomes=[replace(it, kernel=kept[it.kernel]) for it in report.outcomes if it.kernel in kept],
        trace=report.trace and replace(report.trace, launches=own(report.trace.launches)),
        simulations=[replace(it, launches=own(it.launches)) for it in report.simulations],
    )
