import pytest

from tests.support import tools
from tests.support.repository import Repository


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture(scope="session")
def nvcc():
    return tools.nvcc()


@pytest.fixture(scope="session")
def hipcc():
    return tools.program("hipcc", "Debian's hipcc")


@pytest.fixture(autouse=True)
def _gpu_tests_need_a_gpu(request):
    if request.node.get_closest_marker("gpu"):
        tools.gpu()


def pytest_collection_modifyitems(items):
    """The longest first, so that no process is left with one when the others have ended."""
    items.sort(key=lambda item: item.path.parent.name not in ("whole_way", "operations"))
