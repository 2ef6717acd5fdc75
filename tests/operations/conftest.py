import pytest

from benchmarks.fleet.backing import postgres_tools
from benchmarks.fleet.cluster import servers
from tests.dashboard.conftest import green, history, lab, team
from tests.support.tools import need, program

__all__ = ["green", "history", "lab", "team"]


@pytest.fixture(scope="package")
def backing():
    need(postgres_tools(), "PostgreSQL (Debian's postgresql)")
    program("redis-server", "Debian's redis-server")
    with servers() as started:
        yield started


@pytest.fixture
def postgres_url(backing):
    """Of a new, empty database."""
    return backing[0].new_database()
