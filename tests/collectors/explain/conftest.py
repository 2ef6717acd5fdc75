import os

import pytest

from collectors.builds.toolkit import with_compilers
from collectors.errors import ToolError
from collectors.explain.tools import ensure_nvdisasm
from tests.support import tools


@pytest.fixture(scope="session")
def nvdisasm(nvcc):
    try:
        return ensure_nvdisasm(with_compilers(os.environ))
    except ToolError:
        return tools.need(None, "nvdisasm (`boundwatch toolkit`)")
