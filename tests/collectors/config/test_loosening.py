import pytest

from collectors.config.loosening import loosenings
from collectors.config.parse import parse_config
from tests.support.figures import config_text, launch_text

FILES = ["a.cu", "b.cu", "README"]
WAIVER = '[[waiver]]\nkernel = "k"\nrule = "spills"\nreason = "Known"\n'
BUDGET = '[[budget]]\nkernel = "k"\n'


def told(before, after):
    base, head = (it if "[[build]]" in it else config_text(it, ("h100", "a100")) for it in (before, after))
    return list(loosenings(parse_config(base), parse_config(head), FILES))


def sources(*names):
    return f"[[build]]\nsources = {list(names)!r}"


@pytest.mark.parametrize(
    ("strict", "loose", "words"),
    [
        (launch_text(block=1024), "", "no longer declares a launch of k*"),
        (launch_text(block=1024), launch_text(block=256), "no longer declares a block of 1024 for k*"),
        (launch_text(block=1024) + launch_text(block=256), launch_text(block=256), "a block of 1024"),
        (launch_text(block=64, dynamic_shared=9000), launch_text(block=64), "9,000 bytes"),
        (launch_text(block=64, grid=900), launch_text(block=64, grid=9), "a grid of 900"),
        (launch_text(block=64), launch_text(block=64, opt_in=True), "a block of 64"),
        (launch_text(block=64), launch_text(block=64, devices=["h100"]), "for fewer builds or devices"),
        ("", 'artifacts = ["app"]', "narrows the artifacts of the build default to app"),
        ('artifacts = ["app", "lib.so"]', 'artifacts = ["app"]', "narrows the artifacts"),
        ('artifacts = ["out/*"]', 'artifacts = ["out/app"]', "narrows the artifacts"),
        (sources("*.cu"), sources("a.cu"), "no longer compiles b.cu"),
        ("", 'paths = ["src"]', "narrows the paths"),
        ('run = "./app"', "", "no longer runs a program"),
        ('run = "./app"', 'run = "./app"\ntimed_runs = 0', "no longer times"),
        ("", config_text(), "drops a100"),
        ("", WAIVER, "waives spills for k: Known"),
        (WAIVER + "ceiling = 8", WAIVER + "ceiling = 9", "waives spills"),
        (BUDGET + "registers = 32", BUDGET + "registers = 40", "budget of registers"),
        (BUDGET + "min_block = 512", BUDGET + "min_block = 256", "budget of min_block"),
        ("", '[severity]\nregisters = "warn"', "lowers registers from fail to warn"),
    ],
)
def test_asking_less_is_told_and_asking_more_is_not(strict, loose, words):
    (line,) = told(strict, loose)
    assert words in line
    assert told(loose, strict) == told(strict, strict) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (sources("a.cu", "deleted.cu"), sources("a.cu")),
        (launch_text(block=1024), launch_text(block=[32, 32])),
        (
            launch_text(block=64),
            launch_text(block=64, devices=["h100"]) + launch_text(block=64, devices=["a100"]),
        ),
    ],
)
def test_saying_the_same_another_way_is_no_loosening(before, after):
    assert told(before, after) == []
