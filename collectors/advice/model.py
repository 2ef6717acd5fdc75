"""The advice on one finding. All of it round-trips through JSON."""

from typing import Literal

import msgspec

from collectors.config.model import Severity
from collectors.rules.kernel_on_device import Result

Kind = Literal[
    "bound",  # __launch_bounds__ on the kernel
    "register-cap",  # __maxnreg__ on the kernel
    "no-bound",
    "callee-cap",  # a cap on the functions that it calls
    "build-flag",
    "block",  # a smaller block
    "opt-in",
    "shared-size",
]


class Figures(msgspec.Struct, frozen=True):
    """The part of a `KernelOnDevice` that advice gives as JSON."""

    build: str
    device: str
    registers: int
    spill_bytes: int | None
    stack_bytes: int | None  # the spills of a function that is not inlined show only here
    occupancy: float  # from 0 to 1
    max_block: int
    verdict: Result  # only "launched" and "refused" are a GPU's answers


class Option(msgspec.Struct, frozen=True):
    """One way out, or one that was tried and is none."""

    kind: Kind
    text: str  # such as "__launch_bounds__(1024, 1)" or "a block of at most 768 threads"
    figures: tuple[Figures, ...] = ()  # one for each device; none if it does not build
    cost: str = ""  # such as "112 bytes of spills, at 50% occupancy"
    fault: str | None = None  # a sentence on why it is no way out


class Advice(msgspec.Struct, frozen=True, kw_only=True):
    """A kernel's findings share their options and their patch, since one edit must serve all devices."""

    rule: str
    severity: Severity
    kernel: str
    key: str | None  # as in the finding: None where the build failed, and so gave no keys
    build: str
    device: str | None
    message: str  # the finding's
    source: str | None = None
    line: int | None = None
    current: tuple[Figures, ...] = ()  # the kernel as it is; none if the build fails
    options: tuple[Option, ...]
    recommended: int | None  # an index into `options`
    summary: str  # one sentence: the recommended option with its cost, or that there is none
    explanation: str  # one sentence on what the arguments mean
    patch: str | None = None  # for `git apply`
    why_no_patch: str | None = None

    @property
    def best(self) -> Option | None:
        return None if self.recommended is None else self.options[self.recommended]
