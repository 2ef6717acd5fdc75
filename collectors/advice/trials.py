"""Build the plans of many declarations in few rebuilds."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from collectors.advice.bench import Bench
from collectors.advice.planning import callee_plans, first_plans
from collectors.advice.plans import Plan
from collectors.advice.rebuilder import Change
from collectors.advice.state import State
from collectors.advice.subjects import Subject, Target
from collectors.source.edits import NoEdit
from collectors.wording import plural

_MAX_CALL_DEPTH = 3


class Trial(NamedTuple):
    plan: Plan
    state: State
    beside: list[Target]  # the kernels of the other plans in the same rebuild


def try_all(subjects: Sequence[Subject], bench: Bench) -> list[list[Trial]]:
    """For each subject. One rebuild holds a plan of each, so their number hardly changes how many it takes."""
    plans = [_writable(first_plans(it, bench), bench) for it in subjects]
    trials: list[Trial] = []
    for row in zip_longest(*plans):
        together = [it for it in row if it and not it.flag]
        for batch in [*([it] for it in row if it and it.flag), *([together] if together else [])]:
            trials += _try(batch, bench)
    by_subject = [[it for it in trials if it.plan.subject is subject] for subject in subjects]
    return [[*own, *_with_callees(it, own, bench)] for it, own in zip(subjects, by_subject, strict=True)]


def _writable(plans: list[Plan], bench: Bench) -> list[Plan]:
    """Without those that change nothing, or come to the same as an earlier one."""
    by_change: dict[Change, Plan] = {}
    for plan in plans:
        try:
            by_change.setdefault(plan.change(bench.sources), plan)
        except NoEdit:
            continue
    return [plan for change, plan in by_change.items() if change != Change()]


def _try(batch: list[Plan], bench: Bench) -> list[Trial]:
    """A rebuild that goes wrong, and does not say for whose sake, is halved until it does."""
    members = [it for plan in batch for it in plan.subject.members]
    lifted = [it for name, it in bench.lifted.items() if all(name != member.name for member in members)]
    change = Change.joined([*lifted, *(it.change(bench.sources) for it in batch)])
    target = batch[0].subject.targets[0]
    others = f", and {plural(len(batch) - 1, 'other kernel')}" if len(batch) > 1 else ""
    what = f"Trying {batch[0].text(target)} for {target.name}{others}"
    try:
        state = bench.state(change, what, {build for it in batch for build in it.subject.builds})
    except NoEdit as error:
        state = State(errors=[str(error)])
    is_clear = not state.errors and all(
        any(member.owns(it) for member in members) for it in bench.new_failures(state)
    )
    if is_clear or len(batch) == 1:
        return [
            Trial(plan, state, [it for it in members if it not in plan.subject.members]) for plan in batch
        ]
    return _try(batch[: len(batch) // 2], bench) + _try(batch[len(batch) // 2 :], bench)


def _with_callees(subject: Subject, trials: list[Trial], bench: Bench) -> Iterator[Trial]:
    """For the source as it is if that does not link, or else for the first plan that does not."""
    if any(it.is_blocked for it in subject.targets):
        attributes, blockers = {}, bench.blockers
    elif stopped := next((it for it in trials if it.state.blockers), None):
        attributes, blockers = stopped.plan.attributes, stopped.state.blockers
    else:
        return
    for plan in _writable(callee_plans(subject, attributes, blockers), bench):
        (trial,) = _try([plan], bench)
        # A callee that now fits may itself call one that does not.
        for _ in range(_MAX_CALL_DEPTH if plan.callee_caps else 0):
            blockers = blockers + trial.state.blockers
            deeper = _writable(callee_plans(subject, attributes, blockers)[:1], bench)
            if deeper and deeper[0].callee_caps != trial.plan.callee_caps:
                (trial,) = _try(deeper, bench)
        yield trial
