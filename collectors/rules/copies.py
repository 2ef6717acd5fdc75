"""Judge every known launch of one compiled copy on one device."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.launches.known import KnownLaunch
from collectors.launches.launch import UNKNOWN, Launch
from collectors.report import Gpu, Outcome
from collectors.rules.evidence import observed_findings, predicted_findings, probed_findings, stands_for
from collectors.rules.findings import Finding
from collectors.rules.simulated import simulated_findings
from collectors.rules.standing import Result, Standing


class _Judged(NamedTuple):
    known: KnownLaunch | None
    findings: list[Finding]
    was_launched: bool  # by a GPU that stands for the device
    is_doubtful: bool = False  # it would be refused, but the device may never get it


def judge_copy(
    kernel: Kernel,
    device: Device,
    known: list[KnownLaunch],
    gpu: Gpu | None,
    outcomes: Mapping[Launch | None, Outcome],
) -> tuple[Standing, list[Finding]]:
    if kernel.is_stub:
        return Standing(kernel, device, [], "stub", known=known), []
    judged = [_judge(kernel, device, it, gpu, outcomes) for it in known]
    # Some kernels are refused however they are launched.
    if not any(it.launch.block and not it.doubt for it in known):
        judged.append(_judge(kernel, device, None, gpu, outcomes))
    findings = [finding for it in judged for finding in it.findings]
    counted = [it for it in judged if it.known and not it.is_doubtful]
    launches = list(dict.fromkeys(it.known.launch for it in counted if it.known))
    standing = Standing(kernel, device, launches, "no known launch", known=known)
    standing.result = _result(
        standing, [it for it in counted if it.known and it.known.launch.block], findings
    )
    standing.driver_error = next((it.driver_error for it in findings if it.driver_error), None)
    if standing.block is None and not judged[-1].known and judged[-1].was_launched:
        standing.probed_block = standing.max_block
    return standing, findings


def _judge(
    kernel: Kernel,
    device: Device,
    known: KnownLaunch | None,
    gpu: Gpu | None,
    outcomes: Mapping[Launch | None, Outcome],
) -> _Judged:
    launch, doubt = (known.launch, known.doubt) if known else (None, None)
    if known and known.source == "simulation":
        findings = list(_attributed(simulated_findings(kernel, device, known), known, doubt))
        return _Judged(known, findings, False, any(it.is_doubtful for it in findings))
    seen = known.observed if known and known.source == "trace" else None
    was_launched = False
    if gpu and gpu.arch == device.arch and seen:
        findings = list(observed_findings(kernel, device, gpu, seen))
        was_launched = seen.error is None
    elif gpu and gpu.arch == device.arch and (outcome := outcomes.get(launch)) and not doubt:
        findings = list(probed_findings(kernel, device, gpu, outcome))
        was_launched = outcome.result == "launched"
    else:
        findings = predicted_findings(kernel, _checkable(known), device)
    if gpu and seen:
        doubt = f"That launch was seen on {gpu.name}, and the program may choose another here."
    is_doubtful = bool(doubt) and any(it.severity == "fail" and it.evidence == "predicted" for it in findings)
    # What launches on a sibling product is still only predicted to launch on this one.
    was_launched &= bool(gpu and stands_for(gpu, device))
    return _Judged(known, list(_attributed(findings, known, doubt)), was_launched, is_doubtful)


def _checkable(known: KnownLaunch | None) -> Launch:
    """A cooperative grid is usually worked out at run time, which is right and calls for no warning."""
    if known and known.source == "host code" and not (known.launch.grid and known.launch.block):
        return replace(known.launch, cooperative=False)
    return known.launch if known else UNKNOWN


def _attributed(findings: list[Finding], known: KnownLaunch | None, doubt: str | None) -> Iterator[Finding]:
    for finding in findings:
        if known:
            finding.launch_source, finding.launch_sites = known.source, known.places
        yield finding.doubted(doubt)


def _result(standing: Standing, with_blocks: list[_Judged], findings: list[Finding]) -> Result:
    if failures := [finding for finding in findings if finding.severity == "fail"]:
        evidence = {finding.evidence for finding in failures}
        if evidence - {"simulated", "predicted"}:
            return "refused"
        return "simulated to be refused" if "simulated" in evidence else "predicted to be refused"
    if not with_blocks:
        return "no known launch"
    if standing.has_unknown_block:
        return "partly known"
    # A guarded site is not probed, and says nothing against what the GPU did launch.
    asked = [it for it in with_blocks if it.known and not it.known.doubt]
    launched = {it.known.launch.block for it in asked if it.known and it.was_launched}
    blocks = {it.known.launch.block for it in asked if it.known}
    if blocks and blocks <= launched:
        return "launched"
    simulated = {it.known.launch.block for it in asked if it.known and it.known.source == "simulation"}
    return "simulated to launch" if simulated and blocks <= launched | simulated else "predicted to launch"
