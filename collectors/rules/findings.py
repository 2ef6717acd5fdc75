"""What rules say, and what a user is shown."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from collectors.config.model import Severity
from collectors.facts.launch_site import Place
from collectors.kernels import Kernel

Status = Literal["pass", "warn", "fail", "error"]
Evidence = Literal["observed", "probed", "simulated", "predicted", "compiler"]

_WORST_FIRST: tuple[Status, ...] = ("fail", "error", "warn", "pass")


class Violation(NamedTuple):
    """A rule's answer. Its message says what happened, and what would fit."""

    message: str
    value: int | None = None
    certain: bool = True  # if not, it only warns
    old: bool = False  # the base was no better


class NotChecked(NamedTuple):
    """A rule's answer when it lacks a figure."""

    reason: str


class Finding(msgspec.Struct, omit_defaults=True):
    rule: str
    severity: Severity
    kernel: str | None
    device: str | None
    evidence: Evidence
    message: str
    build: str | None = None
    key: str | None = None
    artifact: str | None = None
    source: str | None = None
    line: int | None = None
    value: int | None = None
    estimate: bool = False  # the figures are from PTX that we put through ptxas
    driver_error: str | None = None
    launch_source: str | None = None  # how the launch is known; see launches/known.py
    launch_sites: tuple[Place, ...] = ()  # the launch, then its callers
    is_doubtful: bool = False  # it would fail, but the device may never get that launch
    is_confirmed: bool = False  # it was observed, and the host code or the config gives the same failure
    inherited: bool = False  # the base has it too
    waived: str | None = None  # the waiver's reason
    input: str | None = None  # the one that a size grows with
    largest: int | None = None  # the greatest value of it that launches
    instantiations: int = 1  # how many of its template it stands for

    @classmethod
    def about(
        cls, kernel: Kernel, rule: str, severity: Severity, device: str | None, message: str
    ) -> "Finding":
        return cls(
            rule,
            severity,
            kernel.name,
            device,
            "predicted",
            message,
            key=kernel.key,
            artifact=kernel.artifact,
            source=kernel.source,
            line=kernel.line,
            estimate=kernel.from_ptx is not None,
        )

    def doubted(self, doubt: str | None) -> "Finding":
        """A failure that no GPU has shown only warns where there is a doubt, which is a sentence."""
        if doubt and self.severity == "fail" and self.evidence in ("predicted", "simulated"):
            self.severity, self.is_doubtful = "warn", True
            self.message += f" {doubt}"
        return self

    @property
    def subject(self) -> str:
        """What it is about, by which it is matched between commits."""
        return self.key or self.kernel or self.artifact or ""

    @property
    def title(self) -> str:
        """Such as "advance_chain<double> on h100"; empty if it is about the config or the whole build."""
        name = self.subject if self.kernel else self.artifact
        return " on ".join(filter(None, (name, self.device)))

    @property
    def basis(self) -> str:
        """The evidence, with the driver's error or a word that the figures are estimates."""
        details = (self.evidence, self.driver_error, "estimated from PTX" if self.estimate else None)
        return ", ".join(filter(None, details))

    @property
    def place(self) -> str:
        return f"{self.source}:{self.line}" if self.source and self.line else self.source or ""

    @property
    def full_text(self) -> str:
        parts = (self.message, self.launched_at, self.waived and f"Waived: {self.waived}")
        return " ".join(filter(None, parts))

    @property
    def launched_at(self) -> str:
        """Such as "Launched at wrap.cuh:9, called from main.cu:40 (known from the host code)."."""
        if not self.launch_source:
            return ""
        where = ", called from ".join(map(str, self.launch_sites))
        how = f"known from the {self.launch_source}"
        lead = "The launch is at" if "simulation" in self.launch_source else "Launched at"
        return f"{lead} {where} ({how})." if where else f"The launch is {how}."


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=_WORST_FIRST.index, default="pass")
