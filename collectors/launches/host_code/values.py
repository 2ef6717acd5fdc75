"""What a variable can hold: a number, an address, or a struct or array of those."""

import itertools
from collections.abc import Hashable, Iterator
from typing import Literal, NamedTuple

from collectors.launches.host_code.terms import Answer, Number, Symbol, Term, choice, leaves, unknown


class Name(NamedTuple):
    """A function or a global, as the linker tells them apart."""

    symbol: str
    unit: int | None  # the one that defines it, if that is known


class Span(NamedTuple):
    """LLVM's way to a part of an object."""

    start: int
    size: int


Step = str | Span | Number  # a field, some bytes, or an index
Steps = tuple[Step, ...]

_serials = itertools.count(1)


class Object:
    """A piece of memory. A `given` one lies behind a pointer whose target we do not see."""

    __slots__ = ("_addresses", "behind", "initial", "kind", "label", "name", "serial")

    def __init__(
        self, kind: Literal["local", "heap", "global", "given"], name: Name | None = None, label: str = ""
    ) -> None:
        self.kind, self.name, self.serial = kind, name, next(_serials)
        self.label = label  # a variable's name in the source
        self.behind: Hashable = None  # the global or field that holds the pointer to it
        self.initial: Value | None = None
        self._addresses: dict[Hashable, Address] = {}

    def at(self, steps: Steps = (), field: str | None = None, owner: str | None = None) -> "Address":
        if (address := self._addresses.get(key := (steps, field, owner))) is None:
            address = self._addresses[key] = Address(self, steps, field, owner)
        return address


class Address(Term):
    """Under LLVM, `steps` is empty or one offset in bytes."""

    __slots__ = ("field", "object", "owner", "steps")

    def __init__(self, thing: Object, steps: Steps, field: str | None, owner: str | None) -> None:
        # Intervals that lie apart for each object settle comparisons of addresses.
        super().__init__("address", (), None, (thing.serial << 20, (thing.serial << 20) + 1))
        self.object, self.steps = thing, steps
        self.field, self.owner = field, owner  # the last field on the way to it, and its struct

    def __repr__(self) -> str:
        return f"&{self.object.name.symbol if self.object.name else self.object.kind}{self.steps}"


class Record:
    """A struct's or an array's value. `rest` stands for the parts that it does not list. Never changed."""

    __slots__ = ("parts", "rest")

    def __init__(self, parts: "dict[Step, Value]", rest: Number) -> None:
        self.parts, self.rest = parts, rest

    def __repr__(self) -> str:
        return f"{self.parts}|{self.rest}"


Value = Number | Record
ZEROS = Record({}, 0)


def part_of(value: Value, step: Step) -> Value:
    """The part at one field, constant index or span."""
    if isinstance(value, int) and isinstance(step, Span) and step.size <= 16:
        return type(value)(value >> 8 * max(step.start, 0) & (1 << 8 * step.size) - 1)
    if isinstance(value, Record):
        if (found := value.parts.get(step)) is not None:
            return found
        if isinstance(step, Span) and value.parts:
            return _bytes_of(value, step)
        return ZEROS if value.rest == 0 else part_of(value.rest, step)
    if isinstance(value, Symbol):
        return value.part(step)
    if isinstance(value, Term) and value.op == "?":
        if (known := value.uses.get(("part", step))) is None:
            yes, no = (scalar(part_of(arm, step)) for arm in value.operands[1:])
            known = value.uses["part", step] = choice(value.operands[0], yes, no)
        return known
    return ZEROS if value == 0 else unknown(value)


def scalar(value: Value) -> Number:
    """As a number. An array stands for its first element."""
    while isinstance(value, Record):
        if not value.parts:
            return value.rest
        if 0 not in value.parts:
            return _packed(value)
        value = value.parts[0]
    return value


def join(condition: Number, yes: Value, no: Value) -> Value:
    if yes is no:
        return yes
    if not isinstance(yes, Record) and not isinstance(no, Record):
        return choice(condition, yes, no)
    if not (steps := steps_of(yes, no)):
        return choice(condition, scalar(yes), scalar(no))
    rests = [it.rest if isinstance(it, Record) else it for it in (yes, no)]
    parts = {step: join(condition, part_of(yes, step), part_of(no, step)) for step in steps}
    return Record(parts, choice(condition, *rests))


def steps_of(one: Value, other: Value) -> list[Step]:
    """Those that either lists. Spans that overlap are cut at each other's ends."""
    steps = list(dict.fromkeys(step for it in (one, other) if isinstance(it, Record) for step in it.parts))
    spans = [step for step in steps if isinstance(step, Span)]
    if not spans or len(spans) < len(steps):
        return steps
    pieces = itertools.pairwise(sorted({end for span in spans for end in (span.start, sum(span))}))
    spans.sort()
    cut: list[Step] = []
    position = reach = 0
    for start, end in pieces:
        while position < len(spans) and spans[position].start <= start:
            reach, position = max(reach, sum(spans[position])), position + 1
        cut += [Span(start, end - start)] * (end <= reach)
    return cut


def numbers_in(value: Value) -> Iterator[Number]:
    if isinstance(value, Record):
        yield value.rest
        for part in value.parts.values():
            yield from numbers_in(part)
    else:
        yield value


def addresses_in(value: Value) -> Iterator[Address]:
    """Those that it may hold, and those from which an unknown in it was worked out."""
    for number in numbers_in(value):
        for leaf in leaves(number):
            if isinstance(leaf, Address):
                yield leaf
            elif isinstance(leaf, Symbol) and leaf.sources:
                yield from sorted(
                    (it for it in leaf.sources if isinstance(it, Address)), key=lambda it: it.serial
                )


def as_answer(value: Value) -> Value:
    """Mark a constant as one that the device's answers chose."""
    return Answer(value) if type(value) is int else value


def _bytes_of(record: Record, span: Span) -> Value:
    inside: dict[Step, Value] = {}
    for key, part in record.parts.items():
        if not isinstance(key, Span):
            return unknown(*numbers_in(record))
        if key.start <= span.start and sum(span) <= sum(key):
            return part_of(part, Span(span.start - key.start, span.size))
        if span.start <= key.start and sum(key) <= sum(span):
            inside[Span(key.start - span.start, key.size)] = part
        elif key.start < sum(span) and span.start < sum(key):
            return unknown(*numbers_in(record))
    rest = 0 if record.rest == 0 else scalar(part_of(record.rest, span))
    return Record(inside, rest) if inside or rest == 0 else rest


def _packed(record: Record) -> Number:
    spans = [step for step in record.parts if isinstance(step, Span)]
    numbers = [part for part in record.parts.values() if isinstance(part, int)]
    if len(spans) == len(numbers) == len(record.parts) and record.rest == 0:
        total = sum(
            number % (1 << 8 * span.size) << 8 * span.start
            for span, number in zip(spans, numbers, strict=True)
        )
        return Answer(total) if Answer in map(type, numbers) else total
    return unknown(*numbers_in(record))
