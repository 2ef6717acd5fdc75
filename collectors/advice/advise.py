"""From a checkout to advice on its findings, and to one patch for all of them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from collectors.advice.bench import Bench
from collectors.advice.cases import Case, Help, bound_case
from collectors.advice.model import Advice
from collectors.advice.options import figures_of, priced
from collectors.advice.proof import Fix, Proof, prove, remaining
from collectors.advice.rebuilder import Echo, Progress, as_text, open_workshop
from collectors.advice.shared_memory import shared_memory_case
from collectors.advice.subjects import BOUND_RULES, Subject, Target, subjects_of
from collectors.advice.trials import try_all
from collectors.advice.wording import summary
from collectors.config.model import Config
from collectors.project import chosen_builds
from collectors.rules.assess import Assessment
from collectors.rules.findings import Finding

# Each takes a rebuild of its own.
_MAX_SEPARATE_PROOFS = 8
_UNPROVEN = (
    f"Only {_MAX_SEPARATE_PROOFS} patches are proven one by one. `boundwatch advise --patch` proves all."
)


class Patch(NamedTuple):
    diff: bytes  # empty if nothing could be proven
    left: list[tuple[Finding, str]]  # the findings that it does not clear, each with the reason


def advise(
    folder: Path,
    config: Config,
    build: str,
    *,
    progress: Progress = lambda line: None,
    echo: Echo | None = None,
    use_gpu: bool = True,
    base: Assessment | None = None,
    trial: Path | None = None,
) -> tuple[Advice, ...]:
    """One for each finding that can be helped, failures first. `folder` is only read.

    `progress` gets a line before each rebuild, and `echo` the builds' output. With `base`, the findings are
    those of the change. A build that is broken for another cause than a register cap raises a BoundwatchError.
    `trial` is the path to build at, where the cache knows the checkout by another than `check`'s.
    """
    with open_adviser(
        folder, config, [build], progress, echo, use_gpu, {build: base} if base else {}, trial=trial
    ) as adviser:
        return adviser.advice()


@contextlib.contextmanager
def open_adviser(
    folder: Path,
    config: Config,
    builds: Sequence[str],
    progress: Progress,
    echo: Echo | None,
    use_gpu: bool,
    bases: Mapping[str, Assessment],
    wanted: Callable[[Target], object] = lambda target: True,
    trial: Path | None = None,
) -> Iterator["Adviser"]:
    chosen = chosen_builds(config, builds)
    with open_workshop(folder, config, progress, echo, trial) as workshop:
        yield Adviser(Bench(workshop, chosen, use_gpu, bases), wanted)


class Adviser:
    def __init__(self, bench: Bench, wanted: Callable[[Target], object]) -> None:
        self.bench = bench
        subjects = [it for it in self._subjects(BOUND_RULES) if any(map(wanted, it.targets))]
        cases = [bound_case(*it, bench) for it in zip(subjects, try_all(subjects, bench), strict=True)]
        crowded = (it for subject in self._subjects(["shared-memory"]) for it in subject.targets)
        cases += [shared_memory_case(it, bench) for it in crowded if wanted(it)]
        self._cases = sorted(cases, key=_urgency)
        # Nothing builds without these, so they are a part of every patch.
        self._needed = [it.fix for it in self._cases if it.fix and it.unblocks]

    def advice(self) -> tuple[Advice, ...]:
        fixes = [it.fix for it in self._cases if it.fix][:_MAX_SEPARATE_PROOFS]
        proofs = (self._prove([it.fix]) if it.fix and it.fix in fixes else None for it in self._cases)
        return tuple(
            advice
            for case, proof in zip(self._cases, proofs, strict=True)
            for it in case.helps
            for advice in self._advice(it, case, proof)
        )

    def patch(self) -> Patch:
        fixes = [it.fix for it in self._cases if it.fix]
        proof: Proof | None = self._prove(fixes) if fixes else None
        faults: list[tuple[Fix, str]] = []
        if proof and proof.fault:
            proof, kept = None, list[Fix]()
            for fix in fixes:
                if fault := (attempt := self._prove([*kept, fix])).fault:
                    faults.append((fix, fault))
                else:
                    proof, kept = attempt, [*kept, fix]
        left = [it for it in self.bench.findings if not proof or remaining(it, proof.state)]
        reasons = [(it, self._why_left(it, faults)) for it in left]
        return Patch(self.bench.workshop.diff(proof.change) if proof else b"", reasons)

    def _subjects(self, rules: Sequence[str]) -> list[Subject]:
        state, findings = self.bench.reference, [it for it in self.bench.findings if it.rule in rules]
        keyed = {(it.build, it.key) for it in findings}
        named = {it.kernel for it in findings if not it.key}
        ids = [it for it, own in state.standings.items() if it in keyed or own[0].kernel.name in named]
        return subjects_of(ids, state, findings, self.bench.sources)

    def _prove(self, fixes: list[Fix]) -> Proof:
        return prove([*self._needed, *fixes], self.bench)

    def _why_left(self, finding: Finding, faults: list[tuple[Fix, str]]) -> str:
        for case in self._cases:
            for it in (it for it in case.helps if finding in it.target.findings):
                fault = next((text for fix, text in faults if fix is case.fix), None)
                return case.why_no_fix or it.why_left_out or fault or "The kernel's failure comes first."
        return f"No bound, register cap or opt-in clears it. {finding.message}"

    def _advice(self, help: Help, case: Case, proof: Proof | None) -> Iterator[Advice]:
        target, options, best = help.target, list(help.options), help.best
        index = options.index(best) if best else None
        patch, why = None, case.why_no_fix or help.why_left_out or (proof.fault if proof else _UNPROVEN)
        if proof and best and index is not None and not why:
            patch, why = as_text(self.bench.workshop.diff(proof.change))
            # Only the proof has run the program, and only it holds exactly the patch.
            best = options[index] = priced(best, target, figures_of(target, proof.state))
        for finding in target.findings:
            is_cleared = proof and not proof.fault and not remaining(finding, proof.state)
            if finding.rule in target.goals or is_cleared:
                yield Advice(
                    rule=finding.rule,
                    severity=finding.severity,
                    kernel=target.name,
                    key=finding.key,
                    build=finding.build or target.ids[0][0],
                    device=finding.device,
                    message=finding.message,
                    source=target.kernel.source,
                    line=target.kernel.line,
                    current=() if target.is_blocked else figures_of(target, self.bench.reference),
                    options=tuple(options),
                    recommended=index,
                    summary=summary(target, options, best),
                    explanation=help.explanation,
                    patch=patch,
                    why_no_patch=why,
                )


def _urgency(case: Case) -> tuple[bool, bool]:
    findings = [it for help in case.helps for it in help.target.findings]
    return not case.unblocks, all(it.severity != "fail" for it in findings)
