"""Run a program from each of its entry points, as each device, and gather its launches."""

import gc
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from collectors.builds.cache import Cache
from collectors.facts.launch_site import InputLimit
from collectors.grouping import group_by
from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.launches.host_code.attributes import Attributes
from collectors.launches.host_code.forking import in_parallel
from collectors.launches.host_code.holders import ANY_FIELD, Held, Holder, Holders, Stores, applies, held
from collectors.launches.host_code.interpreter import MAX_DEPTH, Interpreter
from collectors.launches.host_code.kept_runs import kept_outcome
from collectors.launches.host_code.outcomes import (
    Found,
    Outcome,
    likely_parts,
    run_task,
    stopped_outcome,
)
from collectors.launches.host_code.program import Program
from collectors.launches.host_code.queries import Queries
from collectors.launches.host_code.starts import UNCONFIRMED, Starts
from collectors.launches.host_code.values import Name
from collectors.launches.host_code.view import Figures, ProgramView, Task
from collectors.rules.launch import judge_launch, refusals

_COLLECT_SELDOM = (200_000, 20, 20)  # a run makes millions of objects, and keeps most of them to its end
_MAX_ROUNDS = 3
_MAX_WRITERS = 12
_SHARE_OF_A_HUB = 0.9
_FRAMES_PER_CALL = 16
_LINES_PER_PROCESS = 20_000  # less is done sooner than another process would help

DefaultOf = Callable[[str, str], int | None]  # for a class and its member


class Target(NamedTuple):
    """A device, or None for one of which nothing is known; and the copy of each kernel that it would run."""

    device: Device | None
    figures: Figures


class Launches(NamedTuple):
    by_target: list[list[Found]]
    stopped: list[str]  # a sentence for each function that was not followed to its end


def find_launches(
    program: Program, targets: Sequence[Target], default_of: DefaultOf, cache: Cache | None
) -> Launches:
    if not program.launchers:
        return Launches([[] for _ in targets], [])
    limit, thresholds = sys.getrecursionlimit(), gc.get_threshold()
    gc.set_threshold(*_COLLECT_SELDOM)
    gc.freeze()
    sys.setrecursionlimit(limit + MAX_DEPTH * _FRAMES_PER_CALL)
    try:
        return _Search(program, targets, default_of, cache).run()
    finally:
        sys.setrecursionlimit(limit)
        gc.set_threshold(*thresholds)
        gc.unfreeze()


