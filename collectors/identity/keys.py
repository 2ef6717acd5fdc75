"""Give each kernel of a build a key: its name, plus only as much as it takes to tell namesakes apart.

Copies of one kernel, for several architectures or from a header in several files, share a key.
"""

from collectors.grouping import group_by
from collectors.identity.names import kernel_parameters
from collectors.kernels import Kernel


def assign_keys(kernels: list[Kernel]) -> None:
    for kernel in kernels:
        kernel.key = kernel.name
    for qualify in (_by_parameters, _by_source, _by_artifact, _by_position):
        for namesakes in group_by(kernels, lambda kernel: kernel.key).values():
            if len(namesakes) > 1 and len(set(qualifiers := qualify(namesakes))) > 1:
                for kernel, qualifier in zip(namesakes, qualifiers, strict=True):
                    kernel.key += qualifier


def _by_parameters(kernels: list[Kernel]) -> list[str]:
    return [kernel_parameters(kernel.symbol) for kernel in kernels]


def _by_source(kernels: list[Kernel]) -> list[str]:
    # Estimates from PTX may lack the place that the module's other copies have.
    sources = {kernel.module: kernel.source for kernel in kernels if kernel.source}
    return [f" in {sources[kernel.module]}" if kernel.module in sources else "" for kernel in kernels]


def _by_artifact(kernels: list[Kernel]) -> list[str]:
    return [f" of {kernel.artifact}" for kernel in kernels] if _codes_differ(kernels) else []


def _by_position(kernels: list[Kernel]) -> list[str]:
    """The last resort: static kernels with one name and other code, in one artifact."""
    is_one_definition = kernels[0].source and len({kernel.line for kernel in kernels}) == 1
    if is_one_definition or not _codes_differ(kernels):
        return []
    order = {module: n for n, module in enumerate(sorted({kernel.module for kernel in kernels}), 1)}
    return [f" #{order[kernel.module]}" for kernel in kernels]


def _codes_differ(kernels: list[Kernel]) -> bool:
    images = {(it.arch, it.from_ptx) for it in kernels}
    return len({(it.arch, it.from_ptx, it.fingerprint, it.registers) for it in kernels}) > len(images)
