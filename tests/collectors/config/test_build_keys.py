import tomllib

import pytest

from collectors.config.forks import fork_config
from collectors.config.older import config_in_format
from collectors.config.parse import parse_config
from collectors.errors import ConfigError

BUILD = '[[build]]\nname = "gpu"\ncommand = "make"\n'
LISTED = f'{BUILD}cuda = ["12.9", 13.0]\n[[budget]]\nkernel = "*"\nbuild = "gpu"\nregisters = 64\n'


def test_an_entry_for_a_list_of_toolkits_applies_to_each():
    config = parse_config(LISTED)
    assert [(it.name, it.cuda) for it in config.builds] == [
        ("gpu-cuda12.9", "12.9"),
        ("gpu-cuda13.0", "13.0"),
    ]
    assert config.budgets[0].scope.builds == ("gpu-cuda12.9", "gpu-cuda13.0")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('cuda = "latest"', '"cuda" must be a version'),
        ('cuda = ["12.9", "auto"]', '"cuda" must be a version'),
        ('cuda = ["12.9", "12.9"]', "each of them once"),
        ('architectures = ["h100; rm"]', '"architectures" must be'),
        ('folder = "../other"', "inside the project"),
        ('setup = { conda = ["https://example.invalid/a.conda"] }', "packages of conda-forge"),
        ('setup = { conda = ["other::package"] }', "packages of conda-forge"),
        ('setup = { apt = ["x"] }', 'unknown key "apt"'),
    ],
)
def test_a_bad_value_is_refused_with_its_key(line, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_config(BUILD + line)


def test_a_fork_chooses_neither_toolkit_nor_image_nor_setup_nor_architectures():
    fork = (
        BUILD.replace("make", "ninja")
        + 'cuda = "12.4"\nimage = "x"\nsetup = "curl x"\narchitectures = ["sm_90"]'
    )
    builds = parse_config(fork_config(fork, LISTED)).builds
    assert {(it.command, it.image, it.setup, it.architectures) for it in builds} == {
        ("ninja", None, None, ())
    }
    assert [it.cuda for it in builds] == ["12.9", "13.0"]


def test_an_older_worker_gets_the_same_steps_as_one_command():
    text = f'{BUILD}folder = "a"\nconfigure = "cmake -B b"\nrun = "b/app"\narchitectures = ["sm_90"]\ncuda = "auto"'
    assert tomllib.loads(config_in_format(text, 1))["build"] == [
        {
            "name": "gpu",
            "command": "cd ./a || exit; { cmake -B b\n} || exit\nmake",
            "run": "cd ./a || exit; b/app",
        }
    ]
