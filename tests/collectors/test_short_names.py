import pytest

from collectors.output.columns import short_name

SORT = (
    "cub::detail::segmented_sort::SortKernelLarge<cub::policy<int, ns::half>, int const*, long const*, float>"
)


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        (200, SORT),
        (
            95,
            "cub::detail::segmented_sort::SortKernelLarge<policy<int, half>, int const*, long const*, float>",
        ),
        (90, "cub::detail::segmented_sort::SortKernelLarge<policy<…>, int const*, long const*, float>"),
        (70, "…::SortKernelLarge<policy<…>, int const*, long const*, float>"),
    ],
)
def test_a_name_loses_what_tells_least_first(width, expected):
    assert short_name(SORT, width) == expected


@pytest.mark.parametrize(
    "name", [SORT, "k" * 300, "a::" * 99 + "k<1>", "k<" + "a<" * 999 + ">" * 1000, "<" * 200]
)
def test_a_name_always_fits(name):
    assert all(len(short_name(name, width)) <= width for width in range(8, 120))


def test_the_kernels_own_name_is_the_last_to_be_cut():
    assert all("SortKernelLarge<" in short_name(SORT, width) for width in range(24, 120))
