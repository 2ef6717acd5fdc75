"""The result of tuning one kernel. All of it round-trips through JSON."""

import msgspec

from collectors.advice.model import Figures
from collectors.report import Gpu


class Candidate(msgspec.Struct, frozen=True, kw_only=True):
    text: str  # such as "__launch_bounds__(256, 2)"
    is_current: bool = False  # the source as it is
    figures: tuple[Figures, ...] = ()  # one for each device; none if it does not build
    nanoseconds: tuple[int, ...] = ()  # the kernel's time in each run; one far slower than the best runs once
    median_nanoseconds: int | None = None
    spread: float | None = None  # the slowest run less the fastest, over the median; None after one run
    gain: float | None = None  # the share of the current time that it saves; negative if it is slower
    dropped: str | None = None  # a sentence on why it has no times


class Tuning(msgspec.Struct, frozen=True, kw_only=True):
    kernel: str
    key: str
    build: str
    gpu: Gpu
    device: str  # whose figures are those of the code that was timed
    candidates: tuple[Candidate, ...]  # the fastest first, and the dropped ones last
    winner: int | None  # an index into `candidates`; None if nothing beats the noise
    summary: str  # one sentence
    notes: tuple[str, ...] = ()  # such as that its bound is wider than any launch, and causes spills
    patch: str | None = None  # the winner, as it was timed
    why_no_patch: str | None = None

    @property
    def best(self) -> Candidate | None:
        return None if self.winner is None else self.candidates[self.winner]
