"""Show by a rebuild that a change clears its findings and adds no failure."""

from collections.abc import Sequence
from typing import NamedTuple

from collectors.advice.bench import Bench
from collectors.advice.options import why_failing, why_unbuilt, why_uncleared
from collectors.advice.rebuilder import Change
from collectors.advice.state import State
from collectors.rules.findings import Finding
from collectors.source.edits import NoEdit


class Fix(NamedTuple):
    change: Change
    findings: tuple[Finding, ...]  # those that it is to clear


class Proof(NamedTuple):
    change: Change
    state: State
    fault: str | None


def prove(fixes: Sequence[Fix], bench: Bench) -> Proof:
    """On every build, since one source may serve several."""
    change = Change.joined(it.change for it in fixes)
    try:
        state = bench.state(change, "Proving the patch", runs=True)
    except NoEdit as error:
        return Proof(change, State(), str(error))
    faults = [why_unbuilt(state), *map(why_failing, bench.new_failures(state))]
    faults += [why_uncleared(it) for fix in fixes for old in fix.findings for it in remaining(old, state)]
    faults += [
        f"With it, `{bench.workshop.config.build(build).run}` {failure}."
        for build, failure in state.failed_runs.items()
        if build not in bench.reference.failed_runs
    ]
    faults += [
        _why_unseen(old, state) for fix in fixes for old in fix.findings if old.evidence == "simulated"
    ]
    fault = next(filter(None, faults), None)
    return Proof(change, state, fault and f"The rebuild did not bear the change out. {fault}")


def _why_unseen(finding: Finding, state: State) -> str | None:
    """A refusal is also gone if the program no longer gets as far as the launch."""
    standings = state.standings.get((finding.build or "", finding.key or ""), [])
    known = (it for standing in standings if standing.device.name == finding.device for it in standing.known)
    if any(it.source == "simulation" for it in known):
        return None
    return f"With it, the simulated program does not launch {finding.title}."


def remaining(finding: Finding, state: State) -> list[Finding]:
    def identity(it: Finding) -> tuple[str | None, ...]:
        return it.rule, it.build, it.device, it.key if finding.key else it.kernel

    return [it for it in state.findings if identity(it) == identity(finding)]
