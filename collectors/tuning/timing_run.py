"""Build each candidate in a copy of its own, and time them in turn."""

import shutil
from dataclasses import dataclass, field

from collectors.advice.model import Figures
from collectors.advice.options import figures_of, why_failing, why_unbuilt
from collectors.advice.rebuilder import Change, Copy, Rebuilder
from collectors.advice.state import State, added, is_failure, state_of
from collectors.advice.subjects import Target
from collectors.config.model import Build
from collectors.facts.observed import Observed
from collectors.report import Report
from collectors.tuning.model import Candidate
from collectors.tuning.ranking import kernel_time
from collectors.tuning.timer import Timer

_HOPELESS = 1.5  # times the fastest


@dataclass
class Entrant:
    text: str
    change: Change
    copy: Copy
    report: Report
    key: str  # the kernel's, in this report
    figures: tuple[Figures, ...] = ()
    times: list[int] = field(default_factory=list)
    dropped: str | None = None

    def as_candidate(self) -> Candidate:
        times = () if self.dropped else tuple(self.times)
        return Candidate(
            text=self.text,
            is_current=self.change == Change(),
            figures=self.figures,
            nanoseconds=times,
            dropped=self.dropped,
        )


def launches_of(key: str, traced: Report) -> list[Observed]:
    launches = traced.trace.launches if traced.trace else []
    return [it for it in launches if it.kernels and traced.kernels[it.kernels[0]].key == key]


def why_untimed(key: str, traced: Report, run: str | None) -> str | None:
    launches, trace = launches_of(key, traced), traced.trace
    if error := next(
        (it.error for it in launches if it.error and not any(it.nanoseconds for it in launches)), None
    ):
        return f"Its launch was refused: {error}."
    if trace and trace.failure:
        return f"`{run}` {trace.failure}."
    if not any(it.nanoseconds for it in launches):
        return " ".join(["The run gave no time for it.", *(trace.faults if trace else ())])
    return None


class TimingRun:
    def __init__(
        self, workshop: Rebuilder, timer: Timer, build: Build, target: Target, reference: State
    ) -> None:
        self._workshop, self._timer, self._build = workshop, timer, build
        self._target, self._reference = target, reference
        self._by_code: dict[object, Entrant] = {}
        self._first = launches_of(target.kernel.key, reference.assessments[build.name].report)
        self.entrants: list[Entrant] = []

    def enter_current(self, text: str, copy: Copy, report: Report, dropped: str | None) -> None:
        entrant = Entrant(text, Change(), copy, report, self._target.kernel.key, dropped=dropped)
        entrant.figures = figures_of(self._target, self._reference)
        self.entrants.append(entrant)
        if not dropped:
            self._by_code[self._code(self._reference)] = entrant

    def enter(self, spellings: list[tuple[str, Change]]) -> None:
        """The first of these that the compiler takes, each with its text."""
        for spelling in spellings:
            text, change = spelling
            copy = self._workshop.copy(change, f"candidate-{len(self.entrants)}")
            report = self._workshop.build(copy, self._build, change, use_gpu=False)
            state = self._judged(report)
            if not state.errors or state.blockers:
                break
        places = state.standings_of(self._target.ids)
        entrant = Entrant(text, change, copy, report, places[0][1].kernel.key if places else "")
        self.entrants.append(entrant)
        entrant.figures, entrant.dropped = figures_of(self._target, state), self._fault(state)
        if (
            not entrant.dropped
            and (twin := self._by_code.setdefault(self._code(state), entrant)) is not entrant
        ):
            entrant.dropped = f"It gives the same machine code as {twin.text}."
        if entrant.dropped:
            shutil.rmtree(copy.top, ignore_errors=True)

    def time(self, repeats: int) -> None:
        """In turn, each round from another start, so that a GPU that warms or slows favours none."""
        counts = {it.launch: it.count for it in self._first if not it.error}
        for number in range(repeats):
            running = self._running()
            start = number * len(running) // repeats
            for entrant in running[start:] + running[:start]:
                self._workshop.progress(f"Round {number + 1} of {repeats}: timing {entrant.text}")
                traced = self._timer.run(entrant.copy, entrant.report)
                entrant.dropped = why_untimed(entrant.key, traced, self._build.run)
                if not entrant.dropped and not entrant.times:
                    state = self._judged(traced)
                    entrant.figures, entrant.dropped = figures_of(self._target, state), self._fault(state)
                entrant.times.append(kernel_time(launches_of(entrant.key, traced), counts))

    def _running(self) -> list[Entrant]:
        """One that spills can take many times as long, and more runs of it would tell nothing."""
        alive = [it for it in self.entrants if not it.dropped]
        most = _HOPELESS * min((max(it.times) for it in alive if it.times), default=0)
        return [it for it in alive if it.change == Change() or min(it.times, default=0) <= most]

    def _judged(self, report: Report) -> State:
        return state_of([report], self._workshop.config, self._reference)

    def _fault(self, state: State) -> str | None:
        failures = filter(is_failure, added(state.findings, self._reference.findings))
        return why_unbuilt(state) or next(map(why_failing, failures), None)

    def _code(self, state: State) -> object:
        """The same code under another bound takes the same time, unless the GPU refuses one of them."""
        places = [
            it for _, it in state.standings_of(self._target.ids) if it.device.arch == self._timer.gpu.arch
        ]
        return tuple((it.kernel.fingerprint, it.kernel.registers, it.is_refused) for it in places)
