"""The program as one run sees it. The view notes each question, since the same answers give the same outcome."""

import hashlib
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from collectors.kernels import Kernel
from collectors.launches.host_code.flow import Flow
from collectors.launches.host_code.holders import ANY_FIELD, Held, Holder, Holders
from collectors.launches.host_code.ir import Unit
from collectors.launches.host_code.program import WHOLE_KERNELS, Program
from collectors.launches.host_code.values import Name, Record, Value

PART_KERNELS = 32  # the most that a function reaches for a large dispatcher to follow it

Figures = Callable[[Name], Kernel | None]
_T = TypeVar("_T")


class Task(NamedTuple):
    device: int
    start: Name
    targets: int | None = None  # the bits of the only kernels that are of interest
    is_for_stores: bool = False  # no launcher is followed


class Questions(msgspec.Struct):
    """What a run has asked about. Each is a dictionary for its order."""

    names: dict[Name, None] = {}  # a symbol, and the unit that uses it
    code: dict[Name, None] = {}
    contents: dict[Name, None] = {}
    writers: dict[Name, None] = {}
    initialisers: dict[Name, None] = {}
    writes: dict[tuple[Name, Name], None] = {}
    readers: dict[Name, None] = {}
    holders: dict[Holder, None] = {}
    figures: dict[Name, None] = {}
    opt_ins: dict[Name, None] = {}
    lookups: dict[str, None] = {}


