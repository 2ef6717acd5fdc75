"""Match the kernels of two stored runs, making only those whose names leave any doubt."""

from itertools import compress
from operator import ne

from msgspec.structs import replace

from collectors.identity.matching import match_kernels
from collectors.report import Report
from dashboard.history.columns import Columns, Stored, kernels_of


def pair_stored(base: Stored, head: Stored) -> tuple[Report, Report, dict[str, str]]:
    """Each report with only the kernels in doubt and those compiled at run time, and what `match_kernels` gives."""
    sure = _plain_names(base[1]) & _plain_names(head[1])
    for _, columns in (base, head):
        sure.difference_update(compress(columns["key"], columns.get("at_run_time", ())))
    before, after = (
        replace(
            report, kernels=kernels_of(columns, [n for n, it in enumerate(columns["key"]) if it not in sure])
        )
        for report, columns in (base, head)
    )
    return before, after, dict(zip(sure, sure, strict=True)) | match_kernels(before.kernels, after.kernels)


def _plain_names(columns: Columns) -> set[str]:
    """With no namesake, and none of the marks that a lambda or an unnamed type leaves."""
    names = columns["name"]
    namesakes = compress(names, map(ne, names, columns["key"]))
    return {it for it in set(names).difference(namesakes) if "'" not in it and "$" not in it}
