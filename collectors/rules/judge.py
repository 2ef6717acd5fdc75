"""From the assessments of a build and of its base to a verdict. `check` and the dashboard both call this."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec

from collectors.identity.matching import match_kernels
from collectors.rules.assess import Assessment, assess
from collectors.rules.change import CHANGE_RULES, NEED_A_BASE
from collectors.rules.coverage import Coverage, coverage_of
from collectors.rules.coverage_fell import coverage_fell, once_for_each_template
from collectors.rules.endings import Sequel
from collectors.rules.evidence import finding_of
from collectors.rules.findings import Finding, Status, worst
from collectors.rules.input_limit import input_limit, once_for_each_launch
from collectors.rules.kept import kept_launches
from collectors.rules.no_image import lost_architectures
from collectors.rules.policy import Policy
from collectors.rules.simulated import simulation_notes
from collectors.rules.slower import least_rise, slower, timings
from collectors.rules.templates import by_template
from collectors.rules.traced import borrowed_launches
from collectors.wording import plural


class Verdict(msgspec.Struct):
    build: str
    findings: list[Finding]  # inherited and waived ones too
    errors: list[str]  # why the build could not be checked, or not all of it
    notes: list[str]
    coverage: Coverage
    used_entries: set[str]

    def status(self, count_inherited: bool) -> Status:
        """A branch counts what it inherits, since it shows its state. A change does not."""
        counted = (it for it in self.findings if not it.waived and (count_inherited or not it.inherited))
        return worst([*(finding.severity for finding in counted), "error" if self.errors else "pass"])


def counterparts(head: Assessment, base: Assessment | None) -> dict[str, str]:
    """The base's key for each of the head's keys that has one."""
    return match_kernels(base.report.kernels, head.report.kernels) if base else {}


def with_base_trace(
    head: Assessment, base: Assessment | None, pairs: dict[str, str], is_fork: bool = False
) -> Assessment:
    """Shapes that were traced or simulated on the base serve a commit whose program was not run so."""
    borrowed = borrowed_launches(head.report, base.report, pairs) if base else {}
    kept = kept_launches(head, base, pairs) if base and is_fork else {}
    return assess(head.report, head.config, borrowed, head, kept) if borrowed or kept else head


def judge(
    head: Assessment,
    base: Assessment | None = None,
    pairs: dict[str, str] | None = None,
    is_fork: bool = False,
) -> Verdict:
    """`pairs` spares working out `counterparts` again. A fork cannot pass by hiding a launch."""
    earlier = base if head.report.kernels else None
    base = earlier if earlier and earlier.report.is_complete else None  # a broken one excuses nothing
    pairs = counterparts(head, earlier) if pairs is None or base is None else pairs
    own, head = head, with_base_trace(head, base, pairs, is_fork)
    policy = Policy(head.config, head.report.build)
    findings = _decide(head.findings, policy)
    if earlier:
        old = [
            it
            for it in _decide(earlier.findings, Policy(earlier.config, earlier.report.build))
            if not it.waived
        ]
        _mark_inherited(findings, old if base else [], pairs)
        falls = coverage_fell(
            head, earlier, pairs, _vanished(old, findings, pairs), Sequel(earlier, own, pairs)
        )
        findings += once_for_each_template(_decide(falls, policy)) if head.report.is_complete else ()
    limits = once_for_each_launch(_decide(_input_limits(head, base, pairs), policy))
    for finding in (*_decide(_changes(head, base, pairs), policy), *limits):
        # An old warning is no news. An old failure is still the branch's state.
        if not finding.inherited or finding.severity == "fail":
            findings.append(finding)
    # A template that is left out for a device is one fact, however many instantiations it has.
    absent = [it for it in findings if (it.rule, it.severity) == ("no-image", "warn")]
    findings = [it for it in findings if (it.rule, it.severity) != ("no-image", "warn")] + by_template(absent)
    findings.sort(key=lambda it: (bool(it.waived), it.severity != "fail", it.inherited, it.subject, it.rule))
    return Verdict(
        build=head.report.build,
        findings=findings,
        errors=_errors(head, findings),
        notes=list(_notes(head)),
        coverage=coverage_of(head),
        used_entries=head.used_entries | policy.used_waivers | _waivers_awaiting_a_change(head),
    )


def _decide(findings: Iterable[Finding], policy: Policy) -> list[Finding]:
    """Apply the policy, and keep the worst of the findings that say the same of the same kernel."""
    kept: dict[tuple[str, str, str | None, str], Finding] = {}
    confirmed = set()
    for finding in filter(None, map(policy.apply, findings)):
        has_many_causes = finding.rule in ("not-checked", "compile-limit", "budget")
        identity = (finding.rule, finding.subject, finding.device, finding.message if has_many_causes else "")
        if finding.severity == "fail" and finding.launch_source != "trace":
            confirmed.add(identity)
        if identity not in kept or _weight(finding) > _weight(kept[identity]):
            kept[identity] = finding
    for identity in confirmed:
        kept[identity].is_confirmed = kept[identity].launch_source == "trace"
    return list(kept.values())


def _weight(finding: Finding) -> tuple[bool, bool, int, int, bool]:
    evidence = {"predicted": 0, "simulated": 1, "observed": 3}.get(finding.evidence, 2)
    return (
        not finding.waived,
        finding.severity == "fail",
        evidence,
        finding.value or 0,
        bool(finding.launch_sites),
    )


def _vanished(old: list[Finding], findings: list[Finding], pairs: dict[str, str]) -> list[Finding]:
    """The base's failures whose subjects have none now."""
    failing = {
        (pairs.get(it.key) if it.key else it.subject, it.device) for it in findings if it.severity == "fail"
    }
    return [it for it in old if it.severity == "fail" and (it.subject, it.device) not in failing]


