"""Rules that say whether a device takes one launch of a kernel. Each is a pure function."""

from collections.abc import Callable

from collectors.facts.launch import Launch
from collectors.hardware.devices import Device
from collectors.kernels import Kernel
from collectors.rules.findings import NotChecked, Violation
from collectors.rules.launch.block_shape import block_shape
from collectors.rules.launch.cluster import cluster
from collectors.rules.launch.cooperative import cooperative
from collectors.rules.launch.grid_shape import grid_shape
from collectors.rules.launch.launch_bound import launch_bound
from collectors.rules.launch.registers import registers
from collectors.rules.launch.shared_memory import shared_memory
from collectors.rules.launch.stack_memory import stack_memory

LaunchRule = Callable[[Kernel, Launch, Device], Violation | NotChecked | None]

# Each rule, and the faults that make it moot: a block above its bound needs no word on registers.
_RULES: dict[str, tuple[LaunchRule, tuple[str, ...]]] = {
    "block-shape": (block_shape, ()),
    "grid-shape": (grid_shape, ()),
    "launch-bound": (launch_bound, ()),
    "registers": (registers, ("block-shape", "launch-bound")),
    "shared-memory": (shared_memory, ()),
    "stack-memory": (stack_memory, ()),
    "cluster": (cluster, ()),
    "cooperative": (cooperative, ("block-shape", "grid-shape", "launch-bound", "registers", "shared-memory")),
}

# Their answer depends on the product, and not only on its architecture.
SIZE_DEPENDENT = ("stack-memory", "cooperative")


def judge_launch(kernel: Kernel, launch: Launch, device: Device) -> dict[str, Violation | NotChecked]:
    answers: dict[str, Violation | NotChecked] = {}
    for name, (rule, moot_after) in _RULES.items():
        is_moot = answers and any(isinstance(answers.get(other), Violation) for other in moot_after)
        if not is_moot and (answer := rule(kernel, launch, device)):
            answers[name] = answer
    return answers


def refusals(answers: dict[str, Violation | NotChecked]) -> dict[str, Violation]:
    return {rule: it for rule, it in answers.items() if isinstance(it, Violation) and it.certain}
