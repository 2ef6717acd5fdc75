import pytest

from tests.support.channel import serving_channel


@pytest.fixture
def own_cache(tmp_path):
    """The variables that give a check a cache, and a path to build at, that no other test shares."""
    (tmp_path / "tmp").mkdir()
    return {"BOUNDWATCH_CACHE": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "tmp")}


@pytest.fixture
def channel(tmp_path):
    with serving_channel(tmp_path / "channel") as channel:
        yield channel
