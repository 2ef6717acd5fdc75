"""Weigh the GPU's answers against the prediction. The GPU wins, and a difference is our bug."""

import re
from collections.abc import Iterator

import msgspec

from collectors.config.rule_catalogue import RULES
from collectors.facts.launch import UNKNOWN, Launch, shape_text
from collectors.facts.observed import Observed
from collectors.hardware.devices import Device, bare_device
from collectors.kernels import Kernel
from collectors.report import Gpu, Outcome
from collectors.rules.findings import Finding, NotChecked, Violation
from collectors.rules.launch import SIZE_DEPENDENT, judge_launch, refusals

_REPORT_IT = "Please report this to Boundwatch's maintainers."
_NO_REFUSAL = re.compile(
    r"(?i)Illegal|Misaligned|LaunchFail|LaunchTime|Assert|HardwareStack|InvalidPc|InvalidAddressSpace|Ecc|Deinitialized"
    r"|Unloading|Unavailable|OutOfMemory|MemoryAllocation|ContextIsDestroyed|ErrorUnknown"
)


def as_device(gpu: Gpu, like: Device) -> Device:
    return msgspec.structs.replace(
        like, sm_count=gpu.sm_count or like.sm_count, memory_bytes=gpu.memory_bytes or like.memory_bytes
    )


def stands_for(gpu: Gpu, device: Device) -> bool:
    """Whether the GPU's answer to every rule is the device's. Sharing an architecture settles most."""
    return gpu.arch == device.arch and not _unsettled_rules(gpu, device)


def _unsettled_rules(gpu: Gpu, device: Device) -> tuple[str, ...]:
    """Those for which another product of the same architecture gives no answer."""
    if not gpu.sm_count:  # HIP's runtime is not asked for it
        return ()
    if device.sm_count not in (None, gpu.sm_count):
        return SIZE_DEPENDENT
    same_memory = abs(gpu.memory_bytes - (device.memory_bytes or gpu.memory_bytes)) < gpu.memory_bytes / 10
    return () if same_memory else ("stack-memory",)


def finding_of(rule: str, answer: Violation | NotChecked, kernel: Kernel, device: Device) -> Finding:
    if isinstance(answer, NotChecked):
        return Finding.about(kernel, "not-checked", "warn", device.name, f"{rule}: {answer.reason}")
    severity = RULES[rule].severity if answer.certain else "warn"
    finding = Finding.about(kernel, rule, severity, device.name, answer.message)
    finding.value, finding.inherited = answer.value, answer.old
    return finding


def predicted_findings(kernel: Kernel, launch: Launch, device: Device) -> list[Finding]:
    return [finding_of(rule, it, kernel, device) for rule, it in judge_launch(kernel, launch, device).items()]


def is_refusal(seen: Observed, kernel: Kernel | None, gpu: Gpu) -> bool:
    """Other errors come from the node, or from a kernel that faulted earlier."""
    # HIP gives this for a launch above the kernel's bound.
    if seen.error == "hipErrorLaunchFailure" and kernel and (device := bare_device(gpu.arch)):
        return bool(refusals(judge_launch(kernel, seen.launch, device)))
    if not seen.error or not _NO_REFUSAL.search(seen.error.replace("_", "")):
        return bool(seen.error)
    device = bare_device(gpu.arch)
    causes = refusals(judge_launch(kernel, UNKNOWN, as_device(gpu, device))) if kernel and device else {}
    return "stack-memory" in causes and "memory" in seen.error.lower()


def observed_findings(kernel: Kernel, device: Device, gpu: Gpu, seen: Observed) -> Iterator[Finding]:
    """For a GPU of the device's architecture, on which the program made this launch."""
    if seen.error and not is_refusal(seen, kernel, gpu):
        yield from predicted_findings(kernel, seen.launch, device)
        return
    outcome = Outcome(
        0, seen.launch, seen.launch.block or (1, 1, 1), "refused" if seen.error else "launched", seen.error
    )
    for finding in probed_findings(kernel, device, gpu, outcome):
        if finding.evidence == "probed":
            finding.evidence = "observed"
        # A program can be refused for more than the kernel's figures, such as for a bad stream.
        if finding.rule != "disagreement" or not seen.error:
            yield finding


def probed_findings(kernel: Kernel, device: Device, gpu: Gpu, outcome: Outcome) -> Iterator[Finding]:
    """For a GPU of the device's architecture that launched or refused this kernel."""
    launch = outcome.launch or UNKNOWN
    on_gpu = judge_launch(kernel, launch, as_device(gpu, device))
    expected = refusals(on_gpu)
    unsettled = _unsettled_rules(gpu, device)
    for rule, answer in judge_launch(kernel, launch, device).items():
        if rule in unsettled or (isinstance(answer, Violation) and not answer.certain):
            yield finding_of(rule, answer, kernel, device)
    yield from (
        finding_of(rule, it, kernel, device) for rule, it in on_gpu.items() if isinstance(it, NotChecked)
    )

    def probed(rule: str, violation: Violation) -> Finding:
        finding = finding_of(rule, violation, kernel, device)
        finding.evidence, finding.driver_error = "probed", outcome.error
        return finding

    block = shape_text(outcome.block)
    if outcome.result == "launched":
        if expected:
            message = f"{gpu.name} launched it, though we predicted a refusal ({', '.join(expected)})."
            yield probed("disagreement", Violation(f"{message} {_REPORT_IT}"))
    elif expected:
        yield from (probed(rule, it) for rule, it in expected.items() if rule not in unsettled)
    else:
        message = f"{gpu.name} refused it with a block of {block}: {outcome.error}."
        if outcome.launch:
            yield probed("launch-failed", Violation(message))
        yield probed("disagreement", Violation(f"{message} We predicted that it would launch. {_REPORT_IT}"))
    # The driver's figure takes no account of a required block.
    if not kernel.required_block and outcome.driver_max_block not in (None, device.max_block(kernel)):
        message = (
            f"The driver allows it {outcome.driver_max_block} threads per block, "
            f"but we predicted {device.max_block(kernel)}."
        )
        yield probed("disagreement", Violation(f"{message} {_REPORT_IT}"))
