"""The state of one report, before any comparison with a base and before the user's policy."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from collectors.config.globs import name_matches
from collectors.config.model import Budget, Config
from collectors.config.rule_catalogue import RULES
from collectors.facts.observed import Observed
from collectors.grouping import group_by
from collectors.hardware.devices import Device
from collectors.hardware.loading import chosen_image
from collectors.kernels import Kernel
from collectors.report import Diagnostic, Report
from collectors.rules.budget import budget
from collectors.rules.copies import judge_copy
from collectors.rules.evidence import finding_of
from collectors.rules.findings import Finding
from collectors.rules.input_limit import required_inputs
from collectors.rules.known_launches import Kept, Launches, declared_launches
from collectors.rules.no_image import missing_images
from collectors.rules.placement import Placement, place
from collectors.rules.simulated import Simulations, is_from_another_run
from collectors.rules.standing import Standing
from collectors.rules.tally import below_min_coverage
from collectors.rules.traced import Borrowed, other_findings
from collectors.rules.unjudged import NEVER_LAUNCHED, Reason
from collectors.wording import plural

_MAX_COMPILE_ERRORS = 10


class _Judged(NamedTuple):
    """One copy on one device."""

    inputs: tuple[object, ...]
    standing: Standing
    findings: list[Finding]
    labels: list[str]


class Assessment(msgspec.Struct):
    report: Report
    config: Config
    standings: dict[tuple[str, str], Standing] = {}  # by kernel key and device name
    findings: list[Finding] = []
    used_entries: set[str] = set()  # labels of the launches and budgets that applied to a kernel
    judged: dict[tuple[str, int, str], _Judged] = {}  # by key, module and device name


def assess(
    report: Report,
    config: Config,
    borrowed: Borrowed | None = None,
    like: Assessment | None = None,
    kept: Kept | None = None,
) -> Assessment:
    """`like` only saves time: most commits change few kernels, and the same inputs give the same answer."""
    assessment = Assessment(report, config)
    devices = config.build(report.build).devices
    assessment.findings += _compiler_findings(report, devices)
    if report.error and not report.is_partial:
        return assessment
    placement, launches = place(report, devices, config.devices), Launches(report)
    simulations = Simulations(report, launches, placement)
    outcomes = group_by((it for it in report.outcomes if it.result != "inconclusive"), lambda it: it.kernel)
    is_alike = like and (like.config, like.report.build, like.report.gpu) == (
        config,
        report.build,
        report.gpu,
    )
    earlier = like.judged if like and is_alike else {}
    answered: set[Observed] = set()
    absences = _why_no_launch(report, launches)
    for index, device in placement.copies:
        kernel = report.kernels[index]
        lent = borrowed.get(index, []) if borrowed else []
        lent = lent + kept.get((kernel.key, device.name), []) if kept else lent
        lent = [it for it in lent if it.simulated_as in (None, device.name)]
        simulated = simulations.launches_of(index, device) if report.simulations else []
        seen = (launches.observed.get(index), simulated)
        inputs = (
            kernel,
            launches.sites_on(index, device.name),
            *seen,
            outcomes.get(index),
            lent,
            absences.get(index),
        )
        judged = earlier.get((kernel.key, kernel.module, device.name))
        if not judged or judged.inputs != inputs:
            declared = declared_launches(config, report.build, kernel, device)
            known = launches.of(index, kernel, declared, device.name) + lent
            if simulated:
                known = [it for it in known if not is_from_another_run(it, device, report.gpu)] + simulated
            answers = {it.launch: it for it in outcomes.get(index, [])}
            standing, findings = judge_copy(kernel, device, known, report.gpu, answers)
            if standing.reason == "no-launch":
                standing.reason = absences.get(index, standing.reason)
            budgets = [it for it in config.budgets if it.scope.covers(report.build, kernel.name, device)]
            labels = [it.scope.label for it in declared] + [it.scope.label for it in budgets]
            required = [it for it in config.inputs if it.scope.covers(report.build, kernel.name, device)]
            names = (
                {name for site in launches.sites.get(index, []) for name in site.inputs} if required else ()
            )
            labels += [it.scope.label for it in required if it.name in names]
            findings += required_inputs(required, standing)
            judged = _Judged(inputs, standing, findings + _figure_findings(standing, budgets), labels)
        assessment.judged[kernel.key, kernel.module, device.name] = judged
        _add(assessment, judged)
        if report.gpu and report.gpu.arch == device.arch and not kernel.is_stub:
            answered.update(launches.observed.get(index, []))
    assessment.used_entries |= _entries_of_unjudged_kernels(assessment)
    if report.is_partial:  # what it lacks may only be unbuilt
        return assessment
    assessment.findings += missing_images(report, placement, config)
    assessment.findings += other_findings(report, config, answered)
    assessment.findings += simulations.other_findings(config.build(report.build), assessment.findings)
    assessment.findings += _blind_spots(assessment, placement)
    assessment.findings += below_min_coverage(report.kernels, assessment.standings.values(), config)
    return assessment


def _why_no_launch(report: Report, launches: Launches) -> dict[int, Reason]:
    """By the index of a copy, for a device on which it has none."""
    return {
        **dict.fromkeys(report.unlaunched, "unlaunched"),
        **dict.fromkeys(launches.sites, "unreached"),
        **dict.fromkeys(report.omissions.unread_kernels, "unread"),
    }


def _figure_findings(standing: Standing, budgets: list[Budget]) -> list[Finding]:
    if not standing.has_own_figures:
        return []
    kernel, device = standing.kernel, standing.device
    answers = (budget(limits, standing) for limits in budgets)
    return [
        *(finding_of("budget", it, kernel, device) for it in answers if it),
        *_oversized_bound(kernel, device),
    ]


def _add(assessment: Assessment, judged: _Judged) -> None:
    _, standing, findings, labels = judged
    assessment.findings += findings
    assessment.used_entries.update(labels)
    where = standing.kernel.key, standing.device.name
    # A kernel from a header has a copy in each file that uses it. The worst one stands for them.
    if other := assessment.standings.get(where):
        standing, other = sorted((other, standing), key=_badness, reverse=True)
        standing = msgspec.structs.replace(standing, known=list(dict.fromkeys(standing.known + other.known)))
        _join_reasons(standing, other)
    assessment.standings[where] = standing


def _join_reasons(standing: Standing, other: Standing) -> None:
    if standing.is_refused or standing.kernel.is_stub:
        return
    if standing.reason is None and other.reason not in (None, "no-launch", *NEVER_LAUNCHED):
        standing.reason = other.reason
    elif standing.result == "no known launch" and other.block:
        standing.reason = "other-copy"
    else:
        return
    if standing.result in ("predicted to launch", "no known launch"):
        standing.result = "partly known"


def _entries_of_unjudged_kernels(assessment: Assessment) -> set[str]:
    """A glob is not at fault when its kernel exists, but has no image for any device."""
    judged = {key for key, _ in assessment.standings}
    names = {kernel.name for kernel in assessment.report.kernels if kernel.key not in judged}
    return {
        scope.label
        for scope in assessment.config.scopes
        if any(name_matches(scope.kernel, name) for name in names)
    }


def _badness(standing: Standing) -> tuple[bool, bool, bool, int, int, int]:
    kernel = standing.kernel
    return (
        standing.is_refused,
        not kernel.is_stub,
        standing.reason not in NEVER_LAUNCHED,
        kernel.spill_bytes or 0,
        kernel.registers,
        standing.block or 0,
    )


def _oversized_bound(kernel: Kernel, device: Device) -> Iterator[Finding]:
    """ptxas takes such a bound in silence where an SM holds that many threads."""
    if kernel.launch_bound and kernel.launch_bound > device.limits.max_threads:
        message = (
            f"Its launch bound of {kernel.launch_bound} is above the {device.limits.max_threads} threads "
            "that a block can have, so it cannot be launched at its bound."
        )
        yield Finding.about(kernel, "bound-ignored", "warn", None, message)


def _compiler_findings(report: Report, devices: tuple[Device, ...]) -> Iterator[Finding]:
    by_name = group_by(report.kernels, lambda kernel: kernel.name) if report.diagnostics else {}
    for diagnostic in report.diagnostics:
        finding = Finding(
            diagnostic.rule,
            RULES[diagnostic.rule].severity,
            diagnostic.kernel,
            _device_of(diagnostic, devices),
            "compiler",
            diagnostic.message,
            source=diagnostic.source,
            line=diagnostic.line,
            value=diagnostic.value,
        )
        namesakes = by_name.get(diagnostic.kernel or "", [])
        if len({kernel.key for kernel in namesakes}) == 1:
            finding.key, finding.source, finding.line = (
                namesakes[0].key,
                namesakes[0].source,
                namesakes[0].line,
            )
        yield finding


def _device_of(diagnostic: Diagnostic, devices: tuple[Device, ...]) -> str | None:
    """A message seldom names its architecture, so only a sole candidate is named."""
    if diagnostic.rule == "bound-ignored":
        return None
    candidates = [it for it in devices if not diagnostic.arch or chosen_image([diagnostic.arch], it)]
    return candidates[0].name if len(candidates) == 1 else diagnostic.arch


def _compile_error(path: str, message: str, report: Report) -> Finding:
    gone = report.omissions.unbuilt.get(path, [])
    more = f" and {len(gone) - 3:,} more" if len(gone) > 3 else ""
    loss = f"Its kernels are gone: {', '.join(gone[:3])}{more}" if gone else "Kernels or launches may be gone"
    text = f"The build exited with 0, but the compiler printed errors for {path}. {loss}. {message}"
    return Finding("not-checked", "warn", None, None, "compiler", text, source=path)


def _blind_spots(assessment: Assessment, placement: Placement) -> Iterator[Finding]:
    report, config = assessment.report, assessment.config

    def not_checked(message: str, device: str | None = None, artifact: str | None = None) -> Finding:
        return Finding("not-checked", "warn", None, device, "predicted", message, artifact=artifact)

    for arch in sorted(placement.unknown_archs):
        yield not_checked(f"The limits of {arch} are not known. Describe it in a [[device]] table.", arch)
    for path, message in list(report.omissions.compile_errors.items())[:_MAX_COMPILE_ERRORS]:
        yield _compile_error(path, message, report)
    modules = {module.index: module for module in report.modules}
    for gap in report.gaps:
        if module := modules.get(gap.module):
            yield not_checked(f"{module.artifact}: {gap.cause}", gap.arch, module.artifact)
    doubtful = (
        it.kernel
        for it in assessment.standings.values()
        if not it.kernel.linked or it.kernel.spill_bytes is None
    )
    judged = [kernel for kernel in doubtful if not config.ignores(kernel.name)]
    if unlinked := {kernel.key for kernel in judged if not kernel.linked}:
        yield not_checked(
            f"The build does not device-link {plural(len(unlinked), 'kernel')}, such as {min(unlinked)}. "
            "The link can raise their figures, so build a program or library that uses them."
        )
    if unmarked := {kernel.key for kernel in judged if kernel.spill_bytes is None}:
        yield not_checked(
            f"spills: not known for {plural(len(unmarked), 'kernel')}, such as {min(unmarked)}. "
            "Before CUDA 12.6, they are only in the output of `-Xptxas -v`."
        )