def _mark_inherited(findings: list[Finding], old: list[Finding], pairs: dict[str, str]) -> None:
    earlier = {(finding.rule, finding.subject, finding.device): finding.severity for finding in old}
    for finding in findings:
        subject = pairs.get(finding.key) if finding.key else finding.subject
        severity = earlier.get((finding.rule, subject or "", finding.device)) if subject is not None else None
        # What was not checked stays in sight, or it would come to look like a pass.
        finding.inherited = finding.rule != "not-checked" and severity in ("fail", finding.severity)


def _changes(head: Assessment, base: Assessment | None, pairs: dict[str, str]) -> Iterator[Finding]:
    # Of a kernel that stands as it did, these rules say only what is old, which counts for no more than this.
    old_news_counts = bool(head.config.waivers) or "fail" in map(head.config.severities.get, CHANGE_RULES)
    for (key, device), after in head.standings.items():
        before = base.standings.get((pairs[key], device)) if base and key in pairs else None
        if before == after and not old_news_counts:
            continue
        before = before if before and before.has_own_figures else None
        for name, rule in CHANGE_RULES.items() if after.has_own_figures else ():
            if violation := rule(before, after):
                yield finding_of(name, violation, after.kernel, after.device)
    if base and not head.report.is_partial and not head.config.build(head.report.build).devices:
        yield from lost_architectures(base.report, head.report)
    if base and (floor := least_rise(base.report, head.report)):
        yield from _slowdowns(head, base, pairs, floor)


def _input_limits(head: Assessment, base: Assessment | None, pairs: dict[str, str]) -> Iterator[Finding]:
    if not any(site.limits for site in head.report.sites):
        return
    # A base from before host code was read for each device has no limits to compare with.
    is_comparable = not base or base.report.sites_read_as is not None or not base.report.sites
    failed = {(it.key, it.device) for it in head.findings if it.input}
    for (key, device), after in head.standings.items():
        before = base.standings.get((pairs[key], device)) if base and key in pairs else None
        if (key, device) not in failed and (finding := input_limit(before, after)):
            finding.inherited |= bool(before) and not is_comparable
            yield finding


