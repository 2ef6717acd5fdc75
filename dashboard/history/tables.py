"""A run's table: each kernel on each device, as judged. Pages read it, and so need not judge the run again."""

from functools import lru_cache

import msgspec

from collectors.rules.kernel_on_device import KernelOnDevice
from collectors.rules.kernel_table import Table, points_by_key
from collectors.rules.tally import Tally
from dashboard.history.recent import Recent
from dashboard.history.storage import assessment_of
from dashboard.models.history import Blob, ChangedKey, Run, key_digest

Rows = list[tuple[str, str, KernelOnDevice]]  # key, device and point

_tables, _rankings = Recent[str, Table](lambda table: sum(map(len, table.values()))), Recent[str, Rows](len)


class Counts(msgspec.Struct):
    """Of kernels, for trends."""

    kernels: int = 0
    with_known_launch: int = 0
    spilling: int = 0
    near_limit: int = 0
    refused: int = 0
    judged: int | None = None  # see Run.kernels_judged
    to_judge: int | None = None


def store_table(run: Run, table: Table, like: Run | None, tally: Tally | None = None) -> None:
    run.table_id = Blob.store(msgspec.msgpack.encode(table), like.table_id if like else None)
    counts = _counts(_tables.put(run.table_id, table))
    if tally:
        counts.judged, counts.to_judge = tally.judged, tally.total
    run.counts = msgspec.to_builtins(counts)


def table_of(run: Run) -> Table:
    """Shared between callers, who must not change it."""
    return _table(run.table_id) if run.table_id else points_by_key(assessment_of(run))


def ranked_rows(run: Run) -> Rows:
    """The most urgent first."""
    return _ranked_rows(run.table_id) if run.table_id else _rank(table_of(run))


def find_key(run: Run, digest: str) -> str | None:
    table = table_of(run)
    # One that has ever changed is stored by its digest, which spares working out those of all.
    if (stored := ChangedKey.objects.filter(digest=digest).first()) and stored.key in table:
        return stored.key
    return (_keys(run.table_id) if run.table_id else {key_digest(it): it for it in table}).get(digest)


def counts_of(run: Run) -> Counts:
    return msgspec.convert(run.counts, Counts) if run.counts else _counts(table_of(run))


def _table(digest: str) -> Table:
    return _tables.of(digest, lambda: msgspec.msgpack.decode(Blob.load(digest), type=Table))


@lru_cache(maxsize=8)
def _keys(digest: str) -> dict[str, str]:
    return {key_digest(key): key for key in _table(digest)}


def _ranked_rows(digest: str) -> Rows:
    return _rankings.of(digest, lambda: _rank(_table(digest)))


def _rank(table: Table) -> Rows:
    rows = [(key, device, point) for key, points in table.items() for device, point in points.items()]
    rows.sort(key=lambda row: row[2].urgency)
    return rows


def _counts(table: Table) -> Counts:
    points = [(key, point) for key, own in table.items() for point in own.values()]
    known = [row for row in points if row[1].block]
    return Counts(
        kernels=len(table),
        with_known_launch=len({key for key, _ in known}),
        spilling=len({key for key, point in points if point.spill_bytes}),
        near_limit=len({key for key, point in known if point.is_near_limit}),
        refused=len({key for key, point in points if point.is_refused}),
    )
