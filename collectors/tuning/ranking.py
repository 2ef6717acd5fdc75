"""Rank candidates by their times, and say whether the fastest beats the noise."""

import statistics
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from collectors.facts.launch import Launch
from collectors.facts.observed import Observed
from collectors.rules.slower import duration
from collectors.tuning.model import Candidate

# Runs of one program can agree more closely than two builds of the same code do.
_LEAST_GAIN = 0.02


def kernel_time(launches: Sequence[Observed], usual_counts: Mapping[Launch, int]) -> int:
    """In one run. A program that loops for a set time would hide a gain in more launches, so counts are fixed."""
    return sum(usual_counts.get(it.launch, it.count) * it.nanoseconds[0] for it in launches if it.nanoseconds)


def ranked(candidates: Sequence[Candidate]) -> tuple[Candidate, ...]:
    timed = [_with_statistics(it) for it in candidates if it.nanoseconds]
    if now := next((it.median_nanoseconds for it in timed if it.is_current), None):
        timed = [replace(it, gain=round(1 - (it.median_nanoseconds or 0) / now, 4)) for it in timed]
    timed.sort(key=lambda it: (it.median_nanoseconds, not it.is_current))
    return (*timed, *(it for it in candidates if not it.nanoseconds))


def _with_statistics(candidate: Candidate) -> Candidate:
    times = candidate.nanoseconds
    median = round(statistics.median(times))
    spread = round((max(times) - min(times)) / median, 4) if len(times) > 1 else None
    return replace(candidate, median_nanoseconds=median, spread=spread)


def winner_of(candidates: Sequence[Candidate]) -> int | None:
    """Among ranked candidates. Where the source as it is does not run, any that does is better."""
    current = next((it for it in candidates if it.is_current and it.nanoseconds), None)
    for index, it in enumerate(candidates):
        if it.nanoseconds and (not current or (it.spread is not None and _beats(it, current))):
            return index
    return None


def _beats(candidate: Candidate, current: Candidate) -> bool:
    is_always_faster = max(candidate.nanoseconds) < min(current.nanoseconds)
    return is_always_faster and (candidate.gain or 0) > _noise(candidate, current)


def _noise(*candidates: Candidate) -> float:
    return max(_LEAST_GAIN, *(it.spread or 0 for it in candidates))


def summary(candidates: Sequence[Candidate], winner: int | None) -> str:
    current = next(it for it in candidates if it.is_current)
    rival = next((it for it in candidates if it.nanoseconds and not it.is_current), None)
    rival = rival if winner is None else candidates[winner]
    if not rival:
        return "No other candidate could be timed." if current.nanoseconds else "No candidate could be timed."
    time = duration(rival.median_nanoseconds or 0)
    if not current.median_nanoseconds:
        return f"{rival.text} is the fastest that runs, at {time}; the source as it is does not."
    now, gain = duration(current.median_nanoseconds), rival.gain or 0
    if winner is None:
        return (
            f"Nothing beats the noise: the best other candidate, {rival.text}, takes {time} against {now}, "
            f"and a gain must exceed {_noise(rival, current):.1%} and hold in every run."
        )
    spread = max(rival.spread or 0, current.spread or 0)
    return f"{rival.text} takes {time}, down from {now}: {gain:.1%} less, where runs differ by {spread:.1%}."
