"""The checkout as it is, and each change to it, built and judged."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from collectors.advice.rewriting import removals
from collectors.advice.state import State, added, is_failure, state_of
from collectors.advice.subjects import BLOCKING_RULES, carriers_of
from collectors.advice.workshop import Change, Workshop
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
        self, workshop: Workshop, builds: Sequence[Build], use_gpu: bool, bases: Mapping[str, Assessment]
    ) -> None:
        self.workshop, self.sources = workshop, workshop.sources
        self._builds, self._use_gpu, self.bases = builds, use_gpu, bases
        self._reports: dict[tuple[Change, str, bool], Report] = {}
        self.lifted: dict[str, Change] = {}  # by the name of a kernel whose cap stops the build
        self.reference = State()
        self.reference = self.state(Change(), "Building", runs=True)
        stopped: list[State] = []
        for is_forced in (False, True):
            # The linker may name more kernels once the first are out of its way.
            while self._lift(is_forced):
                stopped.append(self.reference)
                change = Change.joined(self.lifted.values())
                self.reference = self.state(
                    change, "Building without the cap that stops the build", runs=True
                )
        if self.reference.errors:
            causes = (f"{it.kernel}: {it.message}" for it in self.reference.blockers)
            raise ToolError(f"There are no figures to advise on. {next(causes, self.reference.errors[0])}")
        self.blockers = list(dict.fromkeys(it for state in stopped for it in state.blockers))
        self.findings = self._findings(stopped)

    def state(self, change: Change, what: str, builds: Collection[str] = (), runs: bool = False) -> State:
        """A GPU probes each build, but runs the project's program only with `runs`."""
        reports = [
            self._report(change, it, what, runs) for it in self._builds if it.name in builds or not builds
        ]
        return state_of(reports, change.applied_to(self.workshop.config), self.reference, self.bases)

    def new_findings(self, state: State) -> list[Finding]:
        return added(state.findings, self.findings)

    def new_failures(self, state: State) -> list[Finding]:
        return list(filter(is_failure, self.new_findings(state)))

    def _report(self, change: Change, build: Build, what: str, runs: bool) -> Report:
        earlier = self.reference.assessments.get(build.name)
        use_gpu = self._use_gpu and (not earlier or bool(earlier.report.error or earlier.report.gpu))
        key = (change, build.name, runs and use_gpu and bool(build.run))
        if key not in self._reports:
            self.workshop.progress(f"{what} ({build.name})" if len(self._builds) > 1 else what)
            build = replace(build, run=build.run if runs else None, timed_runs=0)
            self._reports[key] = self.workshop.build(self.workshop.copy(change), build, change, use_gpu)
        return self._reports[key]

    def _lift(self, is_forced: bool) -> bool:
        """First by taking the kernel's attribute away; then, for a cap from a flag, by overruling that."""
        before = dict(self.lifted)
        for name in {it.kernel for it in self.reference.blockers if it.kernel}:
            definitions = self.sources.definitions(name)
            carriers = [it for definition in definitions for it in carriers_of(definition, self.sources)]
            edits = [edit for it in carriers for edit in removals(it, self.sources)]
            if is_forced:
                edits += [Edit(it.path, it.name_start, it.name_start, _ALL_REGISTERS) for it in definitions]
            self.lifted[name] = Change(frozenset(edits))
        return self.lifted != before

    def _findings(self, stopped: list[State]) -> list[Finding]:
        """Those of the source as it is, with those that its failed build hides."""
        blocking = {
            (it.rule, it.kernel, it.build, it.device): it
            for state in reversed(stopped)
            for it in state.findings
            if it.rule in BLOCKING_RULES
        }
        return [*blocking.values()] + [
            it
            for it in self.reference.findings
            if it.kernel not in self.lifted or it.rule in _APART_FROM_BOUNDS
        ]
