"""Tell a refusal that a real GPU would give from one that follows from results that were never computed.

Only a refusal in a process that has read such results is in question. The program is then run again with other
results. If it is refused in the same way, they are not the cause.
"""

from collections.abc import Callable, Collection, Sequence

from collectors.launches.simulation.record import Refusal, Results
from collectors.launches.simulation.responder import Change

Identity = tuple[str, tuple[str, ...]]
# Runs the program until it has met these refusals. It gives those that it met, and whether it was cut short.
Rerun = Callable[[Change, Collection[Identity]], tuple[Collection[Identity], bool]]

# The first is small enough to keep an index usable. The second outlasts a division, and the third makes a float 1.
_CHANGES = (
    Change(stride=4, addend=1),
    Change(stride=8, addend=1_000_003),
    Change(stride=4, addend=0x3F800000),
)

_EMPTY = "The program had read results that no kernel computed, and a count among them would read as zero."
_UNTOLD = "It may follow from results that no kernel computed, such as a replaced library's."
_DEPENDS = (
    "It may follow from results that no kernel computed: with other results, the program was not refused so."
)


def add_doubts(refusals: Sequence[Refusal], rerun: Rerun) -> None:
    suspects = [it for it in refusals if it.results_read and not it.doubt]
    for refusal in suspects:
        if 0 in (*(refusal.launch.grid or ()), *(refusal.launch.block or ())):
            refusal.doubt = _EMPTY
        elif refusal.results_read == Results.UNCHANGEABLE:
            refusal.doubt = _UNTOLD
    certain = {it.identity for it in refusals if not it.results_read}
    open_questions = {it.identity for it in suspects if not it.doubt} - certain
    repeated: set[Identity] = set()
    for change in _CHANGES:
        if open_questions:
            met, was_cut_short = rerun(change, open_questions)
            repeated.update(met)
            # A program that the changed results made crash, or run out of memory, says nothing either way.
            open_questions = open_questions if was_cut_short else open_questions.intersection(met)
    for refusal in suspects:
        if not refusal.doubt and refusal.identity not in certain | (open_questions & repeated):
            refusal.doubt = _DEPENDS
