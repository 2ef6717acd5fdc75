"""The checkout as it is, and each change to it, built and judged."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec.structs import replace

from collectors.advice.rebuilder import Change, Rebuilder, register_flag
from collectors.advice.rewriting import removals
from collectors.advice.state import State, added, is_failure, state_of
from collectors.advice.subjects import BLOCKING_RULES, carriers_of
from collectors.config.model import Build
from collectors.errors import ToolError
from collectors.report import Report
from collectors.rules.assess import Assessment
from collectors.rules.findings import Finding
from collectors.source.edits import Edit

# A kernel's bound has no part in these, so they are not the fault of any candidate.
_APART_FROM_BOUNDS = ("block-shape", "grid-shape", "shared-memory", "cluster", "no-image")
_ALL_REGISTERS = " __launch_bounds__(256, 1) "


class Bench:
    """Where a cap stops the build, `reference` is a build without it, which shows the launches and all else."""

    def __init__(
        self, workshop: Rebuilder, builds: Sequence[Build], use_gpu: bool, bases: Mapping[str, Assessment]
    ) -> None:
        self.workshop, self.sources = workshop, workshop.sources
        self._builds, self._use_gpu, self.bases = builds, use_gpu, bases
        self._reports: dict[tuple[Change, str, bool], Report] = {}
        self.lifted: dict[str, Change] = {}  # by the name of a kernel whose cap stops the build
        self.reference = State()
        self.reference = self.state(Change(), "Building", runs=True)
        stopped: list[State] = []
        for lift in (self._without_attribute, self._with_all_registers, self._with_callees_capped):
            # The linker may name more kernels once the first are out of its way.
            while lifts := self._new_lifts(lift):
                self.lifted |= lifts
                stopped.append(self.reference)
                change = Change.joined(self.lifted.values())
                self.reference = self.state(
                    change, "Building without the cap that stops the build", runs=True
                )
        self._require_figures()
        self.blockers = list(dict.fromkeys(it for state in stopped for it in state.blockers))
        self.findings = self._findings(stopped)

    def state(self, change: Change, what: str, builds: Collection[str] = (), runs: bool = False) -> State:
        """A GPU probes each build. The project's program is traced or simulated only with `runs`."""
        reports = [
            self._report(change, it, what, runs) for it in self._builds if it.name in builds or not builds
        ]
        config = change.applied_to(self.workshop.config)
        return state_of(reports, config if runs else config.simulated(False), self.reference, self.bases)

    def new_findings(self, state: State) -> list[Finding]:
        return added(state.findings, self.findings)

    def new_failures(self, state: State) -> list[Finding]:
        return list(filter(is_failure, self.new_findings(state)))

    def _report(self, change: Change, build: Build, what: str, runs: bool) -> Report:
        earlier = self.reference.assessments.get(build.name)
        use_gpu = self._use_gpu and (not earlier or bool(earlier.report.error or earlier.report.gpu))
        key = (change, build.name, runs and (use_gpu or build.simulate) and bool(build.run))
        if key not in self._reports:
            self.workshop.progress(f"{what} ({build.name})" if len(self._builds) > 1 else what)
            build = replace(build, run=build.run if runs else None, timed_runs=0)
            self._reports[key] = self.workshop.build(self.workshop.copy(change), build, change, use_gpu)
        return self._reports[key]

    def _new_lifts(self, lift: Callable[[str], Change]) -> dict[str, Change]:
        lifts = {it.kernel: lift(it.kernel) for it in self.reference.blockers if it.kernel}
        return {name: it for name, it in lifts.items() if it not in (Change(), self.lifted.get(name))}

    def _without_attribute(self, name: str) -> Change:
        definitions = self.sources.definitions(name)
        carriers = [it for definition in definitions for it in carriers_of(definition, self.sources)]
        return Change(frozenset(edit for it in carriers for edit in removals(it, self.sources)))

    def _with_all_registers(self, name: str) -> Change:
        """For a cap that comes from a flag, or from a macro that cannot be taken away."""
        definitions = self.sources.definitions(name)
        edits = {Edit(it.path, it.name_start, it.name_start, _ALL_REGISTERS) for it in definitions}
        return Change(self._without_attribute(name).edits | edits)

    def _with_callees_capped(self, name: str) -> Change:
        """For a library's kernel, which we cannot edit."""
        caps = [it.register_cap or 0 for it in self.reference.blockers if it.callee]
        if self.lifted.get(name, Change()).flags or not caps:
            return Change()
        return Change(flags=frozenset([register_flag(min(caps))]))

    def _require_figures(self) -> None:
        """A build that stopped at a hardware limit has a finding to show. Any other fault is an error."""
        explained = {it.build for it in self.reference.findings if it.rule in BLOCKING_RULES}
        for name, assessment in self.reference.assessments.items():
            report = assessment.report
            cause = report.error if name not in explained else None
            if cause := cause or next(map(str, report.problems), None):
                raise ToolError(f'Build "{name}": {cause}' if len(self._builds) > 1 else cause)

    def _findings(self, stopped: list[State]) -> list[Finding]:
        """Those of the source as it is, with those that its failed build hides."""
        blocking = {
            (it.rule, it.kernel, it.build, it.device): it
            for state in (self.reference, *reversed(stopped))
            for it in state.findings
            if it.rule in BLOCKING_RULES
        }
        is_all_capped = any(it.flags for it in self.lifted.values())
        return [*blocking.values()] + [
            it
            for it in self.reference.findings
            if it.rule in _APART_FROM_BOUNDS
            or not (it.rule in BLOCKING_RULES or it.kernel in self.lifted or is_all_capped)
        ]
