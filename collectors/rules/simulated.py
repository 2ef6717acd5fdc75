"""What simulations say: their refusals, how a real GPU outranks them, and how far each program got."""

from collections.abc import Iterable, Iterator

from collectors.config.model import Build
from collectors.facts.launch import Launch
from collectors.facts.observed import Observed, Simulation
from collectors.grouping import group_by
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.report import Gpu, Report
from collectors.rules.evidence import predicted_findings, stands_for
from collectors.rules.findings import Finding
from collectors.rules.known_launches import KnownLaunch, Launches
from collectors.rules.launch import SIZE_DEPENDENT, judge_launch, refusals
from collectors.rules.placement import Placement
from collectors.wording import plural

NO_IMAGE = "no image"  # the error of a launch for which the device has no code


def simulated_findings(kernel: Kernel, device: Device, known: KnownLaunch) -> list[Finding]:
    findings = predicted_findings(kernel, known.launch, device)
    error = known.observed and known.observed.error
    if error and not any(it.severity == "fail" for it in findings):
        findings.append(
            Finding.about(kernel, "launch-failed", "fail", device.name, f"It was refused: {error}.")
        )
    for finding in findings:
        finding.evidence = "simulated"
    return findings


def is_from_another_run(known: KnownLaunch, device: Device, gpu: Gpu | None) -> bool:
    """Such a launch is only a guess at what the program does on this device, which its simulation has shown."""
    if known.source == "trace":
        return not gpu or gpu.arch != device.arch
    return known.source == "base's trace"


class Simulations:
    def __init__(self, report: Report, launches: Launches, placement: Placement) -> None:
        self._report, self._launches, self._placement = report, launches, placement
        self._disagreements: list[Finding] = []

    def launches_of(self, index: int, device: Device) -> list[KnownLaunch]:
        """Of one copy. A refusal that a real GPU contradicts becomes a doubt."""
        simulated, gpu = self._launches.simulated_on(index, device.name), self._report.gpu
        traced = self._launches.observed.get(index, [])
        if not gpu or gpu.arch != device.arch or not traced:
            return simulated
        return [self._weighed(it, self._report.kernels[index], device, gpu, traced) for it in simulated]

    def other_findings(self, build: Build, earlier: list[Finding]) -> list[Finding]:
        """Those that no judged copy gives. `earlier` are the build's findings so far."""
        findings = list(self._disagreements)
        listed = {device.name for device in build.devices}
        for simulation in self._report.simulations:
            if not listed or simulation.device in listed:
                findings += _missing_image(simulation, earlier)
                findings += _gaps(simulation, build)
        return [*findings, *self._refused_stubs(), *self._unsimulated(build)]

    def _weighed(
        self, known: KnownLaunch, kernel: Kernel, device: Device, gpu: Gpu, traced: list[Observed]
    ) -> KnownLaunch:
        launch = known.launch
        causes = refusals(judge_launch(kernel, launch, device)).keys()
        if causes & SIZE_DEPENDENT or not launch.block:
            return known
        # With as many SMs, a program has little reason to choose another launch.
        is_twin = device.sm_count == gpu.sm_count
        if causes:
            was_launched = any(_shape(it.launch) == _shape(launch) and not it.error for it in traced)
            differs = was_launched or (is_twin and not any(it.error for it in traced))
        else:
            sizes = {
                (it.launch.block, None if it.stands_for_more else it.launch.dynamic_shared) for it in traced
            }
            differs = is_twin and sizes.isdisjoint(
                {(launch.block, launch.dynamic_shared), (launch.block, None)}
            )
        if not differs:
            return known
        what = "took every launch of it" if causes else "got no such launch"
        message = (
            f"Simulated, the program {'is refused' if causes else 'asks for'} {launch}. {gpu.name}, which is like "
            f"{device.name}, {what}. The launch may follow from computed results or from the size of the memory."
        )
        finding = Finding.about(kernel, "disagreement", "warn", device.name, message)
        finding.evidence = "observed"
        self._disagreements.append(finding)
        return known._replace(doubt=f"{gpu.name} ran the same program, and refused no such launch.")

    def _refused_stubs(self) -> Iterator[Finding]:
        """A copy with no body is not judged, but a launch of it can still be refused."""
        for index, device in self._placement.copies if self._report.simulations else ():
            kernel = self._report.kernels[index]
            for known in self._launches.simulated_on(index, device.name) if kernel.is_stub else ():
                for finding in simulated_findings(kernel, device, known):
                    finding.launch_source, finding.launch_sites = known.source, known.places
                    yield finding.doubted(known.doubt)

    def _unsimulated(self, build: Build) -> Iterator[Finding]:
        report = self._report
        if not build.simulate or report.simulations:
            return
        gpu = report.gpu if report.trace else None
        if gpu and all(stands_for(gpu, device) for _, device in self._placement.copies):
            return
        if not build.run:
            cause = 'the build has no "run" to simulate'
        else:
            cause = f"`{build.run}` was not simulated. The node that built it may need an upgrade"
        yield Finding(
            "not-checked", "warn", None, None, "simulated", f"Simulation was asked for, but {cause}."
        )