class _Search:
    def __init__(
        self, program: Program, targets: Sequence[Target], default_of: DefaultOf, cache: Cache | None
    ) -> None:
        self._program, self._targets, self._default_of, self._cache = program, targets, default_of, cache
        entries = program.entry_points()
        self._starts = [Starts(program, entries) for _ in targets]
        self._holders: list[Holders] = [{} for _ in targets]
        self._wanted: dict[Holder, str | None] = {}
        self._attributes: dict[int, Attributes] = {}
        self._outcomes: dict[Task, Outcome] = {}
        self._ahead: dict[Task, Outcome] = {}
        self._superseded: dict[Task, Outcome] = {}
        self._collections = gc.get_count()[1:]  # as the last run began
        self._is_large = sum(map(program.lines, program.relevant)) * len(targets) > _LINES_PER_PROCESS

    def run(self) -> Launches:
        program, devices = self._program, range(len(self._targets))
        # Most holders are filled where the device is queried. Knowing them first spares most of a second round.
        scouts = sorted(it for it in program.direct_askers - program.launchers if not program.users.get(it))
        self._run([Task(device, start) for start in scouts for device in devices])
        # Each level of dispatchers would otherwise wait for the slowest run of the level above.
        parts = [Task(device, start) for start in likely_parts(program) for device in devices]
        for turn in range(_MAX_ROUNDS + 1):
            if turn < _MAX_ROUNDS and not self._learn() and turn:
                break
            while tasks := [
                Task(n, start) for n in devices for start in self._starts[n].missing(self._whole(n))
            ]:
                self._run(tasks, parts)
                parts = []
            self._ahead.clear()
        found = [self._found(device) for device in devices]
        stopped = sorted(
            {it.stopped for task, it in self._outcomes.items() if it.stopped and task.targets is None}
        )
        return Launches(self._confirmed(found), stopped)

    def _whole(self, device: int) -> dict[Name, Outcome]:
        return {task.start: it for task, it in self._outcomes.items() if task == Task(device, task.start)}

    def _run(self, tasks: list[Task], ahead: Sequence[Task] = ()) -> None:
        """Run the tasks, and beside them others that will probably be wanted. Those count only once they are.

        The runs from one function share a process, which then parses it once.
        """
        reach = self._program.reach
        tasks = [task for task in dict.fromkeys(tasks) if task not in self._outcomes]
        unknown = [task for task in dict.fromkeys([*tasks, *ahead]) if task not in self._ahead]
        by_start = group_by(unknown, lambda task: (task.start, task.targets))
        groups = sorted(by_start.values(), key=lambda own: -reach.get(own[0].start, 0).bit_count())
        results = in_parallel(lambda own: [self._outcome(it) for it in own], groups, self._is_large)
        for own, outcomes in zip(groups, results, strict=True):
            self._ahead.update(
                zip(own, outcomes or [stopped_outcome(it, self._view(it)) for it in own], strict=True)
            )
        self._outcomes |= {task: self._ahead.pop(task) for task in tasks}

    def _view(self, task: Task) -> ProgramView:
        return ProgramView(
            self._program, task, self._targets[task.device].figures, self._holders[task.device]
        )

    def _outcome(self, task: Task) -> Outcome:
        # Terms refer to each other in rings, and those of a long run have outlived the young collections.
        if gc.get_count()[1:] != self._collections:
            gc.collect()
        self._collections = gc.get_count()[1:]
        device, view = self._targets[task.device].device, self._view(task)
        subject = (repr(device), task.start, task.targets is None, task.is_for_stores)
        try:
            return kept_outcome(
                self._cache,
                subject,
                view,
                lambda: run_task(task, Interpreter(view, Queries(device, view.figures))),
            )
        except (MemoryError, RecursionError):
            pass  # the error holds on to all that the run has made
        gc.collect()
        return stopped_outcome(task, view)

    def _learn(self) -> bool:
        """Work out what globals and fields hold, and drop the runs that read one before that was known."""
        self._wanted |= {
            it: owner for outcome in self._outcomes.values() for it, owner in outcome.wanted.items()
        }
        wanted = {(n, it) for n in range(len(self._targets)) for it in self._wanted}
        wanted |= {(n, it) for n in range(len(self._targets)) for it in self._read_answers(n)}
        self._run(
            [
                Task(n, it, is_for_stores=True)
                for n, holder in sorted(wanted, key=str)
                for it in self._writers(holder) or ()
            ]
        )
        stale = []
        for device, known in enumerate(self._holders):
            every_store = self._stores(device)
            holders: Holders = dict(self._defaults(every_store))
            for holder, stores in every_store.items():
                is_complete = (device, holder) in wanted and self._writers(holder) is not None
                if value := held(stores, is_complete and not self._is_overwritten(device, holder)):
                    holders.setdefault(holder, value)
            changed = {it for it in holders.keys() | known.keys() if holders.get(it) != known.get(it)}
            readers = self._program.users_of(it.variable for it in changed if it.variable)
            self._holders[device] = holders
            # To a part, only the values in its sizes and all that bears on its limits on inputs matter,
            # since whatever it refuses is looked for again from the entry points.
            valued = {
                it
                for it in changed
                if any(own and own.value is not None for own in (holders.get(it), known.get(it)))
            }
            for task, outcome in self._outcomes.items():
                is_part = self._starts[device].kinds.get(task.start) == "part" and not task.is_for_stores
                behind_limits = {
                    holder
                    for holder, owner in outcome.behind_limits
                    if holder in changed and any(applies(own.get(holder), owner) for own in (holders, known))
                }
                matter = (valued & outcome.behind_sizes) | behind_limits if is_part else changed
                reads_anew = not is_part and not readers.isdisjoint(outcome.unfollowed)
                if task.device == device and (reads_anew or not matter.isdisjoint(outcome.asked)):
                    stale.append(task)
        self._superseded |= {task: self._outcomes.pop(task) for task in stale}
        return bool(stale)

    def _defaults(self, stores: Stores) -> Iterator[tuple[Holder, Held]]:
        """Of members that nothing writes. Another struct may have a field of the same name."""
        for holder, owner in self._wanted.items():
            is_seen = holder.field and not holder.variable and self._writers(holder) is not None
            is_unwritten = is_seen and not any(
                it.is_from_device or not it.owner or it.owner == owner or it.owner.startswith(".")
                for it in stores.get(holder, ())
            )
            if owner and is_unwritten and (value := self._default_of(owner, holder.field or "")):
                yield holder, Held(value, False, (owner,))

    def _every(self, device: int) -> dict[Task, Outcome]:
        return {task: it for task, it in (self._superseded | self._outcomes).items() if task.device == device}

    def _stores(self, device: int) -> Stores:
        every = self._every(device)
        stores: Stores = {}
        # A writer that a run has called was given its real arguments there.
        called = {
            (holder, it.writer)
            for task, outcome in every.items()
            if not task.is_for_stores
            for holder, own in outcome.stores.items()
            for it in own
        }
        for task, outcome in every.items():
            for holder, own in outcome.stores.items():
                stores.setdefault(holder, set()).update(
                    it for it in own if not task.is_for_stores or (holder, it.writer) not in called
                )
        return stores

    def _read_answers(self, device: int) -> Iterator[Holder]:
        asked = set[Holder]().union(*(it.asked for it in self._every(device).values()))
        for holder, stores in self._stores(device).items():
            if holder in asked and any(it.is_from_device and it.value is not None for it in stores):
                yield holder

    def _writers(self, holder: Holder) -> list[Name] | None:
        """None if they cannot all be run."""
        if holder.is_behind:
            return None
        program = self._program
        writers = (
            program.writers(holder.variable) if holder.variable else program.field_writers(holder.field or "")
        )
        return sorted(writers) if len(writers) <= _MAX_WRITERS else None

    def _is_overwritten(self, device: int, holder: Holder) -> bool:
        whole = holder._replace(field=ANY_FIELD)
        return any(
            it.stopped if task.is_for_stores else whole in it.stores
            for task, it in self._every(device).items()
        )

    def _found(self, device: int) -> list[tuple[Name, Found]]:
        """Each with the function from which it was found."""
        starts, whole = self._starts[device], self._whole(device)
        seen = {
            it.kernel
            for start, kind in starts.kinds.items()
            if kind != "exported"
            for it in whole[start].found
        }
        return [
            (start, found)
            for start, kind in starts.kinds.items()
            for found in self._finished(device, start, whole[start])
            if kind != "exported" or found.kernel not in seen
        ]

    def _finished(self, device: int, start: Name, outcome: Outcome) -> Iterator[Found]:
        if device not in self._attributes:
            outcomes = [
                it
                for task, it in [*self._superseded.items(), *self._outcomes.items()]
                if task.device == device
            ]
            self._attributes[device] = Attributes(
                self._program, (call for it in outcomes for call in it.attributes)
            )
        doubt = self._starts[device].doubt(start) if outcome.found else None
        for found in outcome.found:
            launch = self._attributes[device].applied_to(found.kernel, found.case.launch)
            found = found._replace(case=found.case._replace(launch=launch, doubt=found.case.doubt or doubt))
            limits = (
                ()
                if doubt or self._starts[device].is_dead(start)
                else tuple(it for it in found.limits if self._applies(device, found, it))
            )
            yield found._replace(limits=limits)

    def _applies(self, device: int, found: Found, limit: InputLimit) -> bool:
        """Of the limits on shared memory, one is that which the kernel's opt-in gives."""
        target, launch = self._targets[device], found.case.launch
        if limit.rule != "shared-memory" or not target.device or not (kernel := target.figures(found.kernel)):
            return True
        total = target.device.limits.shared_per_block
        if launch.opt_in is False and not target.device.is_amd:
            total = DEFAULT_SHARED_BYTES
        return limit.most == min(total - kernel.shared_bytes, launch.opt_in_bytes or total)

    def _confirmed(self, found: list[list[tuple[Name, Found]]]) -> list[list[Found]]:
        """A part was run with any arguments. What it refuses is looked for again, from its callers."""
        suspects: dict[tuple[int, Name], int] = {}
        for device, own in enumerate(found):
            for start, launch in own:
                if self._is_suspect(device, start, launch):
                    bits = self._program.kernels.get(launch.kernel, 0)
                    suspects[device, start] = suspects.get((device, start), 0) | bits
        checks = self._checks(suspects)
        results: list[list[Found]] = [[] for _ in found]
        for device, own in enumerate(found):
            for start, launch in own:
                if not self._is_suspect(device, start, launch):
                    results[device].append(launch)
                elif not (tasks := checks[device, start]) or not all(map(self._is_complete, tasks)):
                    case = launch.case._replace(doubt=launch.case.doubt or UNCONFIRMED)
                    results[device].append(launch._replace(case=case))
        for task in dict.fromkeys(task for tasks in checks.values() for task in tasks):
            results[task.device] += self._finished(task.device, task.start, self._outcomes[task])
        return results

    def _is_suspect(self, device: int, start: Name, found: Found) -> bool:
        return self._starts[device].kinds[start] == "part" and self._is_refused(device, found)

    def _checks(self, suspects: dict[tuple[int, Name], int]) -> dict[tuple[int, Name], list[Task]]:
        """For each part, the runs from the entry points above it; where those are too large, from a hub."""

        def run_from_callers(hubs: dict[tuple[int, Name], set[Name]]) -> dict[tuple[int, Name], list[Task]]:
            checks = {
                (device, part): [
                    Task(device, start, suspects[device, part]) for start in self._callers(device, part, own)
                ]
                for (device, part), own in hubs.items()
            }
            self._run([task for tasks in checks.values() for task in tasks])
            return checks

        checks = run_from_callers({suspect: set() for suspect in suspects})
        stopped = [key for key, tasks in checks.items() if any(self._outcomes[it].stopped for it in tasks)]
        return checks | run_from_callers({(device, part): self._hubs(device) for device, part in stopped})

    def _hubs(self, device: int) -> set[Name]:
        """The dispatchers that lead to nearly all of the build's kernels, and are given only their callers' data.

        A device that such a function were kept from could not use the library at all, and would not be listed.
        """
        least = _SHARE_OF_A_HUB * len(self._program.kernels)
        free = {name for outcome in self._whole(device).values() for name in outcome.called_freely}
        return {name for name in free if self._program.reach.get(name, 0).bit_count() >= least}

    def _callers(self, device: int, part: Name, hubs: set[Name]) -> list[Name]:
        """The entry points whose runs left out a call that leads to it, or else the nearest hubs on the way."""
        kinds, whole, above = self._starts[device].kinds, self._whole(device), {part}
        while callers := {it for it in kinds.keys() - above if whole[it].deferred & (above - hubs)}:
            above |= callers
        return sorted(it for it in above if kinds[it] in ("entry", "pointer") or it in hubs)

    def _is_complete(self, task: Task) -> bool:
        outcome = self._outcomes[task]
        return not outcome.stopped and not self._defers(outcome, task.targets or 0)

    def _defers(self, outcome: Outcome, kernel_bits: int) -> bool:
        return any(self._program.reach.get(name, 0) & kernel_bits for name in outcome.deferred)

    def _is_refused(self, device: int, found: Found) -> bool:
        target = self._targets[device]
        kernel = target.figures(found.kernel)
        if not kernel or not target.device or kernel.is_stub:
            return False
        return bool(refusals(judge_launch(kernel, found.case.launch, target.device)))
