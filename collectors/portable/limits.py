"""The largest launch that each kernel takes on each device."""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec.structs import replace

from collectors.facts.launch import UNKNOWN
from collectors.grouping import group_by
from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.kernels import Dim, Kernel
from collectors.rules.assess import Assessment
from collectors.rules.launch import judge_launch, refusals
from collectors.rules.placement import place


class KernelLimits(msgspec.Struct, frozen=True, kw_only=True):
    kernel: str  # its key: the name, and what tells it from namesakes
    symbol: str
    build: str
    device: str
    arch: str
    max_block: int  # threads; 0 if it is refused however it is launched
    max_block_dims: Dim
    required_block: Dim | None
    max_dynamic_shared: int  # bytes, with no opt-in
    max_dynamic_shared_opt_in: int
    is_estimate: bool  # from PTX, or from before the device link


def limits_of(assessments: Iterable[Assessment]) -> list[KernelLimits]:
    """A kernel in a header has a copy in each file that uses it, and a launch must suit them all."""
    copies = (it for assessment in assessments for it in _copies(assessment))
    return [
        replace(
            alike[0],
            max_block=min(it.max_block for it in alike),
            max_dynamic_shared=min(it.max_dynamic_shared for it in alike),
            max_dynamic_shared_opt_in=min(it.max_dynamic_shared_opt_in for it in alike),
            is_estimate=any(it.is_estimate for it in alike),
        )
        for _, alike in sorted(group_by(copies, lambda it: (it.kernel, it.build, it.device)).items())
    ]


def _copies(assessment: Assessment) -> Iterator[KernelLimits]:
    report, config = assessment.report, assessment.config
    for index, device in place(report, config.build(report.build).devices, config.devices).copies:
        yield _limits(report.kernels[index], device, report.build)


def _limits(kernel: Kernel, device: Device, build: str) -> KernelLimits:
    most = device.limits.shared_per_block - kernel.shared_bytes
    # The driver itself opts in a kernel whose static memory is above the default.
    needs_opt_in = not device.is_amd and kernel.shared_bytes <= DEFAULT_SHARED_BYTES
    is_refused = bool(refusals(judge_launch(kernel, UNKNOWN, device)))
    return KernelLimits(
        kernel=kernel.key,
        symbol=kernel.symbol,
        build=build,
        device=device.name,
        arch=device.arch,
        max_block=0 if is_refused else device.max_block(kernel),
        max_block_dims=device.limits.max_block_dims,
        required_block=kernel.required_block,
        max_dynamic_shared=max(
            min(most, DEFAULT_SHARED_BYTES - kernel.shared_bytes) if needs_opt_in else most, 0
        ),
        max_dynamic_shared_opt_in=max(most, 0),
        is_estimate=bool(kernel.from_ptx) or not kernel.linked,
    )