def simulation_notes(report: Report) -> Iterator[str]:
    for progress, alike in group_by(report.simulations, _progress).items():
        yield f"Simulated as {_listing(it.device for it in alike)}, the program {progress}"
    if replaced := sorted({name for it in report.simulations for name in it.replaced_libraries}):
        yield f"Calls of {_listing(replaced)} did nothing in simulation, so their launches were not seen."


def _shape(launch: Launch) -> tuple[object, ...]:
    return launch.block, launch.grid, launch.cluster, launch.dynamic_shared, launch.cooperative


def _listing(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last


def _progress(simulation: Simulation) -> str:
    accepted = [seen for seen in simulation.launches if not seen.error]
    count, kernels = sum(seen.count for seen in accepted), len({seen.name for seen in accepted})
    text = f"made {_launch_count(count)} of {plural(kernels, 'kernel')}" if count else "made no launch"
    if simulation.library_launches:
        text += f" of its own, and {simulation.library_launches:,} of libraries' kernels"
    if not simulation.ending:
        return f"{text}, and ran to its end."
    last = f" Its last line: {simulation.last_line}" if simulation.last_line else ""
    return f"{text}, and then {simulation.ending}. That decides nothing, since no kernel was executed.{last}"


def _launch_count(count: int) -> str:
    return f"{count:,} launch{'' if count == 1 else 'es'}"


def _missing_image(simulation: Simulation, earlier: list[Finding]) -> Iterator[Finding]:
    names = sorted({seen.name for seen in simulation.launches if seen.error == NO_IMAGE})
    is_told = any(
        (it.rule, it.severity, it.device) == ("no-image", "fail", simulation.device) for it in earlier
    )
    if names and not is_told:
        more = f" and {plural(len(names) - 1, 'other kernel')}" if len(names) > 1 else ""
        message = (
            f"The program asks for it{more}, and holds no code for that which {simulation.device} can load."
        )
        finding = Finding("no-image", "fail", names[0], simulation.device, "simulated", message)
        finding.launch_source = "simulation"
        doubts = [seen.doubt for seen in simulation.launches if seen.error == NO_IMAGE]
        yield finding.doubted(doubts[0] if all(doubts) else None)


def _gaps(simulation: Simulation, build: Build) -> Iterator[Finding]:
    gaps = list(simulation.faults)
    if not simulation.launches:
        ending = f", and {simulation.ending}" if simulation.ending else ""
        gaps.append(f"It launched no kernel{' of the build' if simulation.library_launches else ''}{ending}.")
    for gap in gaps:
        message = f"The simulation of `{build.run}`: {gap}"
        yield Finding("not-checked", "warn", None, simulation.device, "simulated", message)
