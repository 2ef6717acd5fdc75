"""Read and write parts of a value, by fields and indexes or by bytes."""

from collectors.launches.host_code.terms import Answer, Number, Symbol, Term, binary, interval_of, unknown
from collectors.launches.host_code.values import (
    Record,
    Span,
    Step,
    Steps,
    Value,
    join,
    numbers_in,
    part_of,
)

_MAX_ELEMENTS = 64  # among which an index that is not constant chooses


def read(value: Value, steps: Steps) -> Value:
    for step in steps:
        if isinstance(value, Record) and value.parts:
            first = next(iter(value.parts))
            if isinstance(first, Span) != isinstance(
                step, Span
            ):  # it was written by the other compiler's code
                return unknown(*numbers_in(value))
            if isinstance(step, str) and isinstance(first, int):
                value = read(value, (0, step))  # the address of an array serves as that of its first element
                continue
        if isinstance(step, Term):
            value = _read_any(value, step)
        elif not isinstance(step, int) or not _is_element(value):
            value = part_of(value, step)
        elif step:
            value = unknown(*numbers_in(value))
    return value


def write(whole: Value, steps: Steps, value: Value) -> Value:
    if not steps:
        return value
    step = steps[0]
    record = whole if isinstance(whole, Record) else Record({}, whole)
    first = next(iter(record.parts), step)
    if isinstance(first, Span) != isinstance(step, Span):
        record = Record({}, unknown(*numbers_in(record)))
    elif isinstance(step, str) and isinstance(first, int):
        return write(whole, (0, *steps), value)
    elif isinstance(step, int) and _is_element(whole):
        record = Record({0: whole}, unknown())
    if isinstance(step, Span):
        return _write_bytes(record, step, value)
    if isinstance(step, Term):
        return _write_any(record, step, steps[1:], value)
    return Record({**record.parts, step: write(part_of(record, step), steps[1:], value)}, record.rest)


def _is_element(value: Value) -> bool:
    """Whether what is indexed is a lone number or struct, as through a pointer to one."""
    if isinstance(value, Record):
        return isinstance(next(iter(value.parts), None), str)
    return not isinstance(value, Symbol) and not (isinstance(value, Term) and value.op == "?")


def _read_any(value: Value, index: Term) -> Value:
    if not isinstance(value, Record):
        return part_of(value, index)
    keys = [key for key in value.parts if isinstance(key, int) and index.low <= key <= index.high]
    if len(keys) > _MAX_ELEMENTS or _is_element(value):
        return unknown(index, *numbers_in(value))
    # An index beyond a table that was filled in turn is undefined, so the last element may stand for those.
    is_table = len(keys) > 1 and sorted(keys) == list(range(len(keys))) and not _is_read(value.rest)
    result = value.parts[keys.pop()] if is_table else part_of(value.rest, index)
    for key in keys:
        result = join(binary("==", index, key), value.parts[key], result)
    return result


def _is_read(rest: Number) -> bool:
    return isinstance(rest, Symbol) and (rest.origin == "input" or bool(rest.sources))


def _write_any(record: Record, index: Term, steps: Steps, value: Value) -> Record:
    low, high = interval_of(index)
    parts = dict(record.parts)
    if low > 0:
        parts.setdefault(0, part_of(record, 0))
    for key, old in parts.items():
        if isinstance(key, int) and low <= key <= high:
            parts[key] = join(binary("==", index, key), write(old, steps, value), old)
        elif isinstance(key, str):
            parts[key] = unknown(index, *numbers_in(old), *numbers_in(value))
    return Record(parts, unknown(index, record.rest, *numbers_in(value)))


def _write_bytes(record: Record, span: Span, value: Value) -> Record:
    parts: dict[Step, Value] = {}
    for key, part in record.parts.items():
        assert isinstance(key, Span)
        if sum(key) <= span.start or sum(span) <= key.start:
            parts[key] = part
            continue
        # What is left of it on either side.
        for start, end in ((key.start, span.start), (sum(span), sum(key))):
            if start < end:
                parts[Span(start, end - start)] = part_of(part, Span(start - key.start, end - start))
    if not isinstance(value, Record):
        return Record({**parts, span: value}, record.rest)
    # The parts are laid out flat, so that two ways that meet have the same keys.
    position = 0
    for key in sorted(key for key in value.parts if isinstance(key, Span) and sum(key) <= span.size):
        if position < key.start:
            gap = Span(position, key.start - position)
            parts[Span(span.start + position, gap.size)] = part_of(value.rest, gap)
        parts[Span(span.start + key.start, key.size)] = value.parts[key]
        position = sum(key)
    if position < span.size:
        is_foreign = any(not isinstance(key, Span) for key in value.parts)
        rest = unknown(*numbers_in(value)) if is_foreign else value.rest
        parts[Span(span.start + position, span.size - position)] = part_of(
            rest, Span(position, span.size - position)
        )
    return Record(parts, record.rest)


def has_answers(value: Value) -> bool:
    return Answer in map(type, numbers_in(value))
