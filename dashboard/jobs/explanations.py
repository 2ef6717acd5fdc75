"""Have workers explain kernels by source line, at a commit and at its base. No status waits for these jobs."""

from collections.abc import Iterable

import msgspec
from django.db.models import Q, QuerySet
from msgspec.structs import replace

from collectors.errors import ConfigError
from collectors.explain.compare import compare, describe
from collectors.explain.model import MAX_EXCERPT_LINES, MAX_LINES, Explained, Explanation, Wanted
from collectors.explain.rows import sections_of
from collectors.explain.selection import replaced
from collectors.rules.kernel_on_device import KernelOnDevice
from collectors.wording import shorten
from dashboard.history.pairing import pair_stored
from dashboard.history.storage import columns_of
from dashboard.history.tables import table_of
from dashboard.jobs.followups import follow, workers_for
from dashboard.models.alerts import Alert
from dashboard.models.explanations import KernelExplanation, Listing
from dashboard.models.history import Run
from dashboard.models.jobs import Job

# The rules that more registers or spills can break.
EXPLAINABLE = ("registers", "near-limit", "max-block-fell", "spills", "occupancy", "budget")
MAX_KERNELS = 8  # for one job

_MAX_SENTENCE = 2000


def offer_explanations(run: Run, base: Run | None, subjects: Iterable[tuple[str, str, str]]) -> None:
    """Explain the kernels that have grown, given as rule, key and device, unless that was done before."""
    wanted = [(key, device) for rule, key, device in subjects if rule in EXPLAINABLE]
    if not wanted or not any(worker.can_explain for worker in workers_for(run)):
        return
    if run.explanations.filter(Q(base_job=None) | Q(base_job__commit=base and base.commit_id)).exists():
        return
    table, pairs = table_of(run), _base_keys(run, base)
    earlier = table_of(base) if base else {}
    grown: dict[str, str] = {}
    for key, device in wanted:
        point, before = table.get(key, {}).get(device), earlier.get(pairs.get(key, ""), {}).get(device)
        if point and _has_grown(before, point) and len(grown) < MAX_KERNELS:
            grown.setdefault(key, point.arch)
    _queue(run, base, grown, pairs)


def ask_for_explanation(run: Run, key: str, device: str) -> KernelExplanation:
    """Against the run's own base, on the device or else on the one where it has most registers."""
    run.commit.project.needs_workers()
    if not (points := table_of(run).get(key)):
        raise ConfigError("No listed device would load this kernel, so there is no code to explain.")
    point = points.get(device) or max(points.values(), key=lambda point: point.registers)
    known = _rows().filter(run=run, key=key, arch=point.arch).first()
    if known and (known.is_pending or known.sentence):
        return known
    return _queue(run, run.base, {key: point.arch}, _base_keys(run, run.base))[0]


def explanations_of(run_id: int) -> dict[str, KernelExplanation]:
    """The newest of each kernel, by its key."""
    return {row.key: row for row in _rows().filter(run=run_id).reverse()}


def alert_explanation(alert: Alert) -> KernelExplanation | None:
    """That of the commit with which it began."""
    rows = _rows().filter(run__commit=alert.first_commit_id, run__build=alert.build_at_first)
    return rows.filter(key=alert.first_subject).first() if alert.rule in EXPLAINABLE else None


def wanted_by(job: Job) -> list[Wanted]:
    """The kernels that a worker is to explain."""
    own, of_base = job.explanations.values_list("key", "arch"), job.base_explanations.exclude(base_key="")
    return [Wanted(key, arch) for key, arch in [*own, *of_base.values_list("base_key", "arch")]]


def check_size(explained: Explained) -> None:
    """It comes out of a sandbox in which other people's code ran, and comparing takes time by its size."""
    if len(explained.explanations) > MAX_KERNELS or any(
        len(one.lines) > MAX_LINES or sum(max(len(part.text), 1) for part in one.excerpts) > MAX_EXCERPT_LINES
        for one in explained.explanations
    ):
        raise ConfigError("The explanation has more kernels or lines than were asked for.")


def conclude(job: Job) -> None:
    """Compare the two sides of each explanation whose last job this was."""
    rows = KernelExplanation.objects.filter(Q(job=job) | Q(base_job=job)).select_related("job", "base_job")
    for row in rows:
        if not row.is_pending and row.job.state == Job.State.DONE:
            _fill_in(row)
            row.save()
            row.job.commit.project.commits.filter(pk=row.job.commit_id).update(is_unsettled=True)
    # The source is now in the listings.
    ended = [(row.job_id, row.base_job_id) for row in rows if not row.is_pending]
    Job.objects.filter(pk__in={pk for pair in ended for pk in pair if pk}).update(result=None)


def _rows() -> QuerySet[KernelExplanation]:
    rows = KernelExplanation.objects.select_related("run__commit__project", "job", "base_job")
    return rows.defer("packed_listing", "run__packed_verdict", "job__result", "base_job__result").order_by(
        "-pk"
    )


def _base_keys(run: Run, base: Run | None) -> dict[str, str]:
    """Where `k<double>` has taken the place of `k<float>`, the two are compared."""
    if not base:
        return {}
    before, after, pairs = pair_stored(columns_of(base), columns_of(run))
    return pairs | replaced(before.kernels, after.kernels, pairs)


def _has_grown(before: KernelOnDevice | None, after: KernelOnDevice) -> bool:
    return (
        not before
        or after.registers > before.registers
        or (after.spill_bytes or 0) > (before.spill_bytes or 0)
    )


def _queue(
    run: Run, base: Run | None, archs: dict[str, str], pairs: dict[str, str]
) -> list[KernelExplanation]:
    if not archs:
        return []
    job = follow(run, Job.Task.EXPLAIN)
    # With the head's compilers, so that only the code differs.
    base_job = follow(base, Job.Task.EXPLAIN, like=run) if base and archs.keys() & pairs.keys() else None
    return [
        run.explanations.create(job=job, base_job=base_job, key=key, base_key=pairs.get(key, ""), arch=arch)
        for key, arch in archs.items()
    ]


def _fill_in(row: KernelExplanation) -> None:
    head, row.error = _side(row.job, row.key)
    if not head:
        return
    base, why_not = _side(row.base_job, row.base_key) if row.base_job and row.base_key else (None, "")
    if base:
        comparison = compare(base, head)
        sentence, causes, sections = comparison.sentence, comparison.causes, comparison.sections
    else:
        sentence, causes, sections = describe(head), [], sections_of(head)
    notes = [*head.notes, *[f"The base could not be explained. {why_not}"] * bool(why_not)]
    row.sentence = shorten(sentence, _MAX_SENTENCE)
    row.listing = Listing(_figures(head), base and _figures(base), causes, sections, notes)


def _side(job: Job, key: str) -> tuple[Explanation | None, str]:
    """The explanation that a job gave, or else why it gave none."""
    explained = msgspec.convert(job.result, Explained) if job.result else Explained(job.build)
    if found := next((one for one in explained.explanations if one.key == key), None):
        return found, ""
    cause = next((one.cause for one in explained.unexplained if one.key == key), job.error)
    return None, shorten(cause, _MAX_SENTENCE) or "Its job gave no result."


def _figures(explanation: Explanation) -> Explanation:
    return replace(explanation, lines=[], excerpts=[], notes=[])
