"""Every rule's name, default severity and meaning."""

from typing import NamedTuple

from collectors.config.model import Severity


class Rule(NamedTuple):
    severity: Severity
    summary: str
    figure: str | None = None  # what a waiver's ceiling is compared with


RULES: dict[str, Rule] = {
    "registers": Rule("fail", "The block needs more registers than the device has", "registers"),
    "launch-bound": Rule("fail", "The block is larger than the kernel's launch bound", "threads"),
    "block-shape": Rule("fail", "The device takes no block of this shape"),
    "grid-shape": Rule("fail", "The device takes no grid of this shape"),
    "shared-memory": Rule("fail", "The block needs more shared memory than it may have", "bytes"),
    "stack-memory": Rule("fail", "The stack of all resident threads does not fit the device", "bytes"),
    "cooperative": Rule("fail", "A cooperative grid's blocks cannot all be resident", "blocks"),
    "cluster": Rule("fail", "The device takes no cluster of this shape", "blocks"),
    "no-image": Rule("fail", "There is no code that the device can load"),
    "link-registers": Rule("fail", "A kernel calls a function that exceeds its register cap", "registers"),
    "compile-limit": Rule("fail", "The compiler stopped at a hardware limit"),
    "launch-failed": Rule("fail", "The GPU refused a launch for a cause that no other rule names"),
    "budget": Rule("fail", "A kernel is over a budget in the config, or too few are judged"),
    "max-block-fell": Rule("warn", "A kernel with no known block takes smaller blocks than before"),
    "spills": Rule("warn", "A kernel spills registers to memory, or spills more", "bytes"),
    "occupancy": Rule("warn", "Fewer of a kernel's threads are resident than before"),
    "near-limit": Rule("warn", "A kernel with no bound is within 8 registers of refusal", "registers"),
    "input-limit": Rule("warn", "A launch is refused above some size of an input that the code does not cap"),
    "coverage-fell": Rule("warn", "A kernel that the base judged can no longer be judged"),
    "bound-ignored": Rule("warn", "The compiler could not honour a launch bound"),
    "slower": Rule("warn", "A kernel takes longer than before", "percent"),
    "not-checked": Rule("warn", "Something could not be judged, so it is not known to pass"),
    "disagreement": Rule("warn", "The GPU and the prediction differ, which is a bug in Boundwatch"),
    "unmatched-glob": Rule("warn", "A launch, input or budget in the config applies to no kernel"),
    "unused-waiver": Rule("warn", "A waiver in the config no longer matches a finding"),
}
