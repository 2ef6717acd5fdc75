"""A stored run's kernels that are not judged, by reason."""

from functools import lru_cache

from collectors.output.unjudged import ReasonGroup, Unjudged, by_reason
from dashboard.history.storage import load_config
from dashboard.history.tables import table_of
from dashboard.models.history import Run


def unjudged_in(run: Run) -> list[ReasonGroup]:
    """Shared between callers, who must not change it."""
    return _groups(run, run.table_id, run.job.config_id)


@lru_cache(maxsize=8)
def _groups(run: Run, table_digest: str | None, config_digest: str) -> list[ReasonGroup]:
    config = load_config(config_digest)
    kernels = (
        Unjudged(key, device, reason, point.max_block)
        for key, points in table_of(run).items()
        for device, point in points.items()
        if (reason := point.why_unjudged) and not config.ignores(key)
    )
    return by_reason(kernels, config.build(run.build))
