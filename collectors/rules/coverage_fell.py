"""Kernels that the base judged and this commit does not, and failures that have only gone out of sight."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from collectors.config.model import CONFIG_FILE, Config
from collectors.config.renames import earlier_names
from collectors.grouping import group_by
from collectors.identity.names import template_of
from collectors.report import Report
from collectors.rules.assess import Assessment
from collectors.rules.endings import Sequel
from collectors.rules.findings import Finding
from collectors.rules.policy import Policy
from collectors.rules.standing import Standing
from collectors.rules.unjudged import reason_text, step_text
from collectors.wording import plural

RULE = "coverage-fell"

# The first two have a finding of their own, and the others are as the project means them to be.
_NO_FALL = (None, "doubt", "assumed", "base", "unreached")


def coverage_fell(
    head: Assessment, base: Assessment, pairs: dict[str, str], vanished: list[Finding], sequel: Sequel
) -> Iterator[Finding]:
    """`vanished` are the base's failures that the head does not have."""
    told = set()
    for failure in vanished:
        if (ending := sequel.ending(failure)).kind == "open":
            told.add(failure.key)
            if ending.key and ending.key not in pairs:
                continue  # it fails under its new name
            message = (
                f"It fails {failure.rule} on the base, and cannot be confirmed as mended. {ending.reason}"
            )
            yield Finding(
                RULE, "warn", failure.kernel, failure.device, "predicted", message,
                key=ending.key or failure.key, artifact=failure.artifact, source=failure.source, line=failure.line,
            )  # fmt: skip
    if base.report.is_complete:
        yield from _unjudged(head, base, {new: old for new, old in pairs.items() if old not in told})
        yield from _lost(base, {*pairs.values(), *told}, sequel)


def once_for_each_template(findings: Iterable[Finding]) -> Iterator[Finding]:
    groups = group_by(findings, lambda it: (template_of(it.subject), it.device, it.message, it.waived))
    for own in groups.values():
        first, *others = sorted(own, key=lambda it: it.subject)
        more = f" The same holds for {plural(len(others), 'other instantiation')}."
        yield replace(first, message=first.message + more) if others else first


def dropped_builds(base: Config, head: Config) -> Iterator[Finding]:
    kept = set(earlier_names(base.builds, head.builds).values())
    for name in (build.name for build in base.builds if build.name not in kept):
        message = (
            f"The base has the build {name}, and this config does not. Its kernels are no longer judged."
        )
        finding = Finding(RULE, "warn", None, None, "predicted", message, key=name, source=CONFIG_FILE)
        yield from filter(None, [Policy(head, name).apply(finding)])


def _unjudged(head: Assessment, base: Assessment, pairs: dict[str, str]) -> Iterator[Finding]:
    build = head.config.build(head.report.build)
    # A program that is cut short on both sides gets a little further on one, which is no news.
    is_cut_short = _is_cut_short(base.report) and _is_cut_short(head.report)
    for (key, device), after in head.standings.items():
        if not after.reason or after.reason in _NO_FALL or key not in pairs:
            continue
        before = base.standings.get((pairs[key], device))
        if before and before.judgement == "judged" and not (is_cut_short and _was_run(before)):
            message = (
                f"It was judged on the base. {reason_text(after.reason)} {step_text(after.reason, build)}"
            )
            yield Finding.about(after.kernel, RULE, "warn", device, message)


def _lost(base: Assessment, explained: set[str | None], sequel: Sequel) -> Iterator[Finding]:
    lost = {it.key: it for it in base.report.kernels if it.key not in explained}
    for kernel in lost.values():
        if not kernel.is_stub and (cause := sequel.losses.of_kernel(kernel.name, kernel.source)):
            yield Finding.about(kernel, RULE, "warn", None, cause)


def _is_cut_short(report: Report) -> bool:
    return bool(report.trace and report.trace.failure) or any(it.faults for it in report.simulations)


def _was_run(standing: Standing) -> bool:
    return any(it.observed for it in standing.known)
