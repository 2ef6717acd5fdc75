"""The plans that are tried for a declaration."""

from collections.abc import Iterator, Mapping

from collectors.advice.attribute import Attribute, bound
from collectors.advice.bench import Bench
from collectors.advice.candidates import candidates
from collectors.advice.plans import Plan
from collectors.advice.rebuilder import register_flag
from collectors.advice.subjects import Subject, Target
from collectors.config.model import Budget
from collectors.report import Diagnostic
from collectors.rules.judge import counterparts
from collectors.source.attributes import BOUND
from collectors.source.constants import value_in


def first_plans(subject: Subject, bench: Bench) -> list[Plan]:
    if not subject.declaration:
        return list(_flag_plans(subject, bench))
    own = {it.name: found for it in subject.targets if (found := _candidates(it, subject, bench))}
    plans = [
        Plan(subject, {name: found[min(n, len(found) - 1)] for name, found in own.items()})
        for n in range(max(map(len, own.values()), default=0))
    ]
    names = [it.name for it in subject.members]
    shared = _for_all(subject, bench) if own and len(names) > 1 else []
    return plans + [Plan(subject, dict.fromkeys(names, it), is_for_all=True) for it in shared]


def _for_all(subject: Subject, bench: Bench) -> list[Attribute]:
    """First without the second argument alone, since the first often follows a template parameter."""
    written, widest = subject.written, bound(max(needed_block(it, subject, bench) for it in subject.members))
    has_second = written and written.name == BOUND and len(written.arguments) > 1
    is_too_narrow = any("launch-bound" in it.goals for it in subject.targets)
    return [bound(None), widest] if has_second and not is_too_narrow else [widest]


def callee_plans(
    subject: Subject, attributes: Mapping[str, Attribute], blockers: list[Diagnostic]
) -> list[Plan]:
    """For attributes under which the link fails: bring the callees within the kernel's cap instead."""
    caps: dict[str, int] = {}
    for it in blockers:
        if it.callee and it.register_cap and any(it.kernel == member.name for member in subject.members):
            caps[it.callee] = min(it.register_cap, caps.get(it.callee, it.register_cap))
    if not caps:
        return []
    capped = Plan(subject, dict(attributes), callee_caps=tuple(sorted(caps.items())))
    return [capped, Plan(subject, {}, flag=register_flag(min(caps.values())))]


def least_block(target: Target, subject: Subject, bench: Bench) -> int:
    """What must stay launchable for the sake of launches that are not known."""
    if not target.has_unknown_block:
        return 0
    written, declaration = subject.written, subject.carriers[0] if subject.carriers else None
    if target.is_blocked and declaration and written and written.name == BOUND:
        value = written.arguments and value_in(declaration, target.name, written.arguments[0], bench.sources)
        return value or target.standings[0].device.limits.max_threads
    return max(it.max_block for it in target.standings)


def needed_block(target: Target, subject: Subject, bench: Bench) -> int:
    blocks = [target.block or 0, least_block(target, subject, bench)]
    blocks += [it.min_block or 0 for it in _budgets(target, bench)]
    for finding in target.findings:
        if finding.rule == "max-block-fell" and finding.build and finding.key and finding.device:
            base = bench.bases[finding.build]
            key = counterparts(bench.reference.assessments[finding.build], base)[finding.key]
            blocks.append(base.standings[key, finding.device].max_block)
    return min(max(*blocks, 1), target.standings[0].device.limits.max_threads)


def _budgets(target: Target, bench: Bench) -> list[Budget]:
    places = bench.reference.standings_of(target.ids)
    budgets = bench.workshop.config.budgets
    return [
        it for it in budgets if any(it.scope.covers(build, target.name, on.device) for build, on in places)
    ]


def _candidates(target: Target, subject: Subject, bench: Bench) -> list[Attribute]:
    budget = min((it.registers for it in _budgets(target, bench) if it.registers), default=None)
    found = candidates(target, subject.written, needed_block(target, subject, bench), budget)
    if len(subject.members) == 1:
        return found
    # Instantiations share one attribute, and only a bound has a value that means "none".
    name = subject.written.name if subject.written else BOUND
    return [it for it in found if it.name == name and (it.arguments or name == BOUND)]


def _flag_plans(subject: Subject, bench: Bench) -> Iterator[Plan]:
    """For a kernel whose source we cannot change."""
    for target in subject.targets:
        threads = needed_block(target, subject, bench)
        if target.kernel.is_amd and "launch-bound" in target.goals:
            yield Plan(
                subject, {}, flag=("HIPCC_COMPILE_FLAGS_APPEND", f"--gpu-max-threads-per-block={threads}")
            )
        elif not target.kernel.is_amd and "registers" in target.goals:
            most = min(it.device.limits.max_registers(it.kernel, threads) for it in target.standings)
            yield Plan(subject, {}, flag=register_flag(most))
