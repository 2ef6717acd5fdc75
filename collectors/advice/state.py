"""How some builds of one version of the source stand."""

from collections.abc import Iterable, Mapping

import msgspec
from msgspec.structs import replace

from collectors.config.model import Config
from collectors.report import Diagnostic, Report
from collectors.rules.assess import Assessment, assess
from collectors.rules.findings import Finding
from collectors.rules.judge import counterparts, judge, with_base_trace
from collectors.rules.standing import Standing

KernelId = tuple[str, str]  # a build and a key


class State(msgspec.Struct):
    """Keys are those of the reference, since an edit can change what tells namesakes apart."""

    assessments: dict[str, Assessment] = {}
    standings: dict[KernelId, list[Standing]] = {}
    findings: list[Finding] = []  # without the waived ones
    errors: list[str] = []

    @property
    def blockers(self) -> list[Diagnostic]:
        """Each says that a kernel's register cap stopped a build."""
        reports = (it.report for it in self.assessments.values())
        return [it for report in reports for it in report.diagnostics if it.register_cap]

    @property
    def failed_runs(self) -> dict[str, str]:
        traces = {name: it.report.trace for name, it in self.assessments.items()}
        return {name: it.failure for name, it in traces.items() if it and it.failure}

    def standings_of(self, ids: Iterable[KernelId]) -> list[tuple[str, Standing]]:
        """With each one's build."""
        return [(it[0], standing) for it in ids for standing in self.standings.get(it, [])]


def state_of(
    reports: Iterable[Report],
    config: Config,
    reference: State | None = None,
    bases: Mapping[str, Assessment] | None = None,
) -> State:
    """Launches that were traced or simulated on the reference count for a report whose program was not run."""
    state = State()
    for report in reports:
        head = assess(report, config)
        earlier = reference.assessments.get(report.build) if reference else None
        pairs = counterparts(head, earlier)
        state.assessments[report.build] = head = with_base_trace(head, earlier, pairs)
        for (key, _), standing in head.standings.items():
            if standing.has_own_figures:
                state.standings.setdefault((report.build, pairs.get(key, key)), []).append(standing)
        state.findings += [
            replace(it, key=it.key and pairs.get(it.key, it.key))
            for it in judge(head, (bases or {}).get(report.build)).findings
            if not it.waived
        ]
        state.errors += filter(None, [report.error, *map(str, report.problems)])
    return state


def is_failure(finding: Finding) -> bool:
    """A launch that a device may never get only warns, but a change must not bring one about."""
    return finding.severity == "fail" or finding.is_doubtful


def added(findings: Iterable[Finding], known: Iterable[Finding]) -> list[Finding]:
    def identity(finding: Finding) -> tuple[str, str | None, str, str | None]:
        return finding.rule, finding.build, finding.subject, finding.device

    earlier = {identity(it): it.severity for it in known}
    return [it for it in findings if earlier.get(identity(it)) not in ("fail", it.severity)]
