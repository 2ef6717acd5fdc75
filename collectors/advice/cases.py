"""What is to be done about one declaration, before any proof."""

from typing import NamedTuple

from collectors.advice.bench import Bench
from collectors.advice.choice import Choice, choose
from collectors.advice.model import Option
from collectors.advice.proof import Fix
from collectors.advice.rewriting import obstacle
from collectors.advice.subjects import Subject, Target
from collectors.advice.trials import Trial
from collectors.advice.wording import explanation
from collectors.source.edits import NoEdit


class Help(NamedTuple):
    target: Target
    options: list[Option]
    best: Option | None
    explanation: str
    why_left_out: str | None = None  # of a fix that serves the declaration's other kernels


class Case(NamedTuple):
    helps: list[Help]
    fix: Fix | None
    why_no_fix: str | None

    @property
    def unblocks(self) -> bool:
        return any(it.target.is_blocked for it in self.helps)


def bound_case(subject: Subject, trials: list[Trial], bench: Bench) -> Case:
    choice = choose(subject, trials, bench)
    helps = [_help(it, choice) for it in subject.targets if choice.options[it.name]]
    if not subject.declaration and not (choice.plan and choice.plan.callee_caps):
        return Case(helps, None, _why_not_found(subject.members[0], bench))
    if not choice.plan:
        return Case(helps, None, None)
    if choice.plan.flag:
        return Case(helps, None, f"No edit of the source clears it: add {choice.plan.flag[1]} to the build.")
    if choice.plan.attributes and (why := obstacle(subject, bench.sources)):
        return Case(helps, None, why)
    picked = [it for it in subject.targets if it.name in choice.picked]
    goals = tuple(it for target in picked for it in target.findings if it.rule in target.goals)
    try:
        return Case(helps, Fix(choice.plan.change(bench.sources), goals), None)
    except NoEdit as error:
        return Case(helps, None, str(error))


def _help(target: Target, choice: Choice) -> Help:
    options, picked = choice.options[target.name], choice.picked.get(target.name)
    text = explanation(target.kernel.is_amd, picked)
    if picked:
        return Help(target, options, picked, text)
    best = next((it for it in options if it.kind == "block" and not it.fault), None)
    tried = next((f" {it.text}: {it.fault}" for it in options if it.fault), "")
    rest = " A smaller block needs a new grid too, which only its author can work out." if best else ""
    return Help(target, options, best, text, f"No bound is a safe way out.{tried}{rest}")


def _why_not_found(target: Target, bench: Bench) -> str:
    kernel = target.kernel
    if not kernel.source:
        return "Its binary does not say where it is defined, and the checkout has no one definition of that name."
    if not bench.sources.file(kernel.source):
        return (
            f"It is defined in {kernel.source}, which is generated, ignored by git or outside the checkout."
        )
    return (
        f"No declaration of it can be made out at {kernel.source}:{kernel.line}, where a macro may write it."
    )
