"""What has become of a failure that a later commit does not show. Its absence is no evidence."""

from collections.abc import Iterable
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec.structs import replace

from collectors.grouping import group_by
from collectors.identity.names import bare_name
from collectors.rules.assess import Assessment
from collectors.rules.budget import budget
from collectors.rules.change import CHANGE_RULES
from collectors.rules.findings import Finding, Violation
from collectors.rules.input_limit import required_inputs
from collectors.rules.known_launches import KnownLaunch
from collectors.rules.losses import Losses
from collectors.rules.policy import Policy
from collectors.rules.standing import Standing
from collectors.rules.tally import below_min_coverage
from collectors.rules.unjudged import reason_text, step_text

Kind = Literal["fixed", "removed", "waived", "open"]

_NEED_A_LAUNCH = ("near-limit", "occupancy", "coverage-fell")
_COMPARE_COMMITS = (*CHANGE_RULES, "slower", "input-limit", "coverage-fell")
_RUNS = {"trace", "simulation"}


class Ending(NamedTuple):
    kind: Kind
    reason: str = ""  # a sentence, unless it is fixed
    key: str | None = None  # its kernel's key at the later commit


class Sequel:
    """`pairs` are the earlier keys by the later ones. `before` is None where its run is no longer kept."""

    def __init__(self, before: Assessment | None, after: Assessment, pairs: dict[str, str]) -> None:
        self._before, self._after = before, after
        self._build = after.config.build(after.report.build)
        self._keys = {old: new for new, old in pairs.items()}
        self.losses = Losses(before.report if before else None, after.report)

    def ending(self, failure: Finding) -> Ending:
        key = self._keys.get(failure.key or "") if failure.kernel else None
        ending = self._evidence(failure, key)
        is_proved = ending.kind != "open" and failure.rule not in _COMPARE_COMMITS
        if not is_proved and (excuse := self._excuse(failure, key)):
            ending = Ending("waived", excuse)
        return ending._replace(key=key or ending.key)

    def _excuse(self, failure: Finding, key: str | None) -> str | None:
        """By the later config. One that is still there is judged as it now is, since a waiver may have a ceiling."""
        current = (it for it in self._own_findings(failure, key) if it.rule == failure.rule)
        finding = max(current, key=lambda it: it.value or 0, default=failure)
        finding = replace(finding, severity=failure.severity, is_doubtful=False)
        decided = Policy(self._after.config, self._build.name).apply(finding)
        if decided and decided.waived:
            return f"A waiver accepts it: {decided.waived}"
        if decided is None:
            return f"The config ignores its kernel, or turns {failure.rule} off."
        return f"The config makes {failure.rule} a warning." if decided.severity == "warn" else None

    def _own_findings(self, failure: Finding, key: str | None) -> list[Finding]:
        return self._findings.get((key or failure.subject, failure.device), [])

    @cached_property
    def _findings(self) -> dict[tuple[str, str | None], list[Finding]]:
        return group_by(self._after.findings, lambda it: (it.subject, it.device))

    @cached_property
    def _earlier_findings(self) -> dict[tuple[str, str, str | None], list[Finding]]:
        failures = (it for it in self._before.findings if it.severity == "fail") if self._before else ()
        return group_by(failures, lambda it: (it.rule, it.subject, it.device))

    def _evidence(self, failure: Finding, key: str | None) -> Ending:
        if not self._after.report.is_complete:
            return _open("The build failed, or not all of its files could be read.")
        if any(it.rule == failure.rule and it.severity == "fail" for it in self._own_findings(failure, key)):
            return _open("It is still there.")
        if self._is_unlisted(failure.device):
            return _open(f"The build no longer lists {failure.device}.")
        if not (failure.kernel and failure.key):
            return self._of_build(failure)
        if not key:
            return self._of_lost_kernel(failure)
        if not failure.device:
            return Ending("fixed")
        if not (standing := self._after.standings.get((key, failure.device))):
            return _open(f"The build has no code of it for {failure.device}.")
        if standing.kernel.is_stub:
            return _open(f"On {failure.device} it is now a stub, which is not judged.")
        return self._of_kernel(failure, standing)

    def _is_unlisted(self, device: str | None) -> bool:
        earlier = self._before.config.build(self._before.report.build).devices if self._before else ()
        listed = {it.name for it in self._build.devices}
        return bool(listed) and device not in listed and any(it.name == device for it in earlier)

    def _of_build(self, failure: Finding) -> Ending:
        """One that names no kernel of the report: an artifact's, the compiler's, or a library's launch."""
        report, name = self._after.report, failure.kernel
        if failure.launch_source in _RUNS:
            missing = self._missing_run(failure.launch_source, failure.device)
            return _open(missing) if missing else Ending("fixed")
        if failure.rule == "budget" and self._before:
            earlier = replace(self._after.config, min_coverage=self._before.config.min_coverage)
            if any(below_min_coverage(report.kernels, self._after.standings.values(), earlier)):
                return Ending("waived", "The config asks for less coverage.")
            return Ending("fixed")
        # A build that ended well has met no compiler's limit, so its program did.
        is_from_run = failure.evidence == "compiler" and self._before and not self._before.report.error
        if is_from_run and (missing := self._missing_run("simulation", failure.device)):
            return _open(f"The program compiles it at run time. {missing}")
        if name:
            is_there = any(bare_name(it.name) == bare_name(name) for it in report.kernels)
        else:
            is_there = any(module.artifact == failure.artifact for module in report.modules)
        if not is_there and (cause := self.losses.of_kernel(name, failure.source)):
            return _open(cause)
        if name and not is_there:
            return Ending("removed", "Its kernel is gone from the source.")
        cause = self.losses.of_launch(name or "", {failure.source or ""})
        return _open(cause) if cause else Ending("fixed")

    def _of_lost_kernel(self, failure: Finding) -> Ending:
        if cause := self.losses.of_kernel(failure.kernel, failure.source):
            return _open(cause)
        earlier = self._standing_before(failure)
        if earlier and earlier.kernel.at_run_time:
            source = "simulation" if earlier.kernel.compiled_for else "trace"
            if missing := self._missing_run(source, failure.device):
                return _open(f"The program compiles it at run time. {missing}")
        for other in self._new_and_unproven:
            is_alike = other.kernel.source == failure.source or _signature(other) == _signature(earlier)
            if other.device.name != failure.device or not is_alike:
                continue
            if other.reason:
                return _open(f"It may have been renamed to {other.kernel.key}, which is not judged.")
            if any(it.rule == failure.rule for it in self._own_findings(failure, other.kernel.key)):
                return Ending("open", f"It may have been renamed to {other.kernel.key}.", other.kernel.key)
        return Ending("removed", "The build no longer has its kernel.")

    @cached_property
    def _new_and_unproven(self) -> list[Standing]:
        """The new kernels that are refused, and then those that are not judged."""
        paired = set(self._keys.values())
        new = [it for it in self._after.standings.values() if it.kernel.key not in paired]
        return [it for it in new if it.is_refused] + [it for it in new if it.reason]

    def _of_kernel(self, failure: Finding, standing: Standing) -> Ending:
        own = self._own_findings(failure, standing.kernel.key)
        if failure.launch_source:
            policy = Policy(self._after.config, self._build.name)
            decided = (policy.apply(it) for it in own if it.launch_source and not it.input)
            if other := next((it for it in decided if it and it.severity == "fail" and not it.waived), None):
                return _open(f"It is still refused, under {other.rule}.")
        if any(it.rule == failure.rule and it.is_doubtful for it in own):
            return _open(reason_text("doubt"))
        if eased := self._eased(failure, standing):
            return Ending("waived", eased)
        earlier = self._standing_before(failure)
        if failure.launch_source:
            alike = self._earlier_findings.get((failure.rule, failure.subject, failure.device), [failure])
            by_source = group_by(alike, lambda it: it.launch_source or "")
            gaps = [self._gap(source, found, earlier, standing) for source, found in by_source.items()]
            return _open(gaps[0] or "") if all(gaps) else Ending("fixed")
        used_launch = failure.rule in _NEED_A_LAUNCH or (
            failure.rule == "budget" and self._budgets_a_launch()
        )
        is_hidden = standing.reason and not (earlier and earlier.reason and failure.rule != "coverage-fell")
        if (used_launch and is_hidden) or not standing.has_own_figures:
            return _open(self._why_not_judged(standing))
        if failure.rule == "stack-memory" and standing.kernel.stack_bytes is None:
            return _open(reason_text("stack"))
        return Ending("fixed")

    def _budgets_a_launch(self) -> bool:
        return any(it.min_occupancy or it.shared_bytes is not None for it in self._after.config.budgets)

    def _eased(self, failure: Finding, standing: Standing) -> str | None:
        """Whether it would still fail by the earlier config's own limits."""
        if not self._before:
            return None
        config, where = (
            self._before.config,
            (self._before.report.build, standing.kernel.name, standing.device),
        )
        budgets = [it for it in config.budgets if failure.rule == "budget" and it.scope.covers(*where)]
        if any(isinstance(budget(it, standing), Violation) for it in budgets):
            return "The config has eased its budget."
        inputs = [it for it in config.inputs if failure.input and it.scope.covers(*where)]
        return "The config asks for a smaller input." if any(required_inputs(inputs, standing)) else None

    def _gap(
        self, source: str, failures: list[Finding], earlier: Standing | None, later: Standing
    ) -> str | None:
        """Why the source that showed the failure does not show that it is gone."""
        if source in _RUNS:
            return self._unseen(source, earlier, later)
        if source != "host code":
            return self._why_not_judged(later) if later.reason else None
        files = {place.source for it in failures for place in it.launch_sites}
        if cause := self.losses.of_launch(later.kernel.name, files):
            return cause
        # A run or a table that was there all along has missed this launch before.
        is_told = not later.reason and _tellers(later) - _tellers(earlier)
        if is_told or _is_as_well_known(earlier, later, failures[0]):
            return None
        if later.reason:
            return self._why_not_judged(later)
        return "The host code no longer gives the sizes of that launch."

    def _unseen(self, source: str, earlier: Standing | None, later: Standing) -> str | None:
        missing, seen = self._missing_run(source, later.device.name), self._seen(later, self._after)
        # A program that ends badly has still answered, if it got as far with this kernel as it did before.
        as_far = len(self._seen(earlier, self._before)) if earlier and self._before else 1
        if seen and (not missing or len(seen) >= as_far):
            return None
        return missing or f"The program no longer launches it on {later.device.name}."

    @staticmethod
    def _seen(standing: Standing, assessment: Assessment) -> list[KnownLaunch]:
        gpu = assessment.report.gpu
        sources = _RUNS if gpu and gpu.arch == standing.device.arch else {"simulation"}
        return [it for it in standing.known if it.source in sources]

    def _missing_run(self, source: str, device: str | None) -> str | None:
        """Why the program was not seen to its end as that device."""
        report = self._after.report
        simulation = next((it for it in report.simulations if it.device == device), None)
        archs = {device, *(it.arch for it in self._build.devices if it.name == device)}
        if report.trace and report.gpu and report.gpu.arch in archs and not simulation:
            cut = report.trace.failure and f"The program {report.trace.failure}."
            return cut or next(iter(report.trace.faults), None)
        if not simulation:
            shown = "a GPU" if source == "trace" else "a simulation"
            return f"Only {shown} has shown it, and the program was not run as {device}."
        if simulation.faults or not (simulation.launches or simulation.library_launches):
            return f"The simulation did not get as far. {' '.join(simulation.faults[:1])}".strip()
        return None

    def _standing_before(self, failure: Finding) -> Standing | None:
        return self._before.standings.get((failure.key or "", failure.device or "")) if self._before else None

    def _why_not_judged(self, standing: Standing) -> str:
        reason = standing.reason or "figures"
        return f"{reason_text(reason)} {step_text(reason, self._build)}"


