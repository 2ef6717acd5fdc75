"""What a trace says apart from the listed devices: other refusals, its own gaps, and what it lends a later commit."""

from collections.abc import Iterator

from collectors.config.model import Config
from collectors.facts.observed import Observed
from collectors.hardware.devices import bare_device
from collectors.hardware.loading import chosen_image
from collectors.kernels import Kernel
from collectors.report import Gpu, Report
from collectors.rules.evidence import as_device, is_refusal, observed_findings
from collectors.rules.findings import Finding
from collectors.rules.known_launches import KnownLaunch, Launches, places_of
from collectors.wording import plural

Borrowed = dict[int, list[KnownLaunch]]  # by the index of a copy


def other_findings(report: Report, config: Config, judged: set[Observed]) -> Iterator[Finding]:
    """`judged` are those that a listed device has answered for."""
    if not (trace := report.trace) or not report.gpu:
        return
    build = config.build(report.build)
    is_listed = not build.devices or any(it.arch == report.gpu.arch for it in build.devices)
    refused = [
        it for it in trace.launches if is_refusal(it, _loaded_copy(report, report.gpu, it), report.gpu)
    ]
    for seen in (it for it in refused if it not in judged):
        for finding in _refusal(report, report.gpu, seen):
            finding.launch_source = "trace"
            if not is_listed:
                finding.severity, finding.is_doubtful = "warn", True
                finding.message += f" {report.gpu.name} is not among the build's devices."
            yield finding
    errors = sorted({it.error for it in trace.launches if it.error and it not in refused})
    gaps = [*trace.faults, *(f"Launches met {it}, which no launch shape causes." for it in errors)]
    if trace.failure and not refused:
        gaps.append(f"It {trace.failure}, so later launches were not seen.")
    elif not trace.launches and not trace.library_launches and not gaps:
        gaps.append("It launched no kernel.")
    for gap in gaps:
        yield Finding("not-checked", "warn", None, None, "observed", f"The trace of `{build.run}`: {gap}")


def _loaded_copy(report: Report, gpu: Gpu, seen: Observed) -> Kernel | None:
    """Where the GPU compiled PTX, or had nothing to load, the newest copy stands in."""
    copies = {report.kernels[index].arch: report.kernels[index] for index in seen.kernels}
    device = bare_device(gpu.arch)
    return copies.get((device and chosen_image(copies, device)) or max(copies, default=""))


def _refusal(report: Report, gpu: Gpu, seen: Observed) -> list[Finding]:
    if (device := bare_device(gpu.arch)) and (kernel := _loaded_copy(report, gpu, seen)):
        findings = observed_findings(kernel, as_device(gpu, device), gpu, seen)
        if failures := [it for it in findings if it.severity == "fail"]:
            return failures
    message = f"{gpu.name} refused {plural(seen.count, 'call')} of it with {seen.launch}: {seen.error}."
    return [
        Finding("launch-failed", "fail", seen.name, gpu.arch, "observed", message, driver_error=seen.error)
    ]


def borrowed_launches(head: Report, base: Report, pairs: dict[str, str]) -> Borrowed:
    """For a commit whose program was not run as the base's was, the base's shapes that its host code allows."""
    by_key: dict[str, list[KnownLaunch]] = {}
    for known in _lent_launches(head, base):
        for key in {base.kernels[index].key for index in known.observed.kernels} if known.observed else ():
            by_key.setdefault(key, []).append(known)
    if not by_key:
        return {}
    borrowed, sites = Borrowed(), Launches(head).sites
    for index, kernel in enumerate(head.kernels):
        own = sites.get(index, [])
        for known in by_key.get(pairs.get(kernel.key, ""), []):
            if not own or any(site.allows(known.launch) for site in own):
                borrowed.setdefault(index, []).append(known._replace(places=places_of(known.launch, own)))
    return borrowed


def _lent_launches(head: Report, base: Report) -> Iterator[KnownLaunch]:
    if base.trace and base.gpu and not head.trace:
        doubt = f"That launch was seen on the base, on {base.gpu.name}. No GPU has run this commit."
        yield from (KnownLaunch(seen.launch, "base's trace", (), doubt, seen) for seen in base.trace.launches)
    if not head.simulations:
        doubt = "That launch was simulated on the base. This commit was not simulated."
        for simulation in base.simulations:
            for seen in simulation.launches:
                if not seen.doubt:
                    yield KnownLaunch(seen.launch, "base's simulation", (), doubt, seen, simulation.device)
