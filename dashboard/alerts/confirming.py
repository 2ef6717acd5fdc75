"""Look into stored runs for what has become of an alert's failure."""

from collections.abc import Iterable
from functools import lru_cache
from typing import cast

from django.db.models import QuerySet

from collectors.rules.endings import Ending, Kind, Sequel
from collectors.rules.findings import Evidence, Finding
from collectors.rules.judge import counterparts
from dashboard.alerts.episodes import Episode, Measured
from dashboard.history.renames import builds_of, later_name
from dashboard.history.storage import assessment_of
from dashboard.models.alerts import Alert
from dashboard.models.history import Run
from dashboard.models.projects import Commit

_Failures = dict[tuple[str, str, str], Finding]  # by rule, device and subject

_NOT_BUILT = Ending("open", "The newest commit that was measured did not build.")


class Inquiry:
    """Serves one pass over a project's alerts. `ended` are those whose runs cannot have changed."""

    def __init__(self, ended: Iterable[Alert] = ()) -> None:
        self._ended = {(it.last_commit_id, it.build, it.rule, it.device, it.subject): it for it in ended}
        self._sequel = lru_cache(maxsize=8)(_sequel)
        self._runs = lru_cache(maxsize=32)(_runs)
        self._failures = lru_cache(maxsize=32)(_failures)

    def follow(self, episode: Episode, step: Measured) -> Ending:
        failure, last_id = episode.latest, episode.members[-1][0]
        identity = failure.rule, failure.device, failure.subject
        if known := self._ended.get((last_id, episode.build, *identity)):
            is_end = known.fix_commit_id == step.commit_id
            return (
                Ending(cast(Kind, known.ending or "fixed"), known.ending_note) if is_end else Ending("open")
            )
        if not step.build:
            return _dropped(episode.build)
        if not step.is_complete:
            return _NOT_BUILT
        before, after = self._runs(last_id, episode.build)[0], self._runs(step.commit_id, step.build)[0]
        return self._sequel(before, after).ending(self._failures(before)[identity])

    def at_tip(self, alert: Alert, tip: Commit) -> Ending:
        """For one that no current run of the branch has: its commits were dropped, or measured again."""
        build = later_name(builds_of(alert.last_commit), builds_of(tip), alert.build)
        if tip.builds and build not in tip.builds:
            return _dropped(build)
        after = next((it for it in self._runs(tip.pk, build) if it.is_current and it.is_complete), None)
        if not after:
            return _NOT_BUILT
        identity = alert.rule, alert.device, alert.subject
        runs = self._runs(alert.last_commit_id, alert.build)
        before = next((it for it in runs if identity in self._failures(it)), None)
        return self._sequel(before, after).ending(
            self._failures(before)[identity] if before else _finding(alert)
        )


def _dropped(build: str) -> Ending:
    return Ending("open", f"The config no longer has the build {build}.")


def _runs(commit_id: int, build: str) -> list[Run]:
    """The current one first."""
    runs: QuerySet[Run] = Run.objects.filter(commit=commit_id, build=build).select_related("job")
    return list(runs.defer("packed_times", "failures").order_by("-is_current", "-pk"))


def _failures(run: Run) -> _Failures:
    found = (it for it in run.verdict.findings if it.severity == "fail" and not it.waived)
    return {(it.rule, it.device or "", it.subject): it for it in found}


def _sequel(before: Run | None, after: Run) -> Sequel:
    earlier = assessment_of(before) if before else None
    later = assessment_of(after, like=earlier)
    pairs = counterparts(later, earlier) if earlier else {it.key: it.key for it in later.report.kernels}
    return Sequel(earlier, later, pairs)


def _finding(alert: Alert) -> Finding:
    """Where its run is no longer kept. It is taken to need a launch, and a run if one showed it."""
    source = {"observed": "trace", "simulated": "simulation"}.get(alert.evidence, "host code")
    finding = Finding(
        alert.rule, "fail", alert.kernel or None, alert.device or None, cast(Evidence, alert.evidence), ""
    )
    if alert.kernel and alert.evidence != "compiler":
        finding.key, finding.launch_source = alert.subject, source
    elif not alert.kernel:
        finding.artifact = alert.subject
    return finding