def _open(reason: str) -> Ending:
    return Ending("open", reason)


def _signature(standing: Standing | None) -> int | None:
    return standing.kernel.parameter_bytes if standing else None


def _tellers(standing: Standing | None) -> set[str]:
    return {"config", *_RUNS}.intersection(it.source for it in standing.known) if standing else set()


def _is_as_well_known(earlier: Standing | None, later: Standing, failure: Finding) -> bool:
    """Whether no launch can have gone out of sight. The kernel may have others that were never known."""
    old, new = (
        [it for it in side.known if it.source == "host code"] if side else [] for side in (earlier, later)
    )
    open_sizes = _open_sizes(new, failure)
    if failure.input and not all(it.launch.grid or it.inputs for it in new):
        return False
    if not open_sizes:
        return bool(new)
    return open_sizes <= _open_sizes(old, failure) and len(new) >= len(old)


def _open_sizes(sites: Iterable[KnownLaunch], failure: Finding) -> int:
    needs_grid = failure.rule == "grid-shape" and not failure.input
    return sum(
        (it.launch.block is None)
        + (it.launch.dynamic_shared is None)
        + (it.launch.grid is None and (needs_grid or it.launch.cooperative))
        + (it.launch.opt_in is None and failure.rule == "shared-memory" and it.launch.dynamic_bytes > 0)
        for it in sites
    )
