import pytest


def first_and_thorough(values, count=1):
    """Parameters of which `make test` takes the first few, and `make test-thorough` the rest."""
    values = list(values)
    return [*values[:count], *(pytest.param(value, marks=pytest.mark.thorough) for value in values[count:])]
