"""Every public name of a release can still be imported, and called as it was then."""

import importlib
import json
import subprocess
import sys
from functools import reduce

import pytest

from compatibility.aliases import ALIASES
from tests.data.releases.list_names import arguments
from tests.support.tools import DATA

RELEASED = json.loads((DATA / "releases/names-aabe892.json").read_text())


def takes(now, before):
    """Whether every call that fitted the old arguments fits the new."""
    old, new = ([name.rstrip("=") for name in side] for side in (before, now))
    by_position = [name for name in old if not name.startswith("*")]
    by_name = {name.lstrip("*") for name in old} <= {name.lstrip("*") for name in new}
    required = {name.lstrip("*") for name in now if not name.endswith("=")}
    was_required = {name.lstrip("*") for name in before if not name.endswith("=")}
    return new[: len(by_position)] == by_position and by_name and required <= was_required


def test_each_released_name_is_there_and_takes_its_arguments():
    broken = []
    for module, names in RELEASED.items():
        for name, before in names.items():
            try:
                value = reduce(getattr, name.split("."), importlib.import_module(module))
            except (ImportError, AttributeError) as error:
                broken.append(f"{module}:{name}: {error}")
                continue
            if before is not None and not takes(arguments(value) or [], before):
                broken.append(f"{module}:{name} took {before}, and takes {arguments(value)}")
    assert not broken, "\n".join(broken)


def test_each_alias_is_of_a_released_name():
    parts = (old.partition(":") for old in ALIASES)
    assert [(module, name) for module, _, name in parts if name and name not in RELEASED[module]] == []
    assert [old for old in ALIASES if old.partition(":")[0] not in RELEASED] == []


@pytest.mark.parametrize(
    "code",
    [
        "import collectors.launches.site as a, collectors.facts.launch_site as b; assert a.Site is b.LaunchSite",
        "from collectors.launches import launch; assert launch.Launch(block=(2, 3, 1)).threads == 6",
        "from workers.home import DEFAULT_PORT; assert DEFAULT_PORT == 8000",
        "from dashboard.site.startup import start_django; assert start_django.__module__ == 'dashboard.base.startup'",
    ],
)
def test_an_old_name_works_as_the_first_import_of_a_program(code):
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr == ""