def _slowdowns(head: Assessment, base: Assessment, pairs: dict[str, str], floor: float) -> Iterator[Finding]:
    earlier, arch = timings(base.report), head.report.gpu.arch if head.report.gpu else None
    device = next((it.device.name for it in head.standings.values() if it.device.arch == arch), arch or "")
    for key, later in timings(head.report).items():
        before, after = base.standings.get((pairs.get(key, ""), device)), head.standings.get((key, device))
        if violation := slower(earlier.get(pairs.get(key, ""), []), later, floor, before, after):
            finding = Finding.about(
                head.report.kernels[later[0].kernels[0]], "slower", "warn", device, violation.message
            )
            finding.evidence, finding.value, finding.estimate = "observed", violation.value, False
            yield finding


def _waivers_awaiting_a_change(head: Assessment) -> set[str]:
    return {
        waiver.scope.label
        for waiver in head.config.waivers
        # A tuner's trials differ from run to run, and there are none without a GPU.
        if waiver.launch_source in ("trace", "simulation")
        or waiver.rule == "coverage-fell"  # its kernel may be gone
        or (
            waiver.rule in NEED_A_BASE
            and any(
                waiver.scope.covers(head.report.build, it.kernel.name, it.device)
                for it in head.standings.values()
            )
        )
    }


def _errors(head: Assessment, findings: list[Finding]) -> list[str]:
    report = head.report
    errors = [str(problem) for problem in report.problems]
    is_explained = any(
        finding.evidence == "compiler"
        and finding.severity == "fail"
        and not (finding.waived or finding.inherited)
        for finding in findings
        if finding.rule != "bound-ignored"  # which stops no build
    )
    if report.error and not is_explained:
        errors.insert(0, report.error)
    elif not report.error and not report.kernels:
        errors.append("The build yields no kernel with figures.")
    return errors


def _notes(head: Assessment) -> Iterator[str]:
    report = head.report
    yield from report.notes
    if report.is_partial:
        yield "The result is partial: the build failed, and only what it had compiled is judged."
    if report.error:
        return
    yield from simulation_notes(report)
    how = "simulated or predicted" if report.simulations else "predicted"
    if report.gpu is None:
        yield f"Nothing was launched, so outcomes are {how}: {report.no_gpu_reason or 'no GPU was used'}."
    elif not report.outcomes and not report.trace:
        yield f"Nothing was launched, so outcomes are {how}: {report.gpu.name} loads none of this machine code."
    for error, count in Counter(it.error for it in report.outcomes if it.result == "inconclusive").items():
        yield f"The GPU gave no answer to {count:,} of the launches, which stay predicted: {error}."
    standings = head.standings.values()
    if estimated := sorted({it.device.name for it in standings if it.kernel.from_ptx}):
        yield f"Figures for {', '.join(estimated)} are estimates: we put the PTX through ptxas, as a driver would."
    if lent := sorted(
        {it.device.name for it in standings if it.kernel.at_run_time and not it.has_own_figures}
    ):
        yield f"Kernels compiled at run time are judged on {', '.join(lent)} by the figures of the traced GPU's copy."
    if recursive := {it.kernel.key for it in standings if it.kernel.stack_bytes is None}:
        yield f"stack-memory was not checked for {plural(len(recursive), 'kernel')} with recursion or a dynamic stack."
    deep = [it for it in standings if (it.kernel.stack_bytes or 0) > 1024 and not it.device.is_amd]
    if bare := sorted({it.device.name for it in deep if not it.device.memory_bytes}):
        yield f"stack-memory was not checked against a memory size for {', '.join(bare)}. List a product for that."
    if (command := head.config.build(report.build).run) and not report.trace and not report.simulations:
        yield f"`{command}` was not run, since there is no GPU to trace it on. `simulate = true` runs it with none."
    if report.trace and report.trace.library_launches:
        yield f"The program also made {report.trace.library_launches:,} launches of libraries' kernels."
