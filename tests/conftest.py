import fcntl
import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from collectors.garbage import collect_seldom
from tests.support import services, tools
from tests.support.repository import Repository

_FAST = ("collectors/rules/", "collectors/config/", "collectors/output/", "dashboard/")
_NOT_FAST = tuple(
    f"dashboard/test_{name}.py"
    for name in (
        "hidden_faults",
        "routes",
        "pulls",
        "alerts",
        "bad_input",
        "causes",
        "forges",
        "branches",
        "telling",
    )
)
_SLOW_FIXTURES = {"nvcc", "hipcc"}

collect_seldom()
os.environ.pop("COLUMNS", None)  # readline sets it for xdist's processes, and tables would be cut to fit


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture(scope="session", autouse=True)
def _one_build_cache_for_the_run(tmp_path_factory):
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if os.environ.get("PYTEST_XDIST_WORKER") else folder
    os.environ.setdefault("BOUNDWATCH_CACHE", str(folder / "build-cache"))


@pytest.fixture(scope="session")
def nvcc():
    return tools.nvcc()


@pytest.fixture(scope="session")
def hipcc():
    return tools.program("hipcc", "Debian's hipcc")


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    """With BOUNDWATCH_TEST_POSTGRES, each test process has a server of its own."""
    from django.conf import settings

    if not os.environ.get("BOUNDWATCH_TEST_POSTGRES"):
        yield
        return
    with services.postgres() as url:
        settings.DATABASES["default"]["PORT"] = urlsplit(url).port
        yield


@pytest.fixture(autouse=True)
def _gpu_tests_have_a_gpu_to_themselves(request, tmp_path_factory):
    """Any other test's worker would take it, if it ran meanwhile."""
    if is_on_gpu := request.node.get_closest_marker("gpu"):
        tools.gpu()
    with (tmp_path_factory.getbasetemp().parent / "gpu.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if is_on_gpu else fcntl.LOCK_SH)
        yield
        fcntl.flock(lock, fcntl.LOCK_UN)  # a fork may still have it open


def pytest_xdist_auto_num_workers():
    """One more than there are cores, since many tests wait for a server."""
    return len(os.sched_getaffinity(0)) + 1


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        if path.startswith(_FAST) and path not in _NOT_FAST and _SLOW_FIXTURES.isdisjoint(item.fixturenames):
            item.add_marker("fast")
    result = yield
    items[:] = _longest_first(items, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
    return result


def _longest_first(items, processes):
    """Each process starts on an equal part of the list. Each part begins with its share of the long tests."""
    long, short = [], []
    for item in items:
        uses_django = {"db", "live_server", "transactional_db"} & set(
            item.fixturenames
        )  # their order is Django's
        (long if item.path.parent.name in ("whole_way", "operations") and not uses_django else short).append(
            item
        )
    ordered = []
    for number in range(processes):
        ordered += long[number::processes]
        ordered += short[number * len(short) // processes : (number + 1) * len(short) // processes]
    return ordered
