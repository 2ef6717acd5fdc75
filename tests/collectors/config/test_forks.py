import pytest

from collectors.config.forks import fork_config
from collectors.config.parse import parse_config
from collectors.facts.launch import Launch
from collectors.facts.launch_site import LaunchSite
from collectors.rules.assess import assess
from collectors.rules.judge import judge
from tests.support.figures import config_text, kernel, launch_text, report

RUN_TIME = "chosen at run time"


def held(fork, base):
    return parse_config(fork_config(fork, base))


def test_the_fork_says_how_to_build_and_the_base_what_counts():
    base = config_text('paths = ["src"]\n[[budget]]\nkernel = "k"\nregisters = 32')
    fork = config_text('queue = "secret"\n[severity]\nregisters = "off"', ["a100"], 'ignore = ["k"]')
    fork += config_text('name = "more"\n' + launch_text(block=64, build="more"))
    assert held(fork.replace("make", "ninja"), base) == parse_config(base.replace("make", "ninja"))


def test_a_build_that_the_fork_drops_is_built_as_the_base_says():
    base = config_text() + config_text('name = "other"\nrun = "./app"')
    assert held(config_text(), base) == parse_config(base)


@pytest.mark.parametrize(
    ("base", "fork", "read"),
    [([], ["app"], ()), (["app", "lib.so"], ["app"], ()), (["app"], ["app", "lib.so"], ("app", "lib.so"))],
)
def test_all_that_a_fork_builds_is_read_if_it_narrows_its_artifacts(base, fork, read):
    assert held(*(config_text(f"artifacts = {it}") for it in (fork, base))).builds[0].artifacts == read


@pytest.mark.parametrize(
    ("base", "fork", "fails"),
    [
        ((1024, None), (None, None), True),
        ((1024, None), (256, None), True),
        ((1024, RUN_TIME), (256, RUN_TIME), True),
        ((1024, 256), (256, 256), True),
        ((None, 1024), (256, RUN_TIME), True),
        ((1024, 1024), (256, 256), False),
        ((None, 1024), (None, 256), False),
    ],
)
def test_a_fork_gets_a_smaller_block_only_by_changing_the_code_that_launches(base, fork, fails):
    def assessed(registers, declared, in_code):
        launch = Launch() if in_code == RUN_TIME else Launch(block=(in_code, 1, 1))
        config = parse_config(config_text(launch_text(block=declared) if declared else ""))
        return assess(
            report(kernel(registers=registers), sites=[LaunchSite((0,), launch)] if in_code else []), config
        )

    head, earlier = assessed(80, *fork), assessed(40, *base)
    assert (judge(head, earlier, is_fork=True).status(count_inherited=False) == "fail") == fails
    assert judge(head, earlier).status(count_inherited=False) != "fail"
