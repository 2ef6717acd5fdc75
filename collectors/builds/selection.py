"""A build leaves each kernel in an object, an archive and a program. Keep the copy that users run."""

from typing import NamedTuple, get_args

from collectors.grouping import group_by
from collectors.hardware.loading import is_machine_code, is_ptx
from collectors.kernels import Kernel, Module, Role


class Selection(NamedTuple):
    modules: list[Module]
    kernels: list[Kernel]
    link_inputs: dict[int, list[Module]]  # by linked module: what the driver would compile and link anew


def select_final(modules: list[Module], kernels: list[Kernel]) -> Selection:
    by_module = group_by(kernels, lambda kernel: kernel.module)
    inputs = _inputs_by_program(modules)
    consumed = {module.index for group in inputs.values() for module in group}
    linked_symbols = {it.symbol for it in kernels if it.linked or it.module in consumed}
    has_program = any(module.role == "program" for module in modules)

    kept: list[Module] = []
    seen: set[tuple[str, str, int | None]] = set()
    by_role = group_by(modules, lambda module: module.role)
    for role in get_args(Role):
        newly_seen = set()
        for module in by_role.get(role, []):
            own = by_module.get(module.index, [])
            copies = {(kernel.symbol, kernel.arch, kernel.fingerprint) for kernel in own}
            if module.index in consumed or (own and copies <= seen):
                continue
            # The link drops the kernels that nothing uses, so one survivor shows that it took place.
            if any(not kernel.linked and kernel.symbol in linked_symbols for kernel in own):
                continue
            if own or _awaits_figures(module, has_program):
                kept.append(module)
                newly_seen |= copies
        seen |= newly_seen

    kept.sort(key=lambda module: module.index)
    chosen = [kernel for module in kept for kernel in by_module.get(module.index, [])]
    return Selection(kept, chosen, _link_inputs(kept, inputs, by_module))


def _awaits_figures(module: Module, has_program: bool) -> bool:
    """Whether it may hold kernels that only ptxas, or a link that never came, would show."""
    if any(map(is_machine_code, module.images)):
        return False
    return any(map(is_ptx, module.images)) or (bool(module.images) and not has_program)


def _inputs_by_program(modules: list[Module]) -> dict[str, list[Module]]:
    linked = {it.artifact for it in modules if it.role == "program" and not it.relocatable}
    inputs = (
        it for it in modules if it.relocatable and it.artifact in linked and not all(map(is_ptx, it.images))
    )
    return group_by(inputs, lambda module: module.artifact)


def _link_inputs(
    kept: list[Module], inputs: dict[str, list[Module]], by_module: dict[int, list[Kernel]]
) -> dict[int, list[Module]]:
    links = {}
    for module in kept:
        symbols = {kernel.symbol for kernel in by_module.get(module.index, [])}
        group = inputs.get(module.artifact, [])
        if any(kernel.symbol in symbols for other in group for kernel in by_module.get(other.index, [])):
            links[module.index] = group
    return links
