"""Judge every known launch of one compiled copy on one device."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from collectors.facts.launch import UNKNOWN, Launch
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.report import Gpu, Outcome
from collectors.rules.evidence import observed_findings, predicted_findings, probed_findings, stands_for
from collectors.rules.findings import Finding
from collectors.rules.kernel_on_device import Result
from collectors.rules.known_launches import KnownLaunch
from collectors.rules.launch.shared_memory import shared_memory
from collectors.rules.simulated import simulated_findings
from collectors.rules.standing import Standing
from collectors.rules.unjudged import Reason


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
    standing.result, standing.reason = _outcome(standing, judged, findings, gpu)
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


def _outcome(
    standing: Standing, judged: list[_Judged], findings: list[Finding], gpu: Gpu | None
) -> tuple[Result, Reason | None]:
    if evidence := {finding.evidence for finding in findings if finding.severity == "fail"}:
        if evidence - {"simulated", "predicted"}:
            return "refused", None
        return "simulated to be refused" if "simulated" in evidence else "predicted to be refused", None
    if standing.block is None:
        return "no known launch", "block" if standing.known else "no-launch"
    # A run or the config shows a whole launch, and is taken to stand for those that the host code leaves open.
    tellers = {it.source for it in standing.known if it.launch.block} - {"host code", "kernel"}
    part = _unknown_part(standing)
    if part and not tellers:
        return "partly known", part
    result = _acceptance([it for it in judged if it.known and it.known.launch.block])
    reason: Reason | None = "doubt" if any(it.is_doubtful for it in judged) else None
    # A GPU's answer needs no figures.
    reason = reason or (None if result == "launched" else _unknown_figure(standing, findings))
    if reason:
        return "partly known" if result == "predicted to launch" else result, reason
    own = {"config", "simulation"} | ({"trace"} if gpu and gpu.arch == standing.device.arch else set())
    if part and not tellers & own:
        return result, "other-gpu" if "trace" in tellers else "base"
    return result, None


def _unknown_part(standing: Standing) -> Reason | None:
    """What the host code and the kernel itself leave open."""
    kernel, sites = standing.kernel, [it.launch for it in standing.known if it.source == "host code"]
    if not kernel.required_block and not (sites and all(it.block for it in sites)):
        return "block"
    if kernel.dynamic_shared_bytes is None and (not sites or any(it.dynamic_shared is None for it in sites)):
        return "shared"
    if any(it.cooperative and not it.grid for it in sites):
        return "grid"
    unsure = (replace(it, opt_in=False) for it in sites if it.opt_in is None)
    return "opt-in" if any(shared_memory(kernel, it, standing.device) for it in unsure) else None


def _unknown_figure(standing: Standing, findings: list[Finding]) -> Reason | None:
    if not standing.has_own_figures:
        return "figures"
    if not standing.kernel.linked:
        return "unlinked"
    if standing.kernel.stack_bytes is None:
        return "stack"
    return "assumed" if any(it.rule != "disagreement" for it in findings) else None


def _acceptance(with_blocks: list[_Judged]) -> Result:
    # A guarded site is not probed, and says nothing against what the GPU did launch.
    asked = [it for it in with_blocks if it.known and not it.known.doubt and not it.is_doubtful]
    launched = {it.known.launch.block for it in asked if it.known and it.was_launched}
    blocks = {it.known.launch.block for it in asked if it.known}
    if blocks and blocks <= launched:
        return "launched"
    simulated = {it.known.launch.block for it in asked if it.known and it.known.source == "simulation"}
    return "simulated to launch" if simulated and blocks <= launched | simulated else "predicted to launch"
