"""Rebuild a kernel with each candidate bound, time the project's own program, and rank them."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from collectors.advice.plans import Plan
from collectors.advice.rebuilder import Change, Echo, Progress, Rebuilder, as_text, open_workshop
from collectors.advice.rewriting import obstacle
from collectors.advice.state import State, state_of
from collectors.advice.subjects import Subject, Target, subjects_of
from collectors.builds.environment import prepared
from collectors.builds.log import BuildLog
from collectors.config.model import Build, Config
from collectors.errors import ConfigError, ToolError
from collectors.project import build_environment, chosen_builds
from collectors.report import Report
from collectors.rules.standing import Standing
from collectors.source.edits import NoEdit
from collectors.tuning.model import Candidate, Tuning
from collectors.tuning.ranking import ranked, summary, winner_of
from collectors.tuning.selection import attributes_to_time, matching_keys, sole_key
from collectors.tuning.timer import Timer, open_timer
from collectors.tuning.timing_run import TimingRun, launches_of, why_untimed

DEFAULT_REPEATS = 5
LEAST_REPEATS = 3


def tune(
    folder: Path,
    config: Config,
    build: str,
    kernel: str,
    gpu: int = 0,
    *,
    repeats: int = DEFAULT_REPEATS,
    progress: Progress = lambda line: None,
    echo: Echo | None = None,
) -> Tuning:
    """`kernel` is a key or a glob, and `gpu` counts from 0 among the visible ones. `folder` is only read.

    `progress` gets a line before each build and run, and `echo` their output. What cannot be tuned at all
    raises a BoundwatchError.
    """
    config = config.simulated(False)  # only a real GPU's times count
    (chosen,) = chosen_builds(config, [build])
    if not chosen.run:
        raise ConfigError(f'Build "{build}" has no "run" command, so there is no program to time.')
    if repeats < LEAST_REPEATS:
        raise ConfigError(f"It takes at least {LEAST_REPEATS} repeats to tell a gain from the noise.")
    if chosen.devices and all(it.is_amd for it in chosen.devices):
        raise ToolError(
            f'Build "{build}" is for AMD, whose kernels are not timed. `boundwatch advise` needs no GPU.'
        )
    with (
        prepared(chosen, folder.resolve(), build_environment(), BuildLog(echo)) as env,
        open_timer(chosen, gpu, env, echo) as timer,
        open_workshop(folder, config, progress, echo) as workshop,
    ):
        return tune_with(workshop, timer, chosen, kernel, repeats)


def tune_with(workshop: Rebuilder, timer: Timer, build: Build, kernel: str, repeats: int) -> Tuning:
    workshop.progress("Building")
    copy = workshop.copy(Change(), "current")
    report = workshop.build(copy, build, Change(), use_gpu=False)
    if report.error:
        hint = (
            " `boundwatch advise` gives the ways out."
            if any(it.register_cap for it in report.diagnostics)
            else ""
        )
        raise ToolError(report.error + hint)
    keys = matching_keys(kernel, report.kernels)
    # This run also warms the GPU and the file cache, so its times do not count.
    workshop.progress(f"Running `{build.run}` to see its launches")
    traced = timer.run(copy, report)
    key = _launched_key(kernel, keys, traced, build)
    reference = state_of([traced], workshop.config)
    subject, target, standing = _subject(key, reference, workshop, timer, build)
    dropped = why_untimed(key, traced, build.run)
    if dropped and not standing.is_refused:
        raise ToolError(f"The source as it is cannot be timed. {dropped}")

    contest = TimingRun(workshop, timer, build, target, reference)
    contest.enter_current(f"{_written(subject)} (as it is)", copy, report, dropped)
    others = _spellings(subject, target, standing, workshop)
    for number, spellings in enumerate(others, 1):
        workshop.progress(f"Building {number} of {len(others)}: {spellings[0][0]}")
        contest.enter(spellings)
    contest.time(repeats)

    candidates = ranked([it.as_candidate() for it in contest.entrants])
    winner = winner_of(candidates)
    tuning = Tuning(
        kernel=target.name,
        key=key,
        build=build.name,
        gpu=timer.gpu,
        device=standing.device.name,
        candidates=candidates,
        winner=winner,
        summary=summary(candidates, winner),
        notes=tuple(_notes(target, candidates)),
    )
    if not tuning.best:
        return replace(tuning, why_no_patch="No candidate won.")
    if why := obstacle(subject, workshop.sources):
        return replace(tuning, why_no_patch=why)
    change = next(it.change for it in contest.entrants if it.text == tuning.best.text)
    patch, why = as_text(workshop.diff(change))
    return replace(tuning, patch=patch, why_no_patch=why)


def _launched_key(kernel: str, keys: list[str], traced: Report, build: Build) -> str:
    launched = [it for it in keys if launches_of(it, traced)]
    if not launched and traced.trace and (traced.trace.failure or traced.trace.faults):
        raise ToolError(f"The source as it is cannot be timed. {why_untimed(keys[0], traced, build.run)}")
    return sole_key(kernel, keys, launched, build.run or "")


def _subject(
    key: str, reference: State, workshop: Rebuilder, timer: Timer, build: Build
) -> tuple[Subject, Target, Standing]:
    standings = reference.standings.get((build.name, key), [])
    if not (standing := next((it for it in standings if it.device.arch == timer.gpu.arch), None)):
        raise ConfigError(
            f'{timer.gpu.name} ({timer.gpu.arch}) is not among the devices of build "{build.name}". '
            'Add it to "devices" to tune on it.'
        )
    (subject,) = subjects_of([(build.name, key)], reference, [], workshop.sources)
    if not subject.declaration:
        raise ConfigError(f"{key} has no declaration in the checkout that a bound could be written on.")
    return subject, next(it for it in subject.members if (build.name, key) in it.ids), standing


def _written(subject: Subject) -> str:
    if not (written := subject.written):
        return "no bound"
    return f"{written.name}({', '.join(written.arguments)})" if written.arguments else written.spelling


def _spellings(
    subject: Subject, target: Target, standing: Standing, workshop: Rebuilder
) -> list[list[tuple[str, Change]]]:
    """For each candidate: for this instantiation alone, then for all, in case its arguments cannot be named."""
    found = []
    for attribute in attributes_to_time(subject, target, standing, target.block or standing.max_block):
        everyone = dict.fromkeys((it.name for it in subject.members), attribute)
        texts: dict[Change, str] = {}
        for plan in (Plan(subject, {target.name: attribute}), Plan(subject, everyone, is_for_all=True)):
            with contextlib.suppress(NoEdit):
                texts.setdefault(plan.change(workshop.sources), plan.text(target))
        if texts and Change() not in texts:
            found.append([(text, change) for change, text in texts.items()])
    return found


def _notes(target: Target, candidates: tuple[Candidate, ...]) -> Iterator[str]:
    def spills(candidate: Candidate) -> int:
        return max((it.spill_bytes or 0 for it in candidate.figures), default=0)

    now = spills(next(it for it in candidates if it.is_current))
    if target.wide_bound and any(it.nanoseconds and spills(it) < now for it in candidates):
        yield (
            f"Its bound of {target.wide_bound} is wider than its largest known block, {target.block}, "
            f"and it spills {now:,} bytes for nothing."
        )
    if target.has_unknown_block:
        yield f"Its block is chosen at run time. The candidates allow {target.block} threads, the most that was seen."
