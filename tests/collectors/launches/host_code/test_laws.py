"""The laws of terms, intervals, paths and the solver, against plain evaluation."""

import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st

from collectors.launches.host_code.arithmetic import IntType, compute, wrap
from collectors.launches.host_code.effort import Effort
from collectors.launches.host_code.memory import read, write
from collectors.launches.host_code.paths import Path, merge_ways
from collectors.launches.host_code.ranges import Contradiction, Ranges, is_impossible
from collectors.launches.host_code.solver import Values, solve
from collectors.launches.host_code.terms import (
    Symbol,
    Term,
    binary,
    cast,
    choice,
    interval_of,
    negation,
    truth,
)
from collectors.launches.host_code.values import ZEROS, Span, join, scalar

# Types this narrow wrap often.
SIGNED, UNSIGNED = IntType(4, True), IntType(4, False)
INPUTS = list(itertools.product((-8, -3, -1, 0, 1, 2, 7), (0, 1, 2, 5, 8, 15)))
REWRITTEN = {"!=": int.__ne__, "<=": int.__le__, ">": int.__gt__, ">=": int.__ge__, "min": min, "max": max}
OPERATORS = st.sampled_from(["+", "-", "*", "/", "%", "&", "|", "^", ">>", "<", "==", *REWRITTEN])
TYPES = st.sampled_from([SIGNED, UNSIGNED, IntType(8, True), None])
TREES = st.recursive(
    st.sampled_from(["a", "b"]) | st.integers(-3, 17),
    lambda inner: (
        st.tuples(OPERATORS, inner, inner, TYPES)
        | st.tuples(st.just("cast"), inner, TYPES)
        | st.tuples(st.just("?"), inner, inner, inner)
    ),
    max_leaves=6,
)
law = settings(max_examples=60, deadline=None, derandomize=True, database=None)


class Undefined(Exception):
    pass


def plainly(tree, a, b):
    if not isinstance(tree, tuple):
        return {"a": a, "b": b}.get(tree, tree)
    if tree[0] == "cast":
        return wrap(plainly(tree[1], a, b), tree[2])
    if tree[0] == "?":
        condition, yes, no = (plainly(it, a, b) for it in tree[1:])
        return yes if condition else no
    name, x, y = tree[0], plainly(tree[1], a, b), plainly(tree[2], a, b)
    kind = None if name in ("<", "==") else tree[3]
    if (result := int(REWRITTEN[name](x, y)) if name in REWRITTEN else compute(name, x, y, kind)) is None:
        raise Undefined
    return result


class World:
    def __init__(self):
        self.symbols = {"a": Symbol("input", "a", SIGNED), "b": Symbol("input", "b", UNSIGNED)}

    def term(self, tree):
        if not isinstance(tree, tuple):
            return self.symbols.get(tree, tree)
        if tree[0] == "cast":
            return cast(self.term(tree[1]), tree[2])
        if tree[0] == "?":
            return choice(truth(self.term(tree[1])), self.term(tree[2]), self.term(tree[3]))
        return binary(
            tree[0], self.term(tree[1]), self.term(tree[2]), None if tree[0] in ("<", "==") else tree[3]
        )

    def runs(self, *trees):
        """For each input with which all are defined, the terms' values and the trees'."""
        for a, b in INPUTS:
            try:
                results = [plainly(tree, a, b) for tree in trees]
            except Undefined:
                continue
            yield Values({self.symbols["a"]: a, self.symbols["b"]: b}), results


@law
@given(TREES)
@example(("cast", ("&", "a", "a", None), UNSIGNED))
def test_a_term_has_the_value_of_its_expression_and_lies_in_its_interval(tree):
    world = World()
    low, high = interval_of(term := world.term(tree))
    for values, (expected,) in world.runs(tree):
        assert low <= values.of(term) == expected <= high


@law
@given(TREES)
def test_one_expression_is_one_term(tree):
    world = World()
    one, other = world.term(tree), world.term(tree)
    assert one == other or not any(world.runs(tree)) or any(it.origin == "unknown" for it in one.symbols)


@law
@given(st.lists(TREES, min_size=1, max_size=3), TREES)
def test_intervals_under_conditions_hold_every_run_that_meets_them(conditions, tree):
    world = World()
    terms = [it for it in map(truth, map(world.term, conditions)) if isinstance(it, Term)]
    possible = [results[-1] for _, results in world.runs(*conditions, tree) if all(results[:-1])]
    try:
        low, high = Ranges(terms).of(world.term(tree))
    except Contradiction:
        low, high = 1, 0
    assert all(low <= value <= high for value in possible)
    assert not possible or not is_impossible(terms, Effort())


@law
@given(st.lists(TREES, min_size=1, max_size=3))
def test_a_model_meets_every_condition_and_a_path_is_ruled_out_only_if_no_input_takes_it(conditions):
    world, path = World(), Path()
    terms = [truth(world.term(tree)) for tree in conditions]
    for term in terms:
        path = path and path.where(term)
    model = solve(path)
    if model is False:
        assert not any(all(results) for _, results in world.runs(*conditions))
    elif model is not True:
        assert all(map(Values(model).of, terms))


@law
@given(st.lists(TREES, min_size=1, max_size=3), st.randoms(use_true_random=False))
def test_ways_that_meet_keep_their_values_and_their_conditions(conditions, dice):
    world, ways, rest = World(), [], Path()
    for number, tree in enumerate(conditions):
        condition = truth(world.term(tree))
        ways.append((rest and rest.where(condition), number))
        rest = rest and rest.where(negation(condition))
    ways = [way for way in [*ways, (rest, len(conditions))] if way[0] and dice.random() < 0.8]
    dice.shuffle(ways)
    if not ways:
        return
    path, value = merge_ways(ways, choice)
    for values, results in world.runs(*conditions):
        taken = next((number for number, result in enumerate(results) if result), len(conditions))
        is_reached = all(map(values.of, path.conditions()))
        assert is_reached == (taken in [number for _, number in ways])
        assert not is_reached or values.of(value) == taken


WRITES = st.lists(st.tuples(st.integers(0, 12), st.sampled_from([1, 2, 4]), st.integers(0, 255)), max_size=5)


@law
@given(WRITES, WRITES, st.integers(0, 12))
def test_memory_in_bytes_reads_what_was_written_on_either_way(ones, others, start):
    flag, records, arrays = Symbol("input", kind=IntType(1, False)), [], []
    for writes in (ones, others):
        record, array = ZEROS, bytearray(16)
        for at, size, number in writes:
            record = write(record, (Span(at, size),), number)
            array[at : at + size] = number.to_bytes(size, "little")
        records.append(record)
        arrays.append(array)
    value = scalar(read(join(flag, *records), (Span(start, 1),)))
    for side, array in zip((1, 0), arrays, strict=True):
        values = Values({flag: side})
        assert values.of(value) == array[start] or any(it.origin == "unknown" for it in values.read())
