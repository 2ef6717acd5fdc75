import random

import pytest

from collectors.output.labels import labels_of

LONG = "some::very::long::Argument<with::more::inside<int, float>>"


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (["k<1>", "k<2>"], ["k<1>", "k<2>"]),
        ([f"k<{LONG}, {LONG}, {n}, 4>" for n in (1, 2)], ["k<…, 1, 4>", "k<…, 2, 4>"]),
        ([f"k<{LONG}, {scope}::T>" for scope in "ab"], ["k<…, a::T>", "k<…, b::T>"]),
        ([f"k<{LONG}> in {file}" for file in ("a.cu", "b.cu")], ["k<…> in a.cu", "k<…> in b.cu"]),
        (
            [f"k<{LONG}, void (*)(int, {kind})>" for kind in "ab"],
            [f"k<…, void (*)(int, {kind})>" for kind in "ab"],
        ),
    ],
)
def test_only_what_differs_is_shown(names, labels):
    assert list(labels_of(names, 40).values()) == labels


def test_an_argument_that_only_repeats_a_difference_is_left_out_of_a_long_label():
    names = [f"k<{', '.join([kind] * 12)}, {LONG}>" for kind in ("unsigned int", "unsigned long")]
    assert list(labels_of(names, 40).values()) == ["k<unsigned int, …>", "k<unsigned long, …>"]


def test_no_two_names_share_a_label_however_odd_they_are():
    parts = ["a::", "b::", "k", "<", "<", ">", ">", ", ", "(", ")", "…", "1", LONG]
    chance = random.Random(1)
    for _ in range(300):
        names = {"".join(chance.choices(parts, k=chance.randint(1, 9))) for _ in range(40)}
        assert len(set(labels_of(names, 12).values())) == len(names)
