"""What a trial means for one kernel: its figures, its cost, and whether it is a way out."""

from collections.abc import Sequence

from msgspec.structs import replace

from collectors.advice.bench import Bench
from collectors.advice.model import Figures, Option
from collectors.advice.planning import least_block
from collectors.advice.state import State
from collectors.advice.subjects import Target
from collectors.advice.trials import Trial
from collectors.advice.wording import cost
from collectors.facts.launch import Launch
from collectors.rules.findings import Finding
from collectors.rules.launch import judge_launch, refusals
from collectors.rules.standing import Standing
from collectors.source.attributes import BOUND
from collectors.source.tokens import tokenize

_TOO_LARGE = {"registers", "launch-bound"}


def figures_of(target: Target, state: State) -> tuple[Figures, ...]:
    doubted = {(it.build, it.device) for it in state.findings if it.is_doubtful and target.owns(it)}
    return tuple(
        replace(figures, verdict="predicted to be refused", occupancy=0)
        if (figures.build, figures.device) in doubted and not standing.is_refused
        else figures
        for build, standing in state.standings_of(target.ids)
        for figures in [_figures(build, standing)]
    )


def figures_with(build: str, standing: Standing, launches: Sequence[Launch]) -> Figures:
    """The same compiled kernel, under launches that nobody has made."""
    is_refused = any(refusals(judge_launch(standing.kernel, it, standing.device)) for it in launches)
    changed = replace(standing, launches=list(launches), result="predicted to launch")
    return _figures(build, replace(changed, result="predicted to be refused") if is_refused else changed)


def _figures(build: str, standing: Standing) -> Figures:
    own, occupancy = standing.on_device, round(standing.occupancy, 4)
    return Figures(
        build,
        standing.device.name,
        own.registers,
        own.spill_bytes,
        own.stack_bytes,
        occupancy,
        own.max_block,
        own.result,
    )


def priced(option: Option, target: Target, figures: Sequence[Figures]) -> Option:
    stack = max(it.kernel.stack_bytes or 0 for it in target.standings)
    price = cost(figures, stack, target.standings[0].device.words) if figures else ""
    return replace(option, figures=tuple(figures), cost=price)


def option_of(trial: Trial, target: Target, bench: Bench) -> Option:
    plan, state, _ = trial
    fault = (
        why_unbuilt(state)
        or _what_remains(trial, target, bench)
        or _narrowing(trial, target, bench)
        or _reliance(trial, target)
    )
    option = Option(plan.kind(target), plan.text(target), fault=fault)
    return priced(option, target, () if state.errors else figures_of(target, state))


def smaller_block(target: Target, state: State, given: str | None = None) -> Option | None:
    """The largest block that fits the kernel of this state, if that is less than it is launched with."""
    places = state.standings_of(target.ids)
    if not places or not any(it.rule in _TOO_LARGE and target.owns(it) for it in state.findings):
        return None
    threads, words = min(it.max_block for _, it in places), places[0][1].device.words
    if not threads or target.kernel.required_block:
        return None
    figures = [
        figures_with(build, standing, [_shrunk(it.launch, threads) for it in standing.known] or [Launch()])
        for build, standing in places
    ]
    text = f"a {words.block} of at most {threads} {words.threads}"
    is_refused = any(it.verdict != "predicted to launch" for it in figures)
    fault = "It would still be refused, for another cause." if is_refused else None
    return priced(Option("block", f"{given} and {text}" if given else text, fault=fault), target, figures)


def _shrunk(launch: Launch, threads: int) -> Launch:
    if (launch.threads or 0) <= threads:
        return launch
    return replace(launch, block=(threads, 1, 1), grid=None, cooperative=False)


def why_unbuilt(state: State) -> str | None:
    if state.blockers:
        first = state.blockers[0]
        needs = f"{first.callee or 'one instruction'} needs {first.value}"
        return f"It does not build: {first.kernel} is then capped at {first.register_cap} registers, and {needs}."
    return f"It does not build. {state.errors[0]}" if state.errors else None


def why_failing(finding: Finding) -> str:
    return f"It brings a {finding.rule} failure for {finding.title}: {finding.message}"


def why_uncleared(finding: Finding) -> str:
    if finding.rule == "spills":
        return f"It still spills {finding.value:,} bytes on {finding.device}."
    return f"It leaves the {finding.rule} finding for {finding.title}: {finding.message}"


def _what_remains(trial: Trial, target: Target, bench: Bench) -> str | None:
    state = trial.state
    if not state.standings_of(target.ids):
        return "The rebuild has no such kernel."
    # Another instantiation answers for its own candidate, as does another declaration in the same rebuild.
    others = [it for it in trial.plan.subject.targets if it is not target and trial.plan.is_divisible]
    others += trial.beside
    for finding in bench.new_failures(state):
        if not any(it.owns(finding) for it in others):
            return why_failing(finding)
    left = [it for it in state.findings if it.rule in target.goals and target.owns(it)]
    return why_uncleared(left[0]) if left else None


def _narrowing(trial: Trial, target: Target, bench: Bench) -> str | None:
    subject = trial.plan.subject
    for member in [target, *(it for it in subject.members if not it.findings)]:
        attribute = trial.plan.attributes.get(member.name)
        if member.is_blocked and (attribute is None or attribute.arguments[:1] == (None,)):
            continue
        least = least_block(member, subject, bench)
        before = {it.device.name: least if member.is_blocked else it.max_block for it in member.standings}
        for _, now in trial.state.standings_of(member.ids):
            if now.max_block < min(least, before.get(now.device.name, 0)):
                return (
                    f"It lowers the largest block of {member.name} on {now.device.name} to {now.max_block}, "
                    "and not all of its launches are known."
                )
    return None


def _reliance(trial: Trial, target: Target) -> str | None:
    """A block above the bound may be the mistake: lifting the bound would trade a refusal for wrong results."""
    declaration, written = trial.plan.subject.declaration, trial.plan.subject.written
    if "launch-bound" not in target.goals or not (declaration and declaration.body and written):
        return None
    if written.name != BOUND or not written.arguments or "?" in written.arguments[0]:
        return None
    names = {it.text for it in tokenize(written.arguments[0]) if it.is_name}
    if names and names <= declaration.body:
        return f"Its body uses {written.arguments[0]} too, so it may be wrong with a larger block."
    if {"__shared__", str(target.kernel.launch_bound)} <= declaration.body:
        size = target.kernel.launch_bound
        return f"Its body has shared memory and the number {size}, so it may be wrong with a larger block."
    return None
