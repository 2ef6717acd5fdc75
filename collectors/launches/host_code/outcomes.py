"""What the run from one function shows for one device, as plain values that can leave the process."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cache
from itertools import chain, zip_longest
from typing import NamedTuple

import msgspec

from collectors.facts.launch import Launch
from collectors.facts.launch_site import InputLimit, Place
from collectors.grouping import group_by
from collectors.identity.names import kernel_name
from collectors.launches.host_code.errors import TooLarge
from collectors.launches.host_code.events import AttributeSet, Launched, Shape, merged_launches, sizes_of
from collectors.launches.host_code.holders import Holder, Stores
from collectors.launches.host_code.input_limits import limits_of
from collectors.launches.host_code.interpreter import MAX_DEPTH, MAX_STEPS, Interpreter
from collectors.launches.host_code.paths import Path, common_start
from collectors.launches.host_code.program import WHOLE_KERNELS, Program
from collectors.launches.host_code.runtime import MAX_DYNAMIC_SHARED
from collectors.launches.host_code.shapes import (
    Case,
    Measure,
    cases_of,
    is_capped,
    measures_of,
    refused_case,
    rough_case,
    with_real_sizes,
)
from collectors.launches.host_code.solver import Model, Values, related, solve
from collectors.launches.host_code.terms import Number, Symbol, negation, symbols_of
from collectors.launches.host_code.values import Name, Value, scalar
from collectors.launches.host_code.view import PART_KERNELS, ProgramView, Task
from collectors.launches.host_code.witnesses import UNSOLVED, doubt_about
from collectors.rules.launch import judge_launch, refusals

UNKNOWN_LAUNCH = Launch(dynamic_shared=None)
OUT_OF_MEMORY = "memory ran out"
_MAX_WAYS = 6  # to one launch, that are tried for one without doubt
_MAX_SOLVED = 8  # launches of one kernel from one place whose sizes are not constant
_MAX_ROUGH = 2  # further ones, of which only the constants are taken
_MAX_FRUITLESS = 6  # searches for a limit on one size of one launch that find none
_TRIED = "whether an earlier launch is refused, since the program tries one and then another"
_DECLINED = "an opt-in that this device refuses, after which the function declines"


class Found(NamedTuple):
    kernel: Name
    case: Case
    places: tuple[Place, ...] = ()
    limits: tuple[InputLimit, ...] = ()
    inputs: tuple[str, ...] = ()


class Outcome(msgspec.Struct):
    found: list[Found] = []
    attributes: set[AttributeSet] = set()
    stores: Stores = {}
    asked: set[Holder] = set()
    unfollowed: set[Name] = set()
    # The holders that a block or its shared memory came from, and their structs.
    wanted: dict[Holder, str | None] = {}
    entered: set[Name] = set()
    given_answers: set[Name] = set()
    deferred: set[Name] = set()
    exposed: dict[Name, str | None] = {}  # each with the doubt about the way to it
    constructed: dict[str, str | None] = {}
    chosen_calls: set[int] = set()
    stopped: str | None = None  # why it was not followed to its end
    # The holders on which its limits on inputs depend, each with a struct through which it was read.
    behind_limits: set[tuple[Holder, str | None]] = set()
    behind_sizes: set[Holder] = set()
    called_freely: set[Name] = set()


def likely_parts(program: Program) -> list[Name]:
    """The functions that a large dispatcher names, and would not follow."""
    sizes = {name: bits.bit_count() for name, bits in program.reach.items()}
    return sorted(
        name
        for name, size in sizes.items()
        if size > PART_KERNELS and any(sizes[user] > WHOLE_KERNELS for user in program.users.get(name, ()))
    )


def run_task(task: Task, interpreter: Interpreter) -> Outcome:
    program, stopped, result = interpreter.program, None, None
    interpreter.is_confirming = task.targets is not None
    try:
        result = interpreter.start(task.start)
    except TooLarge:
        limit = "its share of memory" if interpreter.is_out_of_room else f"{MAX_STEPS:,} steps"
        stopped = f"it takes more than {limit}"
    except (RecursionError, MemoryError) as error:
        stopped = "it is nested too deeply" if isinstance(error, RecursionError) else OUT_OF_MEMORY
    except (LookupError, ValueError) as error:
        stopped = f"its compiler's output is of a form that we do not know ({error!r})"
    events, storage = interpreter.events, interpreter.storage
    launches = [it for it in events.launches if not task.is_for_stores and program.is_target(it.kernel)]
    found = list(dict.fromkeys(_Finder(interpreter, result).found(launches)))
    found += [Found(kernel, Case(UNKNOWN_LAUNCH, None)) for kernel in sorted(events.escaped, key=str)]
    sizes = symbols_of(*(size for it in launches for size in (*it.shape.block, it.shape.shared)))
    conditions = {condition for path in {it.path for it in launches} for condition in path.conditions()}
    storage.note_use(*conditions, *sizes, *(axis for it in launches for axis in it.shape.grid))
    if task.is_for_stores:  # its arguments are not the real ones
        events.attributes = {it for it in events.attributes if it.kernel and it.value is not None}
    limited = {it.kernel for it in found if it.limits}
    behind_limits = _holders_behind([it for it in launches if it.kernel in limited])
    rest = stopped_outcome(task, program, stopped) if stopped else Outcome()
    if interpreter.is_too_deep and not stopped:  # that call has been deferred, and all else was followed
        rest.stopped = stopped_outcome(
            task, program, f"it is nested more than {MAX_DEPTH} calls deep"
        ).stopped
    return Outcome(
        found + rest.found,
        events.attributes | rest.attributes,
        storage.stores,
        storage.asked,
        storage.unfollowed,
        {it.holder: storage.owners.get(it.holder) for it in sizes if isinstance(it.holder, Holder)},
        events.entered,
        events.given_answers,
        events.deferred | rest.deferred,
        {name: doubt_about(path, solve(path)) for name, path in events.exposed.items()},
        {
            name: doubt_about(path, solve(path))
            for name, path in events.constructed.items()
            if name in program.launching_classes
        },
        events.chosen_calls,
        rest.stopped,
        {(holder, owner) for holder, owner in storage.every_owner if holder in behind_limits},
        _holders_of(symbols_of(*(size for it in launches for size in it.shape.sizes))),
        events.called_freely,
    )


def _holders_behind(launches: list[Launched]) -> set[Holder]:
    conditions = {condition for path in {it.path for it in launches} for condition in path.conditions()}
    return _holders_of(symbols_of(*conditions, *(size for it in launches for size in it.shape.sizes)))


def _holders_of(symbols: frozenset[Symbol]) -> set[Holder]:
    return {
        source.holder
        for symbol in symbols
        for source in (symbol, *symbol.sources)
        if isinstance(source, Symbol) and isinstance(source.holder, Holder)
    }


def stopped_outcome(task: Task, program: ProgramView, reason: str = OUT_OF_MEMORY) -> Outcome:
    """Only the launches in the function's own body are lost: what it calls is then run on its own."""
    named = program.named_by(task.start)
    return Outcome(
        found=[Found(it, Case(UNKNOWN_LAUNCH, None)) for it in named if program.kernel(it)],
        attributes={AttributeSet(None, None, None) for it in named if program.role(it.symbol) == "attribute"},
        deferred={it for it in named if it in program.launchers or it in program.setters},
        stopped=f"{kernel_name(task.start.symbol)[:100]} was not followed to its end: {reason}",
    )


