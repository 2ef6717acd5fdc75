"""From a launch as expressions to the launches that a device gets."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple, cast

from collectors.facts.launch import Launch
from collectors.hardware.devices import Device
from collectors.hardware.nvidia import DEFAULT_SHARED_BYTES
from collectors.kernels import Dim, Kernel
from collectors.launches.host_code.arithmetic import LONG
from collectors.launches.host_code.events import Axes, Shape
from collectors.launches.host_code.paths import Path
from collectors.launches.host_code.provided import LARGEST_SIZE, provided
from collectors.launches.host_code.ranges import Contradiction, Sizes
from collectors.launches.host_code.solver import Values, related, solve
from collectors.launches.host_code.terms import Number, Term, binary, interval_of, symbols_of
from collectors.launches.host_code.witnesses import doubt_about

_MAX_BLOCKS = 40
_MAX_SIZE_DEPTH = 80
_CHUNK = "one input being small while another is large"


class Case(NamedTuple):
    launch: Launch
    doubt: str | None
    is_largest: bool = False  # smaller blocks, or less shared memory, are launched too


class Measure(NamedTuple):
    """A size, and the most of it that a device takes."""

    name: str
    rule: str
    term: Number
    most: int
    axes: Axes | None = None  # the block or the grid that it measures


class _Option(NamedTuple):
    value: int | None
    path: Path  # on which it has that value
    is_largest: bool = False


def cases_of(shape: Shape, path: Path) -> Iterator[Case]:
    """Each block that the code provides for, with the most shared memory that goes with it."""
    for count, (block, block_path, is_largest) in enumerate(_blocks(shape.block, path)):
        if count == _MAX_BLOCKS:
            block, block_path, is_largest = None, path, False
        sizes = list(_options(shape.shared, block_path, least=0, most_values=1))
        for shared, full_path, is_most in sizes:
            read = [*(shape.block if block else ()), *[shape.shared] * (shared is not None)]
            launch = _launch(shape, block, _only(shape.grid, full_path), shared, full_path)
            yield Case(launch, doubt_about(full_path, solve(full_path), read), is_largest or is_most)
        if count == _MAX_BLOCKS:
            return


def rough_case(shape: Shape, path: Path) -> Case:
    """Only what is constant, for a launch that is made in more ways than are worth solving."""
    block, grid = (None if symbols_of(*axes) else _only(axes, path) for axes in (shape.block, shape.grid))
    shared = int(shape.shared) if isinstance(shape.shared, int) else None
    return Case(_launch(shape, block, grid, shared, path), doubt_about(path, solve(path)))


def measures_of(
    shape: Shape, path: Path, kernel: Kernel, device: Device, opt_ins: set[int]
) -> Iterator[Measure]:
    """Those that are not constant. The shared memory has one for each limit that an opt-in could give it."""
    limits, words = device.limits, device.words
    measures = [
        Measure(f"{words.block} {axis}", "block-shape", size, most, shape.block)
        for axis, size, most in zip("xyz", shape.block, limits.max_block_dims, strict=True)
        if most < limits.max_threads
    ]
    most = device.max_block(kernel)
    rule = (
        "block-shape"
        if most == limits.max_threads
        else "launch-bound"
        if most == kernel.launch_bound
        else "registers"
    )
    measures.append(Measure(f"{words.block} size", rule, _product(shape.block), most, shape.block))
    measures += [
        Measure(f"grid {axis}", "grid-shape", size, most, shape.grid)
        for axis, size, most in zip("xyz", shape.grid, limits.max_grid_dims, strict=True)
        if most < LARGEST_SIZE
    ]
    totals = {limits.shared_per_block} | (set() if device.is_amd else {DEFAULT_SHARED_BYTES})
    measures += [
        Measure(f"dynamic {words.shared}", "shared-memory", shape.shared, most)
        for most in sorted({total - kernel.shared_bytes for total in totals} | opt_ins)
    ]
    if (
        shape.is_cooperative
        and device.sm_count
        and (block := _only(shape.block, path))
        and isinstance(shape.shared, int)
    ):
        threads = block[0] * block[1] * block[2]
        if threads and (resident := limits.resident_blocks(kernel, threads, shape.shared, device.sm_count)):
            measures.append(
                Measure("cooperative grid", "cooperative", _product(shape.grid), resident, shape.grid)
            )
    # A constant axis needs a measure only beside one that is not.
    is_partly_known = {"grid-shape": symbols_of(*shape.grid), "block-shape": symbols_of(*shape.block)}
    return (
        it
        for it in measures
        if interval_of(it.term)[1] > it.most and (isinstance(it.term, Term) or is_partly_known.get(it.rule))
    )


def is_capped(path: Path, measure: Measure) -> bool:
    """Whether the code bounds it. Whatever it then allows is judged as a launch, and sets no limit on an input."""
    sizes = _sizes(path, measure.term)
    return not sizes or _interval(sizes, measure.term)[1] < LARGEST_SIZE


def refused_case(shape: Shape, path: Path, measure: Measure) -> Case | None:
    """A launch in which the measure is too large, if the code provides for one or makes no other.

    The other axes that an input decides are given as 1.
    """
    term, sizes = measure.term, _sizes(path, measure.term)
    if not sizes or measure.rule == "shared-memory":
        return None
    low, high = _interval(sizes, term)
    if high <= measure.most:
        return None
    goals = [
        binary("==", term, it)
        for it in sorted(provided(term, sizes).values)
        if measure.most < it < LARGEST_SIZE
    ]
    if high < LARGEST_SIZE or low > measure.most:
        goals.append(binary(">", term, measure.most))
    for goal in goals[-4:]:
        if (refused := path.where(goal)) and not isinstance(model := solve(refused), bool):
            launch = _example(shape, refused, measure, Values(model))
            is_by_chance = low <= measure.most and _is_a_chunk(term)
            return Case(launch, doubt_about(refused, model, [term]) or (_CHUNK if is_by_chance else None))
    return None


def _is_a_chunk(size: Number) -> bool:
    """Whether it is such as `min(rows, 2**26 / row_bytes)`. Nobody has chosen that cap, which only tiny rows reach."""
    terms = [size] if isinstance(size, Term) else []
    seen = set(terms)
    for term in terms:
        if term.op == "/" and isinstance(term.operands[0], int) and term.symbols < terms[0].symbols:
            return True
        new = [it for it in term.operands if isinstance(it, Term) and it not in seen]
        seen.update(new)
        terms += new
    return False


def _example(shape: Shape, path: Path, measure: Measure, values: Values) -> Launch:
    def shown(axes: Axes) -> Dim | None:
        if axes is not measure.axes:
            return _only(axes, path)
        is_product = not any(axis is measure.term for axis in axes)
        x, y, z = (
            int(values.of(it)) if is_product or it is measure.term or isinstance(it, int) else 1
            for it in axes
        )
        return x, y, z

    shared = int(shape.shared) if isinstance(shape.shared, int) else None
    return _launch(shape, shown(shape.block), shown(shape.grid), shared, path)


def with_real_sizes(shape: Shape, path: Path) -> Path | None:
    """Leaves out the inputs that are empty or negative, which no limit is about."""
    narrower: Path | None = path
    for size, least in (*((axis, 1) for axis in (*shape.block, *shape.grid)), (shape.shared, 0)):
        if isinstance(size, Term) and size.depth < _MAX_SIZE_DEPTH:
            narrower = narrower and narrower.where(binary(">=", size, least))
            narrower = narrower and narrower.where(binary("<", size, 1 << 31))
    return narrower


def _blocks(axes: tuple[Number, ...], path: Path) -> Iterator[tuple[Dim | None, Path, bool]]:
    def combined(rest: tuple[Number, ...], path: Path) -> Iterator[tuple[tuple[int, ...] | None, Path, bool]]:
        if not rest:
            yield (), path, False
            return
        for value, narrower, is_largest in _options(rest[0], path, least=1, most_values=_MAX_BLOCKS):
            for others, full_path, is_most in (
                combined(rest[1:], narrower) if value is not None else [(None, path, False)]
            ):
                yield (
                    None if others is None or value is None else (value, *others),
                    full_path,
                    is_largest or is_most,
                )

    is_unknown = False
    for block, narrower, is_largest in combined(axes, path):
        is_unknown |= block is None
        if block:
            yield cast(Dim, block), narrower, is_largest
    if is_unknown:
        yield None, path, False


def _options(term: Number, path: Path, least: int, most_values: int) -> Iterator[_Option]:
    """The largest first. The last has no value if it can take others, and nothing is known to bound them."""
    if not isinstance(term, Term):
        yield _Option(int(term), path)
        return
    if not (sizes := _sizes(path, term)):
        yield _Option(None, path)
        return
    values, is_open = provided(term, sizes)
    high, count = _interval(sizes, term)[1], 0
    if is_open and high < LARGEST_SIZE and (top := _largest(term, path, least, high)):
        yield _Option(*top, is_largest=True)
        is_open, count = solve(_within(path, term, top[0] + 1, high)) is not False, 1
        values -= {top[0]}
    ordered = sorted((it for it in values if least <= it < LARGEST_SIZE), reverse=True)
    for position, value in enumerate(ordered):
        if count == most_values:
            break
        narrower = path.where(binary("==", term, value))
        if narrower and not isinstance(answer := solve(narrower), bool):
            count += 1
            yield _Option(value, narrower, count == most_values and position < len(ordered) - 1)
        else:
            is_open |= bool(narrower and answer)
    if is_open or not count:
        yield _Option(None, path)


def _largest(term: Term, path: Path, least: int, high: int) -> tuple[int, Path] | None:
    best, low, target = None, least, high
    while low <= high:
        if not isinstance(model := solve(_within(path, term, target, high)), bool):
            best = Values(model).of(term)
            low = best + 1
        else:
            high = target - 1
        target = (low + high + 1) // 2
    narrower = None if best is None else _within(path, term, best, best)
    return (
        (best, narrower) if best is not None and narrower and not isinstance(solve(narrower), bool) else None
    )


def _within(path: Path, term: Term, low: int, high: int) -> Path | None:
    if low >= high:
        return path.where(binary("==", term, low)) if low == high else None
    capped = path.where(binary("<=", term, high))
    return capped and capped.where(binary(">=", term, low))


def _sizes(path: Path, *terms: Number) -> Sizes | None:
    """None if only a negative input, or one that overflows, takes the path."""
    if not (conditions := related(path, symbols_of(*terms))):
        return Sizes()
    known, key = conditions[0].facts, (Sizes, *conditions)
    if key not in known:
        try:
            known[key] = sizes = Sizes(reversed(conditions))
            path.effort.spent += sizes.work
        except Contradiction:
            known[key] = None
    return cast(Sizes | None, known[key])


def _interval(sizes: Sizes, term: Number) -> tuple[int, int]:
    try:
        return sizes.of(term)
    except Contradiction:
        return 0, LARGEST_SIZE


def _only(axes: Axes, path: Path) -> Dim | None:
    """The one value that they have on this path."""
    if not symbols_of(*axes):
        return (
            cast(Dim, tuple(int(it) for it in axes if isinstance(it, int)))
            if all(isinstance(it, int) for it in axes)
            else None
        )
    sizes = _sizes(path, *axes)
    intervals = [_interval(sizes, axis) for axis in axes] if sizes else [(0, 1)]
    return (
        cast(Dim, tuple(int(low) for low, _ in intervals))
        if all(0 < low == high < 1 << 32 for low, high in intervals)
        else None
    )


def _product(axes: Axes) -> Number:
    return reduce(
        lambda a, b: binary("*", a, b, None if isinstance(a, Term) or isinstance(b, Term) else LONG), axes
    )


def _launch(shape: Shape, block: Dim | None, grid: Dim | None, shared: int | None, path: Path) -> Launch:
    cluster = shape.cluster and _only(shape.cluster, path)
    is_known = shape.has_known_attributes and (cluster is not None or shape.cluster is None)
    return Launch(
        _plain(block),
        _plain(grid),
        cluster,
        None if shared is None else int(shared),
        cooperative=shape.is_cooperative,
        non_portable_cluster=False if is_known else None,
    )


def _plain(axes: Dim | None) -> Dim | None:
    """A device's answer is a subclass of int, which a report cannot hold."""
    return axes and (int(axes[0]), int(axes[1]), int(axes[2]))
