"""A stored run's kernels that are not judged, by reason."""

from collectors.output.unjudged import ReasonGroup, Unjudged, by_reason
from dashboard.history.recent import Recent
from dashboard.history.storage import load_config
from dashboard.history.tables import table_of
from dashboard.models.history import Run

_groups = Recent[object, list[ReasonGroup]](lambda groups: sum(len(group.kernels) for group in groups))


def unjudged_in(run: Run) -> list[ReasonGroup]:
    """Shared between callers, who must not change it."""
    return _groups.of((run.pk, run.table_id, run.job.config_id), lambda: _by_reason(run))


def _by_reason(run: Run) -> list[ReasonGroup]:
    config = load_config(run.job.config_id)
    kernels = (
        Unjudged(key, device, reason, point.max_block)
        for key, points in table_of(run).items()
        for device, point in points.items()
        if (reason := point.why_unjudged) and not config.ignores(key)
    )
    return by_reason(kernels, config.build(run.build))
