"""Reuse the outcome of an earlier build's run, if all that it asked of the program still has the same answer."""

from collections.abc import Callable

import msgspec

from collectors.builds.cache import Cache
from collectors.builds.memory import keep, recall
from collectors.launches.host_code.outcomes import OUT_OF_MEMORY, Outcome
from collectors.launches.host_code.view import ProgramView, Questions

_MAX_VARIANTS = 8  # each round of a search may need one, for a pull request and for its base


class _Variant(msgspec.Struct):
    questions: Questions
    answers: str
    outcome: Outcome


def kept_outcome(
    cache: Cache | None, subject: object, view: ProgramView, run: Callable[[], Outcome]
) -> Outcome:
    """`subject` tells this run from others, in the same words for every build. `run` must ask only `view`."""
    if not cache:
        return run()
    variants = recall(cache, ("run", subject), list[_Variant]) or []
    for variant in variants:
        if view.digest(variant.questions) == variant.answers:
            return variant.outcome
    outcome = run()
    if OUT_OF_MEMORY not in (outcome.stopped or "") and (answers := view.digest(view.questions)):
        keep(cache, ("run", subject), [_Variant(view.questions, answers, outcome), *variants][:_MAX_VARIANTS])
    return outcome
