"""Choose among a declaration's trials."""

from typing import NamedTuple

from collectors.advice.bench import Bench
from collectors.advice.model import Option
from collectors.advice.options import figures_of, option_of, smaller_block
from collectors.advice.plans import Plan
from collectors.advice.subjects import Subject, Target
from collectors.advice.trials import Trial


class _Price(NamedTuple):
    warnings: int
    memory_bytes: int
    idle: float  # the share of an SM that is not occupied


class _Way(NamedTuple):
    trial: Trial
    option: Option
    price: _Price


class Choice(NamedTuple):
    options: dict[str, list[Option]]  # by kernel name
    picked: dict[str, Option]  # the parts of `plan`
    plan: Plan | None


def choose(subject: Subject, trials: list[Trial], bench: Bench) -> Choice:
    ways = {target.name: _ways(target, trials, bench) for target in subject.targets}
    sound = {name: [it for it in own if not it.option.fault] for name, own in ways.items()}
    # One plain bound for all wins a tie with a conditional one.
    choices = [
        {name: it for name, own in sound.items() for it in own if it.trial is trial}
        for trial in trials
        if not trial.plan.is_divisible
    ]
    divisible = {name: [it for it in own if it.trial.plan.is_divisible] for name, own in sound.items()}
    choices.append({name: min(own, key=lambda it: it.price) for name, own in divisible.items() if own})
    best = min(choices, key=_badness)
    options = {it.name: _listed(it, ways[it.name], bench) for it in subject.targets}
    return Choice(options, {name: it.option for name, it in best.items()}, _merged(subject, best))


def _ways(target: Target, trials: list[Trial], bench: Bench) -> list[_Way]:
    ways = []
    for trial in trials:
        if target.name in trial.plan.attributes or not trial.plan.is_divisible:
            option = option_of(trial, target, bench)
            warnings = [
                it for it in bench.new_findings(trial.state) if target.owns(it) and it.rule != "spills"
            ]
            memory = sum((it.spill_bytes or 0) + (it.stack_bytes or 0) for it in option.figures)
            idle = sum(1 - it.occupancy for it in option.figures)
            ways.append(_Way(trial, option, _Price(len(warnings), memory, round(idle, 4))))
    return ways


def _badness(choice: dict[str, _Way]) -> tuple[float, ...]:
    """The most kernels cleared, then the least reach beyond them, then the lowest price."""
    ways = list(choice.values())
    return (
        -len(ways),
        max(map(_reach, ways), default=0),
        *map(sum, zip(*(it.price for it in ways), strict=True)),
    )


def _reach(way: _Way) -> int:
    plan, state, _ = way.trial
    if plan.flag or plan.callee_caps:
        return 3 if plan.flag else 2
    for member in plan.subject.members if plan.is_for_all else ():
        pairs = zip(member.standings, figures_of(member, state), strict=False)
        if not member.findings and any(
            now.registers > was.kernel.registers or (now.spill_bytes or 0) > (was.kernel.spill_bytes or 0)
            for was, now in pairs
        ):
            return 1
    return 0


def _merged(subject: Subject, choice: dict[str, _Way]) -> Plan | None:
    plans = {name: it.trial.plan for name, it in choice.items()}
    whole = next((it for it in plans.values() if not it.is_divisible), None)
    return whole or (
        Plan(subject, {name: it.attributes[name] for name, it in plans.items()}) if plans else None
    )


def _listed(target: Target, ways: list[_Way], bench: Bench) -> list[Option]:
    """With the ways out that need a smaller block."""
    options = [it.option for it in ways]
    if not target.is_blocked:
        options += filter(None, [smaller_block(target, bench.reference)])
    spills = max(it.kernel.spill_bytes or 0 for it in target.standings)
    for trial, option, _ in ways:
        is_relief = "spills" in target.goals and all((it.spill_bytes or 0) < spills for it in option.figures)
        if option.figures and (is_relief or (target.is_blocked and option.kind == "no-bound")):
            options += filter(None, [smaller_block(target, trial.state, option.text)])
    return list(dict.fromkeys(options))
