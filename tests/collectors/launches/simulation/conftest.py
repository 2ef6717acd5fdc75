import pytest

from tests.support import tools


@pytest.fixture(scope="session")
def python():
    """An interpreter with Triton and CuPy, and no PyTorch."""
    return tools.cached("python/bin/python")
