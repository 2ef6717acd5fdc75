"""Branches that depend on the device, and which of them guard what lies behind."""

from typing import NamedTuple

from compatibility.host_code.flow import Flow
from compatibility.host_code.storage import Memory
from compatibility.host_code.values import CLEAN, EMPTY, Cause, Taint, join_records


class Choice(NamedTuple):
    """A branch whose sides have not met again."""

    branch: str
    side: str
    cause: Cause
    until: str | None  # None: to the function's end
    is_guard: bool
    has_other_side: bool = False  # one that does not abort or throw


class State(NamedTuple):
    memory: Memory
    choices: frozenset[Choice]

    @property
    def deciding(self) -> Taint:
        """What decides whether this runs, or something else in its place."""
        return frozenset(it.cause for it in self.choices if it.has_other_side)


def choice_at(flow: Flow, branch: str, side: str, cause: Cause) -> Choice:
    live, is_status = flow.live_sides(branch), cause.kind in ("status", "relayed")
    if len(live) > 1:
        is_error_check = is_status and any(
            flow.gives_up(it, may_be_silent=cause.kind == "status") for it in live
        )
        return Choice(branch, side, cause, flow.meeting(branch), not is_error_check, has_other_side=True)
    if is_status:
        return Choice(branch, side, cause._replace(kind="checked"), None, is_guard=False)
    # An assertion on the device's figures keeps a device from all that follows.
    return Choice(branch, side, cause, None if cause.kind == "query" else side, cause.kind == "query")


def required(cause: Cause) -> Choice:
    """A function that was called has asserted it."""
    return Choice("", "", cause, None, is_guard=cause.kind == "query")


def merge(states: list[State]) -> tuple[State, Taint]:
    """The state where ways meet, and what decides by which of them it is reached."""
    if len(states) == 1:
        return states[0], CLEAN
    every = frozenset().union(*(it.choices for it in states))
    uneven = {it for it in every if any(it not in state.choices for state in states)}
    deciding = frozenset(it.cause for it in uneven if it.branch and it.cause.kind != "checked")
    memory = dict(states[0].memory)
    for state in states[1:]:
        for thing in memory.keys() | state.memory.keys():
            mine, theirs = memory.get(thing, EMPTY), state.memory.get(thing, EMPTY)
            if mine is not theirs and mine != theirs:
                memory[thing] = join_records(mine, theirs, deciding)
    # What a callee has required on only some of the ways here guards nothing.
    return State(memory, every - {it for it in uneven if not it.branch}), deciding