class ProgramView:
    """Whatever is added here must also count in `digest`, or a later build would reuse a stale outcome."""

    def __init__(self, program: Program, task: Task, figures: Figures, holders: Holders) -> None:
        self._program, self._task, self._figures, self._holders = program, task, figures, holders
        self._is_split = program.reach.get(task.start, 0).bit_count() > WHOLE_KERNELS
        self.questions = asked = Questions()

        # A run only meets names that it has been given, and `_traits` has all of this for each of them.
        self.launchers, self.askers, self.setters = program.launchers, program.askers, program.setters
        self.relevant, self.launching_classes = program.relevant, program.launching_classes
        self.near_queries, self.kernel = program.unseen.near_queries, program.kernel
        self.has_body, self.is_code = program.has_body, program.is_code
        self.lines, self.uses_containers = program.lines, program.uses_containers
        # These follow from a symbol alone, from the code of a function that is running, or from no name at all.
        self.role, self.class_made_by = program.role, program.class_made_by
        self.launches_after_throw = program.launches_after_throw
        self.is_large, self.asking_getters = program.is_large, program.asking_getters
        self.unseen_sets_attributes = program.unseen.sets_attributes

        self.resolve = cache(self._resolve)
        self.initial = _noting(asked.contents, program.initial)
        self.constant = _noting(asked.contents, program.constant)
        self.is_read_only = _noting(asked.contents, program.is_read_only)
        self.writers = _noting(asked.writers, program.writers)
        self.initialiser = _noting(asked.initialisers, program.initialiser)
        self.figures = _noting(asked.figures, figures)
        self.may_opt_in = _noting(asked.opt_ins, program.may_opt_in)

    def flow(self, function: Name) -> Flow | None:
        self.questions.code[function] = None
        return self._program.flow(function)

    def unit(self, function: Name) -> Unit:
        self.questions.code[function] = None
        return self._program.unit(function)

    def named_by(self, function: Name) -> list[Name]:
        return [
            self.resolve(function.unit, it) for it in sorted(self.unit(function).mentions[function.symbol])
        ]

    def walks_containers(self, function: Name) -> bool:
        if self.uses_containers(function):
            self.questions.code[function] = None
        return self._program.walks_containers(function)

    def may_write(self, function: Name, variable: Name) -> bool:
        self.questions.writes[function, variable] = None
        return self._program.may_write(function, variable)

    def kernel_named(self, symbol: str) -> Name | None:
        self.questions.lookups[symbol] = None
        return self._program.kernel_named(symbol)

    def held(self, holder: Holder) -> Held | None:
        """What other runs leave in it."""
        self.questions.holders[holder] = None
        return self._held(holder)

    def reads_answers(self, function: Name) -> bool:
        """Whether it, or what it calls, names a global that holds something of the device."""
        self.questions.readers[function] = None
        return function in self._readers

    def is_wanted(self, launcher: Name, is_result_used: bool) -> bool:
        """Whether this task follows a call of it."""
        bits, task = self._program.reach.get(launcher, 0), self._task
        if task.is_for_stores:
            return False
        if task.targets is not None:
            return not bits or bool(bits & task.targets) or is_result_used
        return not self._is_split or bits.bit_count() <= PART_KERNELS

    def is_target(self, kernel: Name) -> bool:
        targets = self._task.targets
        return targets is None or bool(self._program.kernels.get(kernel, 0) & targets)

    def digest(self, asked: Questions) -> str | None:
        """Of this program's answers. None if it lacks a function or a unit that was asked about."""
        program = self._program
        try:
            answers = [
                (self.is_large, sorted(self.asking_getters), self.unseen_sets_attributes),
                self._traits(self._task.start),
                [self._traits(program.resolve(use.unit, use.symbol)) for use in asked.names],
                [program.code_digest(function) for function in asked.code],
                [self._content(variable) for variable in asked.contents],
                [sorted(program.writers(variable)) for variable in asked.writers],
                [self._traits(program.initialiser(variable)) for variable in asked.initialisers],
                [program.may_write(*pair) for pair in asked.writes],
                [function in self._readers for function in asked.readers],
                [self._held(holder) for holder in asked.holders],
                [_resources(self._figures(kernel)) for kernel in asked.figures],
                [program.may_opt_in(kernel) for kernel in asked.opt_ins],
                [self._traits(program.kernel_named(symbol)) for symbol in asked.lookups],
            ]
        except KeyError:
            return None
        return hashlib.sha256(repr(answers).encode()).hexdigest()

    def _resolve(self, unit: int | None, symbol: str) -> Name:
        self.questions.names[Name(symbol, unit)] = None
        return self._program.resolve(unit, symbol)

    def _held(self, holder: Holder) -> Held | None:
        whole = holder._replace(field=ANY_FIELD)
        return self._holders.get(holder) or (self._holders.get(whole) if holder.variable else None)

    @cached_property
    def _readers(self) -> set[Name]:
        variables = (holder.variable for holder, known in self._holders.items() if known.is_from_device)
        return self._program.readers_of(frozenset(filter(None, variables)))

    def _traits(self, name: Name | None) -> object:
        if name is None:
            return None
        groups: Iterable[set[Name]] = (self.launchers, self.askers, self.setters)
        return (
            *name,
            *(name in group for group in groups),
            name.symbol in self.near_queries,
            self.class_made_by(name) in self.launching_classes,
            self.is_code(name),
            self.has_body(name) and (self.lines(name), self.uses_containers(name)),
            (kernel := self.kernel(name)) and (kernel, self.is_target(name)),
            name in self.launchers and self.is_wanted(name, False),
        )

    def _content(self, variable: Name) -> object:
        start = self._program.initial(variable)
        is_constant = self._program.constant(variable) is not None
        return start and (_plain(start.content), start.is_read_only, is_constant)


def _noting(asked: dict[Name, None], answer: Callable[[Name], _T]) -> Callable[[Name], _T]:
    @cache
    def ask(name: Name) -> _T:
        asked[name] = None
        return answer(name)

    return ask


def _plain(value: Value) -> object:
    if isinstance(value, Record):
        return [(step, _plain(part)) for step, part in value.parts.items()], _plain(value.rest)
    return value if isinstance(value, int) else None


def _resources(kernel: Kernel | None) -> Kernel | None:
    """Without what only says which copy it is, and where."""
    return kernel and replace(
        kernel, artifact="", module=-1, source=None, line=None, fingerprint=None, key=""
    )