class _Finder:
    def __init__(self, interpreter: Interpreter, result: Value | None) -> None:
        self._events, self._queries = interpreter.events, interpreter.queries
        self._result = 0 if result is None else scalar(result)
        self._solved: Counter[Hashable] = Counter()
        self._statuses = cache(_statuses)
        self._fruitless: Counter[Hashable] = Counter()
        self._cases: dict[Hashable, list[Case]] = {}
        self._limits: dict[Hashable, tuple[InputLimit, ...]] = {}
        self._opt_ins = group_by(
            (it for it in self._events.attributes if it.attribute == MAX_DYNAMIC_SHARED), lambda it: it.kernel
        )
        # A program that goes on to launch something when an opt-in is refused is judged on that way alone.
        self._handled = {
            status
            for status, path in self._events.opt_ins.items()
            if any(isinstance(it, dict) for it in self._fallbacks(status, path))
        }

    def found(self, launches: list[Launched]) -> Iterator[Found]:
        groups = group_by(launches, lambda it: (it.kernel, it.shape, it.places[:2])).values()
        # Each kernel's first launch comes before any kernel's second, in case the effort is used up.
        by_kernel = group_by(groups, lambda ways: ways[0].kernel).values()
        settled: set[Hashable] = set()
        for ways in filter(None, chain.from_iterable(zip_longest(*by_kernel))):
            certain: list[Found] = []
            doubtful: list[Found] = []
            for launched in (
                ways[:_MAX_WAYS] if len(ways) <= _MAX_WAYS else [*ways[: _MAX_WAYS - 1], ways[-1]]
            ):
                for found in self._found(launched):
                    (doubtful if found.case.doubt else certain).append(found)
                if certain and not symbols_of(*launched.shape.sizes):
                    break
            if not doubtful:
                settled.add(sizes_of(ways[0]))
            yield from certain
            yield from doubtful
        # The same launch on each side of a branch, as in a wrapper, does not depend on that branch.
        for key, ways in group_by(launches, sizes_of).items():
            if 1 < len(ways) <= _MAX_WAYS and key not in settled and all(it.path.unsettled for it in ways):
                yield from (found for found in self._found(merged_launches(ways)) if not found.case.doubt)

    def _found(self, launched: Launched) -> Iterator[Found]:
        shape, path = launched.shape, self._with_refused_opt_ins(launched)
        for symbol, name in launched.names:
            symbol.name = name
        place = (launched.kernel, launched.places[:2])
        self._solved[place] += bool(symbols_of(*shape.sizes))
        if path and (self._solved[place] > _MAX_SOLVED or path.effort.is_used_up):
            constants = (it if isinstance(it, int) else None for it in (*shape.block, shape.shared))
            self._solved[rough := (*place, *constants)] += 1
            if self._solved[rough] <= _MAX_ROUGH and solve(path) is not False:
                case = rough_case(shape, path)
                yield Found(
                    launched.kernel, case._replace(doubt=case.doubt or launched.doubt), launched.places
                )
            elif self._solved[rough] == _MAX_ROUGH + 1:
                case = rough_case(shape, Path())
                yield Found(launched.kernel, case._replace(doubt=UNSOLVED), launched.places)
            return
        if not path or solve(path) is False:
            return
        real = _real(shape, path) if symbols_of(*shape.block, shape.shared) else path
        if (cases := self._cases.get(key := (shape, real))) is None:
            cases = self._cases[key] = list(cases_of(shape, real))
        kernel, device = self._queries.figures(launched.kernel), self._queries.device
        limits: list[InputLimit] = []
        if kernel and device and not kernel.is_stub:
            opt_ins = {it.value for it in self._opt_ins.get(launched.kernel, []) if it.value}
            for measure in measures_of(shape, real, kernel, device, opt_ins):
                # The copies of a template that share a launch mostly share its fate too.
                if (
                    self._fruitless[size := (launched.places[:2], measure.name, measure.most)]
                    >= _MAX_FRUITLESS
                ):
                    continue
                real = _real(shape, real)
                if (refused := refused_case(shape, real, measure)) and refused not in cases:
                    cases = [*cases, refused]
                if not launched.doubt and not is_capped(real, measure):
                    limits += (own := self._limits_of(shape, real, measure))
                    self._fruitless[size] += not own and not refused
        symbols = symbols_of(*shape.sizes)
        inputs = tuple(sorted({it.name for it in symbols if it.origin == "input" and it.name}))
        for position, case in enumerate(cases):
            doubt = case.doubt or launched.doubt or self._declined(real)
            is_refused = kernel and device and refusals(judge_launch(kernel, case.launch, device))
            if is_refused and not doubt and self._is_a_trial(launched):
                doubt = _TRIED
            yield Found(
                launched.kernel,
                case._replace(doubt=doubt),
                launched.places,
                () if position else tuple(limits),
                inputs,
            )

    def _limits_of(self, shape: Shape, path: Path, measure: Measure) -> tuple[InputLimit, ...]:
        assert self._queries.device
        symbols = symbols_of(measure.term)
        names = frozenset((symbol, symbol.name) for symbol in symbols)
        key = (measure._replace(axes=None), names, *related(path, symbols))
        if key not in self._limits:
            self._limits[key] = tuple(limits_of(shape, path, measure, self._queries.device, self._events))
        return self._limits[key]

    def _with_refused_opt_ins(self, launched: Launched) -> Path | None:
        path: Path | None = launched.path
        for status in (
            self._events.opt_ins.keys() & self._statuses(launched.path, launched.shape)
            if self._events.opt_ins
            else ()
        ):
            path = path and path.where(status if status in self._handled else negation(status))
        return path

    def _fallbacks(self, status: Symbol, origin: Path) -> Iterator[Model | bool]:
        """For each launch that depends on the status, the solver's answer to its being made after an error."""
        for launched in self._events.launches:
            if status in self._statuses(launched.path, launched.shape) and (
                path := launched.path.where(status)
            ):
                yield solve(path.where(origin.since(common_start(origin, path))))

    def _is_a_trial(self, launched: Launched) -> bool:
        model = solve(launched.path)
        needs_an_error = isinstance(model, dict) and any(
            value and it.origin == "status" and it not in self._handled for it, value in model.items()
        )
        return needs_an_error or any(
            it is not False for it in self._fallbacks(launched.status, launched.path)
        )

    def _declined(self, path: Path) -> str | None:
        """Quietly returning false asks a caller, which we do not see, to try something else."""
        result: Number = self._result
        statuses = (self._events.opt_ins.keys() - self._handled) & symbols_of(result)
        if not statuses or isinstance(model := solve(path), bool):
            return None
        refused = (
            Values(model | {it: 1}).of(result)
            for it in statuses
            if any(it in c.symbols for c in path.conditions())
        )
        return _DECLINED if Values(model).of(result) and not all(refused) else None


def _real(shape: Shape, path: Path) -> Path:
    narrower = with_real_sizes(shape, path)
    return narrower if narrower and not isinstance(solve(narrower), bool) else path


def _statuses(path: Path, shape: Shape) -> frozenset[Symbol]:
    symbols = symbols_of(*path.conditions(), *shape.sizes)
    return frozenset(it for it in symbols if it.origin == "status")
