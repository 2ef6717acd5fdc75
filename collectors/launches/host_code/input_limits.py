"""The largest value of each input with which a size stays within a device's limit."""

from collections.abc import Iterator

from collectors.facts.launch_site import InputLimit
from collectors.hardware.devices import Device
from collectors.launches.host_code.events import Events, Shape
from collectors.launches.host_code.formulas import formula
from collectors.launches.host_code.paths import Path, common_start
from collectors.launches.host_code.provided import LARGEST_SIZE
from collectors.launches.host_code.shapes import Measure
from collectors.launches.host_code.solver import Model, Values, related, solve, usual
from collectors.launches.host_code.terms import Number, Symbol, Term, binary
from collectors.launches.host_code.witnesses import doubt_about

_LARGEST_INPUT = 1 << 40
_MAX_INPUTS = 6
_BYTES_PER_THREAD = 2  # the least that a thread is taken to work on


def limits_of(
    shape: Shape, path: Path, measure: Measure, device: Device, events: Events
) -> Iterator[InputLimit]:
    term = measure.term
    refused = path.where(binary(">", term, measure.most))
    if not isinstance(term, Term) or not refused or isinstance(example := solve(refused), bool):
        return
    conditions = related(path, term.symbols)
    inputs = [it for it in _read(term, example) if it.origin == "input" and it.high >= 1 << 15]
    for symbol in sorted(inputs, key=lambda it: it.name)[:_MAX_INPUTS]:
        smallest = _smallest(term, symbol, example, solve(path), conditions)
        if (largest := _largest(measure, symbol, smallest)) is None:
            continue
        over = smallest | {symbol: largest + 1}
        others = [it for it in _operands(term, Values(over)) if it is not symbol]
        # The conditions may send a larger input another way.
        beyond: Path | None = refused
        for condition in (
            *(binary("==", it, smallest.get(it, usual(it))) for it in others),
            binary(">", symbol, largest),
            binary("<=", symbol, 2 * largest + 4096),
        ):
            beyond = beyond and beyond.where(condition)
        if not beyond or doubt_about(beyond, model := solve(beyond), [term]) or isinstance(model, bool):
            continue
        if not _exceeds_memory(shape, beyond, model, device, events):
            given = tuple((it.name or "another input", over.get(it, usual(it))) for it in others)
            text = formula(term, Values(over))
            yield InputLimit(
                symbol.name or "an input", largest, measure.rule, measure.name, text, measure.most, given
            )


def _read(term: Term, model: Model) -> list[Symbol]:
    values = Values(model)
    values.of(term)
    return values.read()


def _operands(term: Number, values: Values) -> dict[Symbol, None]:
    """The symbols that its value is computed from, leaving out those that only choose."""
    if isinstance(term, Symbol):
        return {term: None}
    if not isinstance(term, Term):
        return {}
    if term.op == "?":
        return _operands(term.operands[1 if values.of(term.operands[0]) else 2], values)
    return {symbol: None for operand in term.operands for symbol in _operands(operand, values)}


def _smallest(
    term: Term, symbol: Symbol, example: Model, first: Model | bool, conditions: list[Term]
) -> Model:
    """The example, with its inputs as low as they go while the launch is reached and the symbol has a say in it."""
    model, inputs = dict(example), [it for it in _read(term, example) if it.origin == "input"]
    for other in [symbol, *inputs, symbol]:
        for value in (usual(other), *([first[other]] if isinstance(first, dict) and other in first else [])):
            trial = model | {other: value}
            if all(map(Values(trial).of, conditions)) and symbol in _read(term, trial):
                model = trial
                break
    return model


def _largest(measure: Measure, symbol: Symbol, model: Model) -> int | None:
    """None if every value of its type fits, or if none does."""

    def size(value: int) -> int:
        return Values(model | {symbol: value}).of(measure.term)

    most = LARGEST_SIZE if symbol.high < 1 << 32 else _LARGEST_INPUT
    low = high = max(model.get(symbol, 1), 1)
    if size(low) > measure.most:
        low = high = 1
    while size(high) <= measure.most:
        if high >= min(most, symbol.high):
            return None
        low, high = high, min(2 * high, most, symbol.high)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if size(middle) <= measure.most else (low, middle)
    # A size that leaps has overflowed, or is negative.
    return low if low < high and size(low) > 0 and size(high) < 1 << 31 else None


def _exceeds_memory(shape: Shape, path: Path, model: Model, device: Device, events: Events) -> bool:
    if not device.memory_bytes:
        return False
    value, threads = Values(model).of, 1
    for axis in (*shape.grid, *shape.block):
        threads *= value(axis)
    made = {size for start, size in events.allocations if common_start(start, path) is start}
    allocated = sum(value(size) for size in made if 0 < value(size) < 1 << 62)
    return max(allocated, threads * _BYTES_PER_THREAD) > device.memory_bytes
